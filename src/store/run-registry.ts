// Records which runs have rows in this store, and in which Temporal namespace, so that pruning can ask about them. A
// run and its forks form a family. They use each other's receipts, so they are pruned together or not at all.

import { type Database, type SqlStatement, withLock } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';

export interface NamedRun {
  key: string;
  id: string;
  /** The name of the run's flow or crew. */
  name: string;
}

/** Forks and pruning both take this lock, so a fork either joins its family in time or finds nothing to start from. */
export const withFamilyLock = (statement: SqlStatement): SqlStatement => withLock('families', statement);

export class RunRegistry {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
    /** The key of the run that this view of the store belongs to, if any. */
    private readonly currentRun?: string,
  ) {}

  /** Builds the statement that records a run's start or end. `namespace` is an id, unique across servers. */
  async buildUpsert(
    { key, id, name, tenant }: NamedRun & { tenant?: string },
    namespace: string | undefined,
  ): Promise<SqlStatement> {
    const sql = `INSERT INTO runs (key, family, body, namespace, tenant, seen_at)
      VALUES (?, ?, ?, ?, ?, ${this.database.dialect.now})
      ON CONFLICT (key) DO UPDATE SET seen_at = excluded.seen_at, tenant = excluded.tenant,
        namespace = COALESCE(runs.namespace, excluded.namespace)`;
    return [sql, key, key, await this.cipher.encrypt({ id, name }), namespace ?? null, this.cipher.toTenantKey(tenant)];
  }

  /** Lists the runs of a run's family, itself included. */
  async listFamily(run: string): Promise<NamedRun[]> {
    const sql = 'SELECT key, body FROM runs WHERE family = (SELECT family FROM runs WHERE key = ?) AND pruned = 0';
    const rows = await this.database.read<{ key: string; body: string }>(sql, run);
    return Promise.all(rows.map(async ({ key, body }) => ({ ...(await this.cipher.decrypt<NamedRun>(body)), key })));
  }

  /**
   * Adds the current run to its ancestor's family. A fork must call this before it reads any of the ancestor's data.
   */
  async joinFamily(ancestor: string): Promise<void> {
    if (this.currentRun === undefined) return;
    const sql = `UPDATE runs SET family = COALESCE((SELECT family FROM runs WHERE key = ? AND pruned = 0), family)
      WHERE key = ?`;
    await this.database.write([withFamilyLock([sql, ancestor, this.currentRun])]);
  }
}
