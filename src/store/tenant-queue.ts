// Limits how many runs a tenant has at once. Each run has a row from when it asks to begin until it ends, and may begin
// when fewer rows than the limit are ahead of it. Runs therefore begin in the order in which they asked.

import type { RunInfo } from '../protocol/run-types.js';
import { type Database, withLock } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';

const CHECK_INTERVAL_MS = 5000;
const MAX_CHECKS = 20;
const MAX_WAKES = 100;

export type QueuedRun = Pick<RunInfo, 'id' | 'key'>;

export class TenantQueue {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /** Adds the run unless it has a row, and admits it if it can. Returns 0 if it may begin, or else its place in line. */
  async join({ id, key }: QueuedRun, tenant: string, limit: number): Promise<number> {
    const tenantKey = this.cipher.toTenantKey(tenant);
    const countAhead = `(SELECT COUNT(*) FROM tenant_queue AS other
      WHERE other.tenant = tenant_queue.tenant AND other.position < tenant_queue.position)`;
    const insert = `INSERT INTO tenant_queue (run, tenant, admitted, checked_at, body)
      VALUES (?, ?, 0, ${this.database.dialect.now}, ?) ON CONFLICT (run) DO NOTHING`;
    const [row] = await this.database.write<{ admitted: number; ahead: number }>(
      [
        withLock(`queue ${tenantKey}`, [insert, key, tenantKey, await this.cipher.encrypt(id)]),
        [`UPDATE tenant_queue SET admitted = 1 WHERE run = ? AND ${countAhead} < ?`, key, limit],
        [`SELECT admitted, ${countAhead} AS ahead FROM tenant_queue WHERE run = ?`, key],
      ],
      { resultIndex: 2 },
    );
    return !row || row.admitted ? 0 : Math.max(1, row.ahead - limit + 1);
  }

  async leave(key: string): Promise<void> {
    await this.database.write([['DELETE FROM tenant_queue WHERE run = ?', key]]);
  }

  /** Lists the runs that may begin and have not begun. */
  async listDueIds(tenant: string, limit: number): Promise<string[]> {
    return (await this.#listFront(tenant, limit, `admitted = 0 ORDER BY position LIMIT ${MAX_WAKES}`)).map(
      ({ id }) => id,
    );
  }

  /** Takes a few of the runs in front that nobody has checked lately. A terminated run cannot remove its own row. */
  async takeUnchecked(tenant: string, limit: number): Promise<QueuedRun[]> {
    const { now } = this.database.dialect;
    const filter = `checked_at < ${now} - ${CHECK_INTERVAL_MS} ORDER BY checked_at LIMIT ${MAX_CHECKS}`;
    const runs = await this.#listFront(tenant, limit, filter);
    const markChecked = `UPDATE tenant_queue SET checked_at = ${now} WHERE run IN ?`;
    if (runs.length > 0) await this.database.write([[markChecked, runs.map(({ key }) => key)]], { skipFsync: true });
    return runs;
  }

  async #listFront(tenant: string, limit: number, filter: string): Promise<QueuedRun[]> {
    const sql = `SELECT run, body FROM (SELECT * FROM tenant_queue WHERE tenant = ? ORDER BY position LIMIT ?) AS front
      WHERE ${filter}`;
    const rows = await this.database.read<{ run: string; body: string }>(sql, this.cipher.toTenantKey(tenant), limit);
    return Promise.all(rows.map(async ({ run, body }) => ({ key: run, id: await this.cipher.decrypt<string>(body) })));
  }
}
