/** Lists of items by a key. Each item is taken once, in the order in which the items were added. */
export class Queues<Item> {
  readonly #byKey = new Map<string, Item[]>();

  constructor(entries: Iterable<readonly [key: string, item: Item]>) {
    for (const [key, item] of entries) {
      if (!this.#byKey.has(key)) this.#byKey.set(key, []);
      this.#byKey.get(key)?.push(item);
    }
  }

  /** Takes the first item that passes the first test, or else the first that passes the next, and so on. */
  take(key: string, ...tests: ((item: Item) => boolean)[]): Item | undefined {
    const items = this.#byKey.get(key) ?? [];
    for (const test of tests.length > 0 ? tests : [() => true]) {
      const index = items.findIndex(test);
      if (index >= 0) return items.splice(index, 1)[0];
    }
    return undefined;
  }

  listRemaining(): Item[] {
    return [...this.#byKey.values()].flat();
  }
}
