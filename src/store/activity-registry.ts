// What each worker is working on, so that a peer can have Temporal retry it when the worker dies. The worker's liveness
// thread keeps the rows current through `worker-registry.ts`.

import { hashKey } from '../security/hash.js';
import type { Database } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';
import type { ActivityRow } from './worker-registry.js';

export interface RegisteredWork {
  workflowId: string;
  /** The workflow id of the run's root. */
  rootId?: string;
  /** The task token of an activity's attempt, in base64. Without it, the entry stands for the workflow. */
  taskToken?: string;
}

/** A worker that is dead, or cannot reach Temporal. `ageMs` is the time since its last renewal. */
export interface UnavailableWorker {
  id: string;
  ageMs: number;
}

export class ActivityRegistry {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  async toRow(work: RegisteredWork): Promise<ActivityRow> {
    const id = this.cipher.toRowKey(hashKey(work.taskToken ?? work.workflowId));
    return { id, kind: work.taskToken ? 'attempt' : 'workflow', body: await this.cipher.encrypt(work) };
  }

  listUnavailableWorkers(namespace: string): Promise<UnavailableWorker[]> {
    const sql = `SELECT id, ${this.database.dialect.realNow} - renewed_at AS "ageMs" FROM workers
      WHERE namespace = ? AND state IN ('dead', 'disconnected')`;
    return this.database.read(sql, namespace);
  }

  /** Lists one worker's entries, with its attempts first. */
  listByWorker(worker: string): Promise<(RegisteredWork & { id: string })[]> {
    return this.#list('worker = ? ORDER BY kind', worker);
  }

  /** Lists the workflows that any worker of a namespace has lately worked for. */
  listWorkflows(namespace: string): Promise<RegisteredWork[]> {
    return this.#list("kind = 'workflow' AND worker IN (SELECT id FROM workers WHERE namespace = ?)", namespace);
  }

  async remove(worker: string, ids: string[]): Promise<void> {
    if (ids.length === 0) return;
    await this.database.write([['DELETE FROM worker_activities WHERE worker = ? AND id IN ?', worker, ids]], {
      skipFsync: true,
    });
  }

  async #list(condition: string, value: string): Promise<(RegisteredWork & { id: string })[]> {
    const sql = `SELECT id, body FROM worker_activities WHERE ${condition}`;
    const rows = await this.database.read<Omit<ActivityRow, 'kind'>>(sql, value);
    return Promise.all(
      rows.map(async ({ id, body }) => ({ ...(await this.cipher.decrypt<RegisteredWork>(body)), id })),
    );
  }
}
