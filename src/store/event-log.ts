// Each run's events, and the short-lived chunks of streamed replies. The store assigns the sequence numbers, so the
// workflows and activities of a run can all write events without coordinating.

import type { Chunk, EventDraft, RunEvent } from '../protocol/run-events.js';
import type { RunInfo } from '../protocol/run-types.js';
import type { Feed } from '../protocol/store-reads.js';
import { hashKey } from '../security/hash.js';
import { type Database, type SqlStatement, withLock } from './database/database.js';
import { findAgentSpanId, toSpanId } from './span-ids.js';
import type { StoreCipher } from './store-cipher.js';

const PAGE_SIZE = 500;
const CHUNK_RETENTION_MS = 10 * 60_000;

/** Errs towards delivery: an unregistered audience may have listeners, and an unknown one may be any project's. */
const MAY_HAVE_LISTENERS = `CASE WHEN chosen.audience IS NULL THEN EXISTS (SELECT 1 FROM audiences WHERE listened = 1)
  ELSE NOT EXISTS (SELECT 1 FROM audiences WHERE key = chosen.audience AND listened = 0) END`;

interface EventRow {
  id: string;
  sequence: number;
  body: string;
}

export class EventLog {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /**
   * Builds the statements that append these events. An event whose id is already stored is skipped.
   *
   * @param hasListeners Whether the events must be delivered. If `undefined`, the audience's registration decides.
   * @param audience Default: the audience of the run's latest event.
   */
  async buildAppend(
    run: RunInfo,
    drafts: readonly EventDraft[],
    hasListeners: boolean | undefined,
    audience?: string,
  ): Promise<SqlStatement[]> {
    const latestAudience = '(SELECT audience FROM events WHERE run = ? ORDER BY sequence DESC LIMIT 1)';
    const isDue = hasListeners === undefined ? MAY_HAVE_LISTENERS : String(hasListeners);
    const sql = `INSERT INTO events (run, sequence, id, body, audience, due_at)
      SELECT ?, COALESCE((SELECT MAX(sequence) FROM events WHERE run = ?), 0) + 1, ?, ?, chosen.audience,
        CASE WHEN ${isDue} THEN ${this.database.dialect.now} END
      FROM (SELECT ${audience === undefined ? latestAudience : 'CAST(? AS TEXT)'} AS audience) AS chosen WHERE true
      ON CONFLICT (id) DO NOTHING`;
    return Promise.all(
      drafts.map(async ({ id, type, source, time, payload }): Promise<SqlStatement> => {
        const body = await this.cipher.encrypt({
          runId: run.id,
          tenant: run.tenant,
          type,
          source,
          span: toSpanId(id),
          agentSpan: findAgentSpanId(id),
          time: new Date(time).toISOString(),
          payload,
        });
        // The last parameter is the audience, or else the run key that `latestAudience` needs.
        return withLock(`events ${run.key}`, [sql, run.key, run.key, hashKey(run.key, id), body, audience ?? run.key]);
      }),
    );
  }

  /** Returns the next page of a run's events. */
  async listAfter(run: string, sequence: number): Promise<RunEvent[]> {
    const sql = `SELECT id, sequence, body FROM events WHERE run = ? AND sequence > ? ORDER BY sequence LIMIT ${PAGE_SIZE}`;
    return this.#decodeRows(await this.database.read<EventRow>(sql, run, sequence));
  }

  /** Yields all of a run's events in order, and reads them a page at a time. */
  async *readAll(run: string): AsyncGenerator<RunEvent> {
    let page = await this.listAfter(run, 0);
    for (; page.length > 0; page = await this.listAfter(run, page.at(-1)?.sequence ?? 0)) yield* page;
  }

  /** Yields a run's events from the latest to the first. */
  async *readBackwards(run: string): AsyncGenerator<RunEvent> {
    const sql = `SELECT id, sequence, body FROM events WHERE run = ? AND sequence < ? ORDER BY sequence DESC LIMIT 100`;
    for (let before: number | undefined = 2 ** 31 - 1; before !== undefined; ) {
      const page: RunEvent[] = await this.#decodeRows(await this.database.read<EventRow>(sql, run, before));
      yield* page;
      before = page.at(-1)?.sequence;
    }
  }

  async listByIds(ids: readonly string[]): Promise<RunEvent[]> {
    const sql = 'SELECT id, sequence, body FROM events WHERE id IN ? ORDER BY sequence';
    return this.#decodeRows(await this.database.read<EventRow>(sql, ids));
  }

  /** Each insert also deletes up to ten expired chunks, so the table needs no separate clean-up. */
  async addChunk(run: string, chunk: Chunk): Promise<void> {
    const { now, skipLocked } = this.database.dialect;
    const insert = `INSERT INTO chunks (run, at, body) VALUES (?, ${now}, ?)`;
    const deleteExpired = `DELETE FROM chunks WHERE position IN (
      SELECT position FROM chunks WHERE position < (SELECT MIN(position) FROM chunks) + 10 AND at < ${now} - ? ${skipLocked})`;
    await this.database.write(
      [withLock(`chunks ${run}`, [insert, run, await this.cipher.encrypt(chunk)]), [deleteExpired, CHUNK_RETENTION_MS]],
      { skipFsync: true },
    );
  }

  async listChunksAfter(run: string, afterPosition: number): Promise<(Chunk & { position: number })[]> {
    const sql = `SELECT position, body FROM chunks WHERE run = ? AND position > ? ORDER BY position LIMIT ${PAGE_SIZE}`;
    const rows = await this.database.read<{ position: number; body: string }>(sql, run, afterPosition);
    return Promise.all(
      rows.map(async ({ position, body }) => ({ ...(await this.cipher.decrypt<Chunk>(body)), position })),
    );
  }

  /** One query tells a process which of its many readers have something new to read. */
  async readVersions(feed: Feed, runs: readonly string[]): Promise<Record<string, string>> {
    const columns =
      feed === 'events'
        ? '(SELECT MAX(sequence) FROM events WHERE run = runs.key) AS entry, 0 AS chunk'
        : `(SELECT MAX(position) FROM records WHERE run = runs.key AND kind = 'part') AS entry,
           (SELECT MAX(position) FROM chunks WHERE run = runs.key) AS chunk`;
    type Row = { key: string; entry: number | null; chunk: number | null };
    const rows = await this.database.read<Row>(`SELECT key, ${columns} FROM runs WHERE key IN ?`, runs);
    return Object.fromEntries(rows.map(({ key, entry, chunk }) => [key, `${entry}.${chunk}`]));
  }

  #decodeRows(rows: EventRow[]): Promise<RunEvent[]> {
    return Promise.all(
      rows.map(async ({ id, sequence, body }) => ({
        ...(await this.cipher.decrypt<RunEvent>(body)),
        id,
        sequence,
        version: 1 as const,
      })),
    );
  }
}
