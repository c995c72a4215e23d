/** Finds which of many texts begin at a place in another. A pattern with an alternative for each would try them all. */
export class PrefixSet {
  readonly #sorted: string[];
  /** Most places are ruled out by their first character alone. */
  readonly #firstCodes: Set<number>;

  constructor(texts: Iterable<string>) {
    this.#sorted = [...texts].sort();
    this.#firstCodes = new Set(this.#sorted.map((text) => text.charCodeAt(0)));
  }

  /** Lists them from the shortest to the longest. */
  listAt(text: string, start: number): string[] | undefined {
    if (!this.#firstCodes.has(text.charCodeAt(start))) return undefined;
    const found: string[] = [];
    // The texts from `low` to just before `high` share their first `depth` characters with the text at `start`.
    let [low, high] = [0, this.#sorted.length];
    for (let depth = 0; low < high && start + depth < text.length; depth++) {
      const code = text.charCodeAt(start + depth);
      low = this.#findFirst(low, high, depth, code);
      high = this.#findFirst(low, high, depth, code + 1);
      const shortest = this.#sorted[low];
      if (low < high && shortest?.length === depth + 1) found.push(shortest);
    }
    return found;
  }

  /** A binary search for the first text whose character at `depth` is at least `code`. A shorter text comes before it. */
  #findFirst(from: number, to: number, depth: number, code: number): number {
    let [low, high] = [from, to];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((this.#sorted[middle] ?? '').charCodeAt(depth) >= code) high = middle;
      else low = middle + 1;
    }
    return low;
  }
}
