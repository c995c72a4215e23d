import type { Chunk, EventDraft, RunEvent } from '../plan/events.js';
import type { RunInfo } from '../plan/run.js';
import { shortKey } from '../secrets/digest.js';
import { type Database, locked, type Statement } from './database.js';
import type { Sealer } from './sealing.js';

const BATCH = 500;
const CHUNKS_KEPT_MS = 10 * 60_000;

interface Row {
  id: string;
  sequence: number;
  body: string;
}

/** What happened in each run, numbered in the order in which it was written, and the text that is being streamed. */
export class Events {
  constructor(
    private readonly database: Database,
    private readonly sealer: Sealer,
  ) {}

  /** The statements that append these events. `listened`: they also wait to be delivered to listeners. */
  async appending(run: RunInfo, drafts: readonly EventDraft[], listened: boolean): Promise<Statement[]> {
    const sql = `INSERT INTO events (run, sequence, id, body, due_at)
      SELECT ?, COALESCE((SELECT MAX(sequence) FROM events WHERE run = ?), 0) + 1, ?, ?, ${listened ? this.database.dialect.now : 'NULL'} WHERE true
      ON CONFLICT (id) DO NOTHING`;
    return Promise.all(
      drafts.map(async ({ id, type, source, time, payload }): Promise<Statement> => {
        const body = await this.sealer.seal({
          runId: run.id,
          type,
          source,
          time: new Date(time).toISOString(),
          payload,
        });
        return locked(`events ${run.key}`, [sql, run.key, run.key, shortKey(run.key, id), body]);
      }),
    );
  }

  async after(run: string, sequence: number): Promise<RunEvent[]> {
    const sql = `SELECT id, sequence, body FROM events WHERE run = ? AND sequence > ? ORDER BY sequence LIMIT ${BATCH}`;
    return this.#open(await this.database.read<Row>(sql, run, sequence));
  }

  /** Takes events that listeners have yet to hear. Any that is not marked `delivered` comes due again. */
  async takeDue(leaseMs: number): Promise<RunEvent[]> {
    const { now, unlessTaken } = this.database.dialect;
    const due = `SELECT id FROM events WHERE due_at <= ${now}`;
    if ((await this.database.read(`${due} LIMIT 1`)).length === 0) return [];
    // The bodies are read apart: an answer that a frozen worker's socket cannot hold would keep the write open.
    const take = `UPDATE events SET due_at = ${now} + ?
      WHERE id IN (${due} ORDER BY due_at, sequence LIMIT 50 ${unlessTaken}) RETURNING id`;
    const ids = (await this.database.write<Pick<Row, 'id'>>([[take, leaseMs]], { lazy: true })).map(({ id }) => id);
    const sql = 'SELECT id, sequence, body FROM events WHERE id IN ? ORDER BY sequence';
    return this.#open(await this.database.read<Row>(sql, ids));
  }

  /** Puts off the next delivery of these events, or with `null` marks them delivered. */
  async setDue(ids: readonly string[], at: number | null): Promise<void> {
    const sql = `UPDATE events SET due_at = ${this.database.dialect.now} + ? WHERE id IN ? AND due_at IS NOT NULL`;
    await this.database.write([[sql, at === null ? null : Math.round(at - Date.now()), ids]], { lazy: true });
  }

  async addChunk(run: string, chunk: Chunk): Promise<void> {
    const { now, unlessTaken } = this.database.dialect;
    const add = `INSERT INTO chunks (run, at, body) VALUES (?, ${now}, ?)`;
    const expire = `DELETE FROM chunks WHERE position IN (
      SELECT position FROM chunks WHERE position < (SELECT MIN(position) FROM chunks) + 10 AND at < ${now} - ? ${unlessTaken})`;
    await this.database.write(
      [locked(`chunks ${run}`, [add, run, await this.sealer.seal(chunk)]), [expire, CHUNKS_KEPT_MS]],
      { lazy: true },
    );
  }

  async chunksAfter(run: string, after: number): Promise<(Chunk & { position: number })[]> {
    const sql = `SELECT position, body FROM chunks WHERE run = ? AND position > ? ORDER BY position LIMIT ${BATCH}`;
    const rows = await this.database.read<{ position: number; body: string }>(sql, run, after);
    return Promise.all(
      rows.map(async ({ position, body }) => ({ ...(await this.sealer.open<Chunk>(body)), position })),
    );
  }

  #open(rows: Row[]): Promise<RunEvent[]> {
    return Promise.all(
      rows.map(async ({ id, sequence, body }) => ({
        ...(await this.sealer.open<RunEvent>(body)),
        id,
        sequence,
        version: 1 as const,
      })),
    );
  }
}
