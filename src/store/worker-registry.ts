// The tables `workers` and `worker_activities`, as a worker's liveness thread uses them. The thread loads this module, so
// it imports next to nothing. `activity-registry.ts` is the main thread's side.

import type { Database, SqlStatement } from './database/database.js';
import { buildFormatCheck } from './database/migrations.js';

/** A lease lasts this much longer than its worker's timeout. A `once` call is not given up on before that. */
export const LEASE_MARGIN_MS = 1500;
/** The row of a dead worker is kept this long, so that a worker of its namespace can still retry its activities. */
const KEEP_DEAD_MS = 3_600_000;

/**
 * - `stalled`: the process lives, but its event loop is blocked. It keeps its activities and its claims.
 * - `disconnected`: it cannot reach Temporal. It keeps its claims, and its activities are retried elsewhere.
 * - `dead`: a peer saw no renewal for the worker's timeout. Only a peer writes this state, and a renewal undoes it.
 */
export type WorkerState = 'ready' | 'stalled' | 'disconnected' | 'dead';

export interface WorkerRegistration {
  id: string;
  /** A digest of the Temporal namespace. Only a worker of the same namespace can fail this one's activities. */
  namespace: string;
  timeoutMs: number;
}

export interface WorkerRow extends WorkerRegistration {
  state: WorkerState;
  /** By the database's clock, as is `ageMs`, the time since then. */
  renewedAt: number;
  ageMs: number;
  /** The worker had work at its last renewal, or has registered an activity since. */
  isBusy: boolean;
  hasActivities: boolean;
}

/** A running attempt of an activity, or a workflow that the worker has lately worked for. `body` may be encrypted. */
export interface ActivityRow {
  id: string;
  kind: 'attempt' | 'workflow';
  body: string;
}

export interface Renewal {
  state: WorkerState;
  isBusy: boolean;
  /** The row key of each claimed receipt, by the claim's owner. */
  claims: ReadonlyMap<string, string>;
  addedRows: ActivityRow[];
  removedRows: string[] | 'all';
}

export const buildActivityInsert = (worker: string, { id, kind, body }: ActivityRow): SqlStatement => [
  'INSERT INTO worker_activities (worker, id, kind, body) VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING',
  worker,
  id,
  kind,
  body,
];

export class WorkerRegistry {
  constructor(
    private readonly database: Database,
    private readonly format: number,
    private readonly self: WorkerRegistration,
  ) {}

  async list(): Promise<WorkerRow[]> {
    type Row = Omit<WorkerRow, 'isBusy' | 'hasActivities'> & { busy: number; listed: number };
    const rows = await this.database.read<Row>(
      `SELECT id, namespace, state, busy, timeout_ms AS "timeoutMs", renewed_at AS "renewedAt",
         ${this.database.dialect.realNow} - renewed_at AS "ageMs",
         CAST(EXISTS (SELECT 1 FROM worker_activities WHERE worker = workers.id) AS INTEGER) AS listed
       FROM workers`,
    );
    return rows.map(({ busy, listed, ...row }) => ({ ...row, isBusy: busy + listed > 0, hasActivities: listed > 0 }));
  }

  /** Renews this worker's row and all of its leases in one transaction. */
  renew({ state, isBusy, claims, addedRows, removedRows }: Renewal): Promise<void> {
    const { id, namespace, timeoutMs } = this.self;
    const { realNow: now, skipLocked } = this.database.dialect;
    const statements = addedRows.map((row) => buildActivityInsert(id, row));
    if (removedRows === 'all') statements.push(['DELETE FROM worker_activities WHERE worker = ?', id]);
    else if (removedRows.length > 0)
      statements.push(['DELETE FROM worker_activities WHERE worker = ? AND id IN ?', id, removedRows]);
    statements.push([
      `INSERT INTO workers (id, namespace, state, busy, timeout_ms, renewed_at, renewed_before)
       VALUES (?, ?, ?, ?, ?, ${now}, 0)
       ON CONFLICT (id) DO UPDATE SET state = excluded.state, busy = excluded.busy,
         renewed_at = excluded.renewed_at, renewed_before = workers.renewed_at`,
      id,
      namespace,
      state,
      Number(isBusy),
      timeoutMs,
    ]);
    // A receipt that another transaction is changing is skipped, not waited for. A released lease stays released.
    if (claims.size > 0)
      statements.push([
        `UPDATE receipts SET lease_until = ${now} + ? WHERE key IN (
           SELECT key FROM receipts WHERE key IN ? AND owner IN ? AND state = 'running' AND lease_until > 0 ${skipLocked})`,
        timeoutMs + LEASE_MARGIN_MS,
        [...claims.values()],
        [...claims.keys()],
      ]);
    return this.#write(statements);
  }

  /** Marks a worker as dead, unless it has renewed its row since that was read. */
  markDead({ id, renewedAt }: WorkerRow): Promise<void> {
    return this.#write([["UPDATE workers SET state = 'dead' WHERE id = ? AND renewed_at = ?", id, renewedAt]]);
  }

  async removeLongDead(workers: WorkerRow[]): Promise<void> {
    const longDead = workers.find(({ state, ageMs }) => state === 'dead' && ageMs > KEEP_DEAD_MS);
    if (longDead) await this.remove(longDead.id);
  }

  remove(id: string): Promise<void> {
    return this.#write([
      ['DELETE FROM worker_activities WHERE worker = ?', id],
      ['DELETE FROM workers WHERE id = ?', id],
    ]);
  }

  async #write(statements: SqlStatement[]): Promise<void> {
    await this.database.write([...statements, buildFormatCheck(this.format)], { skipFsync: true });
  }
}
