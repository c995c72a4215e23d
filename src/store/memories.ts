import { entityTerm } from '../memory/entities.js';
import { tenantKey } from '../memory/shelves.js';
import { termsOf } from '../memory/terms.js';
import type { MemoryEntry, MemoryFilter } from '../plan/memory.js';
import type { Database, Statement, Value } from './database.js';
import { shortKey } from './digest.js';
import type { Sealer } from './sealing.js';
import { TermIndex } from './term-index.js';
import { Vectors } from './vectors.js';

export interface NewEntry {
  /** Writing the same key again changes nothing. */
  key: string;
  shelf: string;
  /** Of a passage: the document that it is part of. */
  document?: string;
  entry: Omit<MemoryEntry, 'id'>;
}

export type Shelved = MemoryEntry & { document: string | null };

const LISTED = '(SELECT value FROM json_each(?))';

export function indexTermsOf({ about, text, entities }: Omit<MemoryEntry, 'id'>): string[] {
  return [...termsOf(`${about}\n${text}`), ...entities.map(entityTerm)];
}

/** What agents remember, and the passages of what they know. Names are stored as digests, beside a sealed body. */
export class Memories {
  readonly terms: TermIndex;
  readonly vectors: Vectors;

  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
  ) {
    this.terms = new TermIndex(database, sealer);
    this.vectors = new Vectors(database, sealer);
  }

  /** The statements that add entries and index them, for one write. */
  async adding(entries: NewEntry[]): Promise<Statement[]> {
    const sql = `INSERT INTO memories (key, shelf, document, tenant, agent, run, kind, body)
      VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`;
    const rows = entries.map(async ({ key, shelf, document = null, entry }): Promise<Statement> => {
      const names = [tenantKey(entry.tenant), shortKey(entry.agent), shortKey(entry.run), entry.kind];
      return [sql, key, shelf, document, ...names, await this.sealer.seal(entry)];
    });
    const indexed = entries.map(({ key, shelf, entry }) => ({ key, shelf, terms: indexTermsOf(entry) }));
    return [...(await Promise.all(rows)), await this.terms.adding(indexed)];
  }

  /** Those of the entries that are on these shelves, newest first. */
  get(shelves: string[], ids: number[]): Promise<Shelved[]> {
    return this.#entries(`id IN ${LISTED} AND +shelf IN ${LISTED}`, [JSON.stringify(ids), JSON.stringify(shelves)]);
  }

  newest(shelf: string, limit: number): Promise<Shelved[]> {
    return this.#entries('shelf = ?', [shelf], limit);
  }

  writtenBy(run: string, shelves: string[], limit: number): Promise<Shelved[]> {
    return this.#entries(`run = ? AND +shelf IN ${LISTED}`, [shortKey(run), JSON.stringify(shelves)], limit);
  }

  async size(shelves: string[]): Promise<number> {
    const sql = `SELECT count(*) AS count FROM memories WHERE shelf IN ${LISTED}`;
    return (await this.database.read<{ count: number }>(sql, JSON.stringify(shelves)))[0]?.count ?? 0;
  }

  idsOn(shelf: string): Promise<number[]> {
    return this.#ids('shelf = ?', [shelf]);
  }

  idsIn(documents: string[]): Promise<number[]> {
    return this.#ids(`document IN ${LISTED}`, [JSON.stringify(documents)]);
  }

  /** Those of the keys that have an entry. */
  async written(keys: string[]): Promise<Set<string>> {
    const sql = `SELECT key FROM memories WHERE key IN ${LISTED}`;
    return new Set((await this.database.read<{ key: string }>(sql, JSON.stringify(keys))).map(({ key }) => key));
  }

  /** The entries that a filter picks, newest first, and the shelves that they are on. */
  async select(filter: MemoryFilter): Promise<{ shelves: string[]; ids: number[] }> {
    const [condition, values] = whereOf(filter);
    const where = filter.kind || filter.id ? condition : `${condition} AND kind <> 'knowledge'`;
    const sql = `SELECT DISTINCT shelf FROM memories WHERE ${where}`;
    const shelves = (await this.database.read<{ shelf: string }>(sql, ...values)).map(({ shelf }) => shelf);
    return { shelves, ids: await this.#ids(where, values) };
  }

  /** Removes entries with their terms and vectors, and says how many there were. */
  async forget(filter: MemoryFilter): Promise<number> {
    const [where, values] = whereOf(filter);
    const picked = `(SELECT id FROM memories WHERE ${where})`;
    const [row] = await this.database.write<{ count: number }>([
      [`SELECT count(*) AS count FROM ${picked}`, ...values],
      [`DELETE FROM memory_terms WHERE rowid IN ${picked}`, ...values],
      [`DELETE FROM memory_vectors WHERE entry IN ${picked}`, ...values],
      [`DELETE FROM memories WHERE ${where}`, ...values],
      // Until it is merged, the index only marks terms as deleted.
      ["INSERT INTO memory_terms (memory_terms) VALUES ('optimize')"],
      ['INSERT INTO memory_removals VALUES (1, 1) ON CONFLICT DO UPDATE SET count = count + 1'],
    ]);
    return row?.count ?? 0;
  }

  async #ids(where: string, values: Value[]): Promise<number[]> {
    const sql = `SELECT json_group_array(id) AS ids FROM memories WHERE ${where}`;
    const [row] = await this.database.read<{ ids: string }>(sql, ...values);
    return (JSON.parse(row?.ids ?? '[]') as number[]).sort((a, b) => b - a);
  }

  async #entries(where: string, values: Value[], limit = -1): Promise<Shelved[]> {
    const sql = `SELECT id, document, body FROM memories WHERE ${where} ORDER BY id DESC LIMIT ?`;
    const rows = await this.database.read<{ id: number; document: string | null; body: string }>(sql, ...values, limit);
    return Promise.all(
      rows.map(async ({ id, document, body }) => ({
        id,
        ...(await this.sealer.open<NewEntry['entry']>(body)),
        document,
      })),
    );
  }
}

function whereOf({ tenant, allTenants, agent, run, kind, id }: MemoryFilter): [string, Value[]] {
  const columns = Object.entries({
    tenant: allTenants ? undefined : tenantKey(tenant),
    agent: agent === undefined ? undefined : shortKey(agent),
    run: run === undefined ? undefined : shortKey(run),
    kind,
    id,
  }).filter((column): column is [string, string | number] => column[1] !== undefined);
  return [['TRUE', ...columns.map(([name]) => `${name} = ?`)].join(' AND '), columns.map(([, value]) => value)];
}
