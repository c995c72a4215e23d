const MOST_CHARACTERS = 32 * 1024 * 1024;

interface Cached {
  text: string;
  /** The latest run that is known to hold it in the store. */
  heldBy?: string;
}

/** The artifacts that this process used last. One never changes, so its text is never stale. */
export class ArtifactCache {
  /** Least recently used first. */
  readonly #entries = new Map<string, Cached>();
  #characters = 0;

  get(digest: string): Cached | undefined {
    const cached = this.#entries.get(digest);
    if (cached) this.set(digest, cached);
    return cached;
  }

  set(digest: string, cached: Cached): void {
    if (!this.#entries.delete(digest)) this.#characters += cached.text.length;
    this.#entries.set(digest, cached);
    if (this.#characters <= MOST_CHARACTERS) return;
    for (const [oldest, { text }] of this.#entries) {
      this.#entries.delete(oldest);
      this.#characters -= text.length;
      if (this.#characters <= MOST_CHARACTERS) return;
    }
  }
}
