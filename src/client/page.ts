/** One page of a list. It is an array, and its `next` is not enumerable, so it compares and prints as one. */
export type ListPage<Item> = Item[] & {
  /** Pass this as `cursor`, with the same filters, to get the next page. Absent on the last page. */
  readonly next?: string;
};

export function createPage<Item>(items: Item[], next: string | undefined): ListPage<Item> {
  return Object.defineProperty(items, 'next', { value: next });
}
