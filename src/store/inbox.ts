// The open requests of all runs, so that they can be listed without asking each workflow. A row is written when a
// request is stored, and is shown from its `request.opened` event on, since only then does the run accept a decision.

import { EvercrewError } from '../errors.js';
import type { InboxQuery, OpenRequest } from '../protocol/inbox.js';
import type { EventDraft } from '../protocol/run-events.js';
import { hashKey } from '../security/hash.js';
import type { Database, SqlStatement, SqlValue } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';

/** The deadline of a request that never expires, which therefore sorts last. */
const NEVER = Number.MAX_SAFE_INTEGER;
const CURSOR = /^(\d{1,16})\.(\d{1,16})\.([\da-f]{1,32})$/;

type InboxEntry = Omit<OpenRequest, 'openedAt'>;

interface InboxRow {
  id: string;
  deadline: number;
  opened_at: number;
  body: string;
}

export class Inbox {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /** Builds the statement that adds a request, or updates its signatures and roles. */
  async buildPut(run: string, queue: InboxQuery['queue'], entry: InboxEntry): Promise<SqlStatement> {
    const { id, kind, tenant, expiresAt, signatures, escalatedTo = [] } = entry;
    const roles = signatures?.roles.length ? [...signatures.roles, ...escalatedTo] : [];
    return [
      `INSERT INTO inbox (id, run, queue, tenant, kind, roles, is_open, deadline, opened_at, changed_at, body)
       VALUES (?, ?, ?, ?, ?, ?, 0, ?, 0, 0, ?) ON CONFLICT (id) DO UPDATE SET roles = excluded.roles, body = excluded.body`,
      id,
      run,
      hashKey(...queue),
      this.cipher.toTenantKey(tenant),
      kind,
      roles.map((role) => this.#toRoleKey(role)).join(' '),
      expiresAt === undefined ? NEVER : Date.parse(expiresAt),
      await this.cipher.encrypt(entry),
    ];
  }

  /** An event may be written again long after a later one, so its time decides whether it still applies. */
  buildUpdates(events: readonly EventDraft[]): SqlStatement[] {
    return events.flatMap(({ type, payload, time }): SqlStatement[] => {
      if (type === 'request.settled') return [this.buildDelete(payload.request)];
      if (type !== 'request.opened' && type !== 'request.withdrawn') return [];
      const sql = `UPDATE inbox SET is_open = ?, changed_at = ?, opened_at = CASE WHEN opened_at = 0 THEN ? ELSE opened_at END
        WHERE id = ? AND changed_at <= ?`;
      return [[sql, Number(type === 'request.opened'), time, time, payload.request, time]];
    });
  }

  buildDelete(id: string): SqlStatement {
    return ['DELETE FROM inbox WHERE id = ?', id];
  }

  /** Returns one page, with the nearest deadline first and then the oldest request. */
  async list(query: InboxQuery): Promise<{ items: OpenRequest[]; next?: string }> {
    const conditions = this.#buildConditions(query);
    const rows = await this.database.read<InboxRow>(
      `SELECT id, deadline, opened_at, body FROM inbox WHERE ${conditions.map(([sql]) => sql).join(' AND ')}
       ORDER BY deadline, opened_at, id LIMIT ?`,
      ...conditions.flatMap(([, ...values]) => values),
      query.limit + 1,
    );
    const last = rows.length > query.limit ? rows[query.limit - 1] : undefined;
    const items = await Promise.all(
      rows.slice(0, query.limit).map(async ({ body, opened_at: openedAt }) => ({
        ...(await this.cipher.decrypt<InboxEntry>(body)),
        openedAt: new Date(openedAt).toISOString(),
      })),
    );
    return { items, next: last && `${last.deadline}.${last.opened_at}.${last.id}` };
  }

  /** Lists runs whose requests were stored before the store had an inbox, in pages by their keys. */
  async listRunsToBackfill(after: string): Promise<{ key: string; namespace: string | null; id: string }[]> {
    const sql = `SELECT key, namespace, body FROM inbox_backfill JOIN runs ON runs.key = inbox_backfill.run
      WHERE run > ? ORDER BY run LIMIT 100`;
    const rows = await this.database.read<{ key: string; namespace: string | null; body: string }>(sql, after);
    return Promise.all(
      rows.map(async ({ body, ...run }) => ({ ...run, id: (await this.cipher.decrypt<{ id: string }>(body)).id })),
    );
  }

  buildBackfillEnd(run: string): SqlStatement {
    return ['DELETE FROM inbox_backfill WHERE run = ?', run];
  }

  #buildConditions({ queue, tenant, role, roles, kind, cursor }: InboxQuery): [string, ...SqlValue[]][] {
    const conditions: [string, ...SqlValue[]][] = [
      [`queue = ? AND is_open = 1 AND deadline > ${this.database.dialect.now}`, hashKey(...queue)],
    ];
    if (tenant !== undefined) conditions.push(['tenant = ?', this.cipher.toTenantKey(tenant)]);
    if (kind !== undefined) conditions.push(['kind = ?', kind]);
    if (role !== undefined) conditions.push(this.#matchAnyRole([role]));
    if (roles !== undefined) conditions.push(this.#matchAnyRole(roles));
    if (cursor === undefined) return conditions;
    const [, deadline, openedAt, id] = CURSOR.exec(cursor) ?? [];
    if (id === undefined) throw new EvercrewError('bad_cursor', 'The cursor is not the "next" of a page of requests.');
    return [...conditions, ['(deadline, opened_at, id) > (?, ?, ?)', Number(deadline), Number(openedAt), id]];
  }

  #matchAnyRole(roles: readonly string[]): [string, ...SqlValue[]] {
    const patterns = roles.map((role) => `%${this.#toRoleKey(role)}%`);
    return [`(roles = ''${' OR roles LIKE ?'.repeat(roles.length)})`, ...patterns];
  }

  #toRoleKey(role: string): string {
    return this.cipher.toRowKey(hashKey('role', role));
  }
}
