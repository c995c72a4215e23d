import { type Database, locked, type Statement } from './database.js';
import type { Sealer } from './sealing.js';

export interface NamedRun {
  key: string;
  id: string;
  /** Of its flow or crew. */
  name: string;
}

/** Pruning takes this turn too, so a fork either joins in time or finds nothing to start from. */
export const changingFamily = (statement: Statement): Statement => locked('families', statement);

/**
 * The runs that have rows in this store, and where to ask Temporal about each. A run and its forks are one family:
 * they read and write each other's receipts, so they are pruned together or not at all.
 */
export class Runs {
  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
    /** The run that is at work, if one is. */
    private readonly current?: string,
  ) {}

  /** Notes that a run has begun or ended. `namespace` is the id of its namespace, which no other server has. */
  async noting({ key, id, name }: NamedRun, namespace: string | undefined): Promise<Statement> {
    const sql = `INSERT INTO runs (key, family, body, namespace, seen_at) VALUES (?, ?, ?, ?, ${this.database.dialect.now})
      ON CONFLICT (key) DO UPDATE SET seen_at = excluded.seen_at, namespace = COALESCE(runs.namespace, excluded.namespace)`;
    return [sql, key, key, await this.sealer.seal({ id, name }), namespace ?? null];
  }

  /** A fork calls this before it reads anything of the run that it goes on from. */
  async joinFamilyOf(ancestor: string): Promise<void> {
    if (this.current === undefined) return;
    const sql = `UPDATE runs SET family = COALESCE((SELECT family FROM runs WHERE key = ? AND pruned = 0), family)
      WHERE key = ?`;
    await this.database.write([changingFamily([sql, ancestor, this.current])]);
  }
}
