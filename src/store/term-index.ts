import { createHmac, randomBytes } from 'node:crypto';
import type { Database, Statement, Value } from './database.js';
import { changingMemory, readIds } from './memory-rows.js';
import type { Sealer } from './sealing.js';

const MOST_CACHED = 200_000;
const COMMON = 2000;

/** FTS5 and a GIN index serve alike, as each is asked only which entries have any of some tokens. */
const SQL = {
  sqlite: {
    given: 'SELECT key, value AS terms FROM json_each(?)',
    matching: 'memory_terms WHERE memory_terms MATCH ?',
    // Until it is merged, the index only marks terms as deleted.
    afterRemoval: ["INSERT INTO memory_terms (memory_terms) VALUES ('optimize')"],
  },
  postgres: {
    given: "SELECT key, string_to_array(value, ' ') AS terms FROM json_each_text(?)",
    matching: "memory_terms WHERE terms && string_to_array(?, ' OR ')",
    afterRemoval: [],
  },
};

interface Key {
  secret: string;
  hashes: Map<string, string>;
}

/**
 * The full-text index. It holds a keyed hash of each term behind the name of its shelf, so no text is ever query
 * syntax, a search reads nothing of another shelf, and under a codec, which seals the key, no word is in the clear.
 */
export class TermIndex {
  #keys: Key[] | undefined;
  readonly #common = new Map<string, { count: number; size: number }>();

  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
  ) {}

  /** Indexes the entries that earlier statements of the same write have added under these keys. */
  async adding(entries: { key: string; shelf: string; terms: string[] }[]): Promise<Statement> {
    const [newest] = (await this.#open()) as [Key];
    const tokens = entries.map(({ key, shelf, terms }) => [
      key,
      [...new Set(terms)].map((term) => token(newest, shelf, term)).join(' '),
    ]);
    const sql = `INSERT INTO memory_terms (rowid, terms)
      SELECT memories.id, given.terms FROM (${this.#sql.given}) AS given JOIN memories ON memories.key = given.key
      WHERE NOT EXISTS (SELECT 1 FROM memory_terms WHERE rowid = memories.id) ORDER BY memories.id`;
    return changingMemory([sql, JSON.stringify(Object.fromEntries(tokens))]);
  }

  /** Takes the entries that a subquery picks out of the index. */
  removing(picked: string, values: Value[]): Statement[] {
    return [
      changingMemory([`DELETE FROM memory_terms WHERE rowid IN ${picked}`, ...values]),
      ...this.#sql.afterRemoval.map((sql): Statement => [sql]),
    ];
  }

  /**
   * How many of the shelves' `size` entries have the term. Counting a common term is slow and its exact count hardly
   * matters, so that count is kept until the size has changed by a fiftieth.
   */
  async count(shelves: string[], term: string, size: number): Promise<number> {
    const match = await this.#match(shelves, term);
    const known = this.#common.get(match);
    if (known && Math.abs(size - known.size) < size / 50) return known.count;
    const sql = `SELECT count(*) AS count FROM ${this.#sql.matching}`;
    const count = (await this.database.read<{ count: number }>(sql, match))[0]?.count ?? 0;
    if (this.#common.size >= MOST_CACHED) this.#common.clear();
    if (count >= COMMON) this.#common.set(match, { count, size });
    return count;
  }

  /** The ids of the entries that have the term. */
  async find(shelves: string[], term: string): Promise<number[]> {
    return readIds(this.database, 'rowid', this.#sql.matching, [await this.#match(shelves, term)]);
  }

  get #sql() {
    return SQL[this.database.dialect.name];
  }

  async #match(shelves: string[], term: string): Promise<string> {
    return (await this.#open()).flatMap((key) => shelves.map((shelf) => token(key, shelf, term))).join(' OR ');
  }

  /** The key to write with comes first. A store that got its codec later has an older key too, which is only read. */
  async #open(): Promise<Key[]> {
    if (this.#keys) return this.#keys;
    const secret = randomBytes(32).toString('hex');
    const body = await this.sealer.seal(secret);
    const sealed = Number(body !== JSON.stringify(secret));
    const read = () =>
      this.database.read<{ sealed: number; body: string }>('SELECT * FROM memory_keys ORDER BY sealed DESC');
    if (!(await read()).some((row) => row.sealed >= sealed)) {
      await this.database.write([['INSERT INTO memory_keys VALUES (?, ?) ON CONFLICT DO NOTHING', sealed, body]]);
    }
    const secrets = await Promise.all((await read()).map((row) => this.sealer.open<string>(row.body)));
    return (this.#keys = secrets.map((one) => ({ secret: one, hashes: new Map() })));
  }
}

function token({ secret, hashes }: Key, shelf: string, term: string): string {
  let hash = hashes.get(term);
  if (hash === undefined) {
    if (hashes.size >= MOST_CACHED) hashes.clear();
    hashes.set(term, (hash = createHmac('sha256', secret).update(term).digest('hex').slice(0, 12)));
  }
  return shelf.slice(0, 16) + hash;
}
