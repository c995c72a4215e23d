import { EvercrewError } from '../plan/failure.js';
import { clip, type Json } from '../plan/json.js';
import { INLINE_BYTES, type Stored } from '../plan/stored.js';
import { digestOf } from '../secrets/digest.js';
import type { Database } from './database.js';
import type { Sealer } from './sealing.js';

const LARGEST_BYTES = 32 * 1024 * 1024;
const CACHE_CHARACTERS = 32 * 1024 * 1024;
const PREVIEW_CHARACTERS = 200;

/** Values that history should not hold, each under the digest of its JSON. */
export class Artifacts {
  /** Least recently used first. An artifact never changes, so an entry is never stale. */
  readonly #cache = new Map<string, string>();
  #cached = 0;

  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
  ) {}

  async put(value: unknown): Promise<string> {
    return this.#putText(JSON.stringify(value));
  }

  async get<Value = Json>(digest: string): Promise<Value> {
    let text = this.#cache.get(digest);
    if (text === undefined) {
      const [row] = await this.database.read<{ body: string }>(
        'SELECT body FROM artifacts WHERE digest = ?',
        this.sealer.blind(digest),
      );
      if (!row)
        throw new EvercrewError('artifact_missing', `The store has no artifact ${digest}. Restore it from a backup.`);
      text = await this.sealer.openText(row.body);
    }
    this.#remember(digest, text);
    return JSON.parse(text) as Value;
  }

  /** The form in which a value travels: itself when small, else a reference with a preview. */
  async stow(value: Json | undefined, inlineBytes = INLINE_BYTES): Promise<Stored> {
    if (value === undefined) return {};
    const text = JSON.stringify(value);
    const bytes = Buffer.byteLength(text);
    if (bytes <= inlineBytes) return { value };
    const preview = clip(typeof value === 'string' ? value : text, PREVIEW_CHARACTERS);
    return { artifact: await this.#putText(text), bytes, preview };
  }

  /** A fresh copy of the value, which the caller may change. */
  async fetch(stored: Stored): Promise<Json | undefined> {
    if ('artifact' in stored) return this.get(stored.artifact);
    if ('items' in stored) return Promise.all(stored.items.map(async (item) => (await this.fetch(item)) ?? null));
    if (!('fields' in stored)) return structuredClone(stored.value);
    const fields = await Promise.all(
      Object.entries(stored.fields).map(async ([name, field]) => [name, await this.fetch(field)]),
    );
    return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as Json;
  }

  async fetchText(stored: Stored): Promise<string> {
    const value = (await this.fetch(stored)) ?? '';
    return typeof value === 'string' ? value : JSON.stringify(value);
  }

  async #putText(text: string): Promise<string> {
    if (Buffer.byteLength(text) > LARGEST_BYTES) {
      throw new EvercrewError(
        'too_large',
        'A value is over the limit of 32 MB. Keep it elsewhere and pass its address.',
      );
    }
    const digest = digestOf(text);
    if (!this.#cache.has(digest)) {
      const body = await this.sealer.sealText(text);
      await this.database.write([
        ['INSERT INTO artifacts VALUES (?, ?) ON CONFLICT DO NOTHING', this.sealer.blind(digest), body],
      ]);
    }
    this.#remember(digest, text);
    return digest;
  }

  #remember(digest: string, text: string): void {
    if (!this.#cache.delete(digest)) this.#cached += text.length;
    this.#cache.set(digest, text);
    for (const [oldest, { length }] of this.#cache) {
      if (this.#cached <= CACHE_CHARACTERS) return;
      this.#cache.delete(oldest);
      this.#cached -= length;
    }
  }
}
