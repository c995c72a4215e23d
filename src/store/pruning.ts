// Lists the runs in the store and deletes them, in small writes so that workers can carry on meanwhile. The caller
// decides which runs may go, by asking Temporal about each.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Database, SqlQuery, SqlStatement } from './database/database.js';
import { buildPageExpiry } from './reads/read-pages.js';
import { type NamedRun, withFamilyLock } from './run-registry.js';
import type { StoreCipher } from './store-cipher.js';

const FAMILIES_PER_PAGE = 25;
const ARTIFACTS_PER_WRITE = 200;
/** Longer than a worker's backoff on SQLite's lock, so that a waiting worker gets the lock between our writes. */
const PAUSE_MS = 25;

/** The holder of artifacts whose owner has been deleted. Each pruning releases them, so an interrupted one loses none. */
export const DISCARDED = 'discarded';

/** An event from format 1 has no audience, but was marked as due only if its project had listeners. */
const HAS_LISTENERS = '(audience IS NULL OR audience IN (SELECT key FROM audiences WHERE listened = 1))';

export interface StoredRun extends NamedRun {
  /** Shared by a run and all its forks. */
  family: string;
  /** The id of the run's Temporal namespace, or `null` if its worker could not find that out. */
  namespace: string | null;
  /** The digest of the run's tenant, or `null` for a run that ended before the store recorded that. */
  tenant: string | null;
  /** The time since the run ended, or since it began if its end was never recorded. */
  ageMs: number;
  /** Whether one of the run's events has yet to be delivered to a listener. */
  undelivered: boolean;
  /** Whether one of the run's `once` calls was interrupted, and its outcome is still unknown. */
  unknownOutcome: boolean;
}

interface RunRow extends Pick<StoredRun, 'key' | 'family' | 'namespace' | 'tenant'> {
  body: string;
  age: number;
  due: number;
  lost: number;
}

export class Pruning {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /** Yields every run, in pages that never split a family. */
  async *listRunPages(): AsyncGenerator<StoredRun[]> {
    const sql = `SELECT key, body, family, namespace, tenant, ${this.database.dialect.now} - seen_at AS age,
        (SELECT count(*) FROM events WHERE run = runs.key AND due_at IS NOT NULL AND ${HAS_LISTENERS})
          + (SELECT count(*) FROM deliveries WHERE run = runs.key AND ${HAS_LISTENERS}) AS due,
        (SELECT count(*) FROM receipts WHERE run = runs.key AND state = 'running' AND repeatable = 0) AS lost
      FROM runs WHERE family IN (SELECT DISTINCT family FROM runs WHERE family > ? ORDER BY family LIMIT ${FAMILIES_PER_PAGE})
      ORDER BY family`;
    for (let after = ''; ; ) {
      const rows = await this.database.read<RunRow>(sql, after);
      const last = rows.at(-1);
      if (!last) return;
      after = last.family;
      yield await Promise.all(
        rows.map(async ({ body, age, due, lost, ...run }) => ({
          ...run,
          ...(await this.cipher.decrypt<Omit<NamedRun, 'key'>>(body)),
          ageMs: age,
          undelivered: due > 0,
          unknownOutcome: lost > 0,
        })),
      );
    }
  }

  /**
   * Deletes whole families, and returns the keys of the deleted runs. A family that has gained a fork since it was
   * listed is skipped. Each run's own row is deleted last, so that the next pruning completes an interrupted one.
   */
  async removeRuns(runs: readonly string[]): Promise<string[]> {
    if (runs.length === 0) return [];
    const markPruned = `UPDATE runs SET pruned = 1 WHERE key IN ?
      AND NOT EXISTS (SELECT 1 FROM runs AS other WHERE other.family = runs.family AND other.key NOT IN ?)
      RETURNING key`;
    const isMarked = 'run IN (SELECT key FROM runs WHERE key IN ? AND pruned = 1)';
    const rows = await this.database.write<{ key: string }>(
      [
        withFamilyLock([markPruned, runs, runs]),
        ...['records', 'events', 'deliveries', 'chunks', 'ledgers', 'inbox', 'inbox_backfill', 'tenant_queue'].map(
          (table): SqlStatement => [`DELETE FROM ${table} WHERE ${isMarked}`, runs],
        ),
        // Receipts under a business key are `lasting`: they must keep later runs from repeating the effect.
        [`DELETE FROM receipts WHERE ${isMarked} AND lasting = 0`, runs],
        buildPageExpiry(this.database),
      ],
      { noTimeout: true },
    );
    const keys = rows.map(({ key }) => key);
    await this.#releaseArtifacts(keys);
    await this.database.write([['DELETE FROM runs WHERE key IN ?', keys]], { skipFsync: true });
    return keys;
  }

  /** Deletes the uploads that are older than this and that no run holds. Returns their number. */
  removeUnusedUploads(olderThanMs: number, dryRun = false): Promise<number> {
    const isUnused = 'NOT EXISTS (SELECT 1 FROM holds WHERE holds.digest = uploads.key)';
    return this.removeUploads([`uploaded_at < ${this.database.dialect.now} - ? AND ${isUnused}`, olderThanMs], dryRun);
  }

  /** An upload's row goes first, so that no run finds an upload whose content is gone. */
  async removeUploads([condition, ...values]: SqlQuery, dryRun = false): Promise<number> {
    const select = `SELECT key FROM uploads WHERE ${condition}`;
    if (dryRun) return (await this.database.read(select, ...values)).length;
    const rows = await this.database.write(
      [
        [select, ...values],
        [
          `INSERT INTO holds SELECT digest, ? FROM holds WHERE run IN (${select}) ON CONFLICT DO NOTHING`,
          DISCARDED,
          ...values,
        ],
        [`DELETE FROM holds WHERE run IN (${select})`, ...values],
        [`DELETE FROM uploads WHERE ${condition}`, ...values],
      ],
      { exclusive: true, noTimeout: true },
    );
    await this.#releaseArtifacts([DISCARDED]);
    return rows.length;
  }

  /**
   * Deletes the runs' holds, and every artifact that nothing else holds. The holds that a deleted artifact had on its
   * parts pass to one of the runs, so that a later round releases them, even if this pruning is interrupted.
   */
  async #releaseArtifacts(runs: string[]): Promise<void> {
    const selectHeld = `SELECT digest FROM holds WHERE run IN ? LIMIT ${ARTIFACTS_PER_WRITE}`;
    const hasNoHold = 'NOT EXISTS (SELECT 1 FROM holds WHERE holds.digest = artifacts.digest)';
    const isOfDeletedArtifact = 'run IN ? AND NOT EXISTS (SELECT 1 FROM artifacts WHERE artifacts.digest = holds.run)';
    const inheritHolds = `INSERT INTO holds SELECT digest, ? FROM holds WHERE ${isOfDeletedArtifact} ON CONFLICT DO NOTHING`;
    for (;;) {
      await sleep(PAUSE_MS);
      const digests = (await this.database.read<{ digest: string }>(selectHeld, runs)).map(({ digest }) => digest);
      if (digests.length === 0) return;
      await this.database.write(
        [
          ['DELETE FROM holds WHERE digest IN ? AND run IN ?', digests, runs],
          [`DELETE FROM artifacts WHERE digest IN ? AND ${hasNoHold}`, digests],
          [inheritHolds, runs[0] as string, digests],
          [`DELETE FROM holds WHERE ${isOfDeletedArtifact}`, digests],
        ],
        // Exclusive, because a concurrent write may have found the artifact present and not yet committed its hold.
        { exclusive: true, skipFsync: true },
      );
    }
  }
}
