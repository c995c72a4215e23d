// The receipts table, with one row for each idempotency key. Every change is a compare-and-set, so workers can race
// safely. `activities/receipts/` decides what to do with a receipt. The column `try` holds the digest of an attempt id,
// and `lasting` marks a receipt under a business key, which outlives its run.
//
// The `state` column is `running`, `done`, `undone` or `failed`. A `running` row is read as `held` while its lease is
// live, and as `lost` afterwards. Users see those two as `running` and `unknown`. In the SQL, flags are 0 or 1, so
// `a + b = 2` means that both are set.

import { EvercrewError, isStoreRejection, STORE_REJECTED } from '../errors.js';
import type { Clock } from '../io/clock.js';
import { isRecord } from '../json/json.js';
import type { Receipt } from '../protocol/receipt.js';
import { hashKey } from '../security/hash.js';
import { buildHold } from './artifacts.js';
import type { Database, SqlStatement } from './database/database.js';
import {
  type Claim,
  type EffectReceipt,
  type EffectRecord,
  type ReceiptResult,
  type ReceiptState,
  toPublicReceipt,
} from './receipt-types.js';
import type { StoreCipher } from './store-cipher.js';
import { LEASE_MARGIN_MS } from './worker-registry.js';

/** The lease of a claim that no worker renews. A worker's is the same, unless it has another `livenessTimeout`. */
const DEFAULT_LEASE_MS = 3000;

/** The worker on whose behalf claims are made. Its liveness thread renews their leases. */
export interface LeaseHolder {
  readonly workerId: string;
  readonly leaseMs: number;
  /** Renews the lease until the returned function is called. */
  keepRenewed(rowKey: string, owner: string): () => void;
  /** Whether renewals have paused for longer than a lease since this time, in epoch milliseconds. */
  hasPausedSince(time: number): boolean;
}

interface ReceiptRow {
  state: 'running' | 'done' | 'undone' | 'failed';
  repeatable: number;
  lapsed: number;
  starts: number;
  started_at: number;
  try: string;
  effect: string | null;
  body: string | null;
  settled_by: Receipt['settledBy'] | null;
}

const hasBusinessKey = ({ effect }: Claim): boolean => effect?.resource !== undefined;

export const toReceiptRowKey = (cipher: StoreCipher, key: string): string => cipher.toRowKey(hashKey(key));

export class Receipts {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
    private readonly clock: Clock,
    readonly holder?: LeaseHolder,
  ) {}

  get leaseMs(): number {
    return this.holder?.leaseMs ?? DEFAULT_LEASE_MS;
  }

  /**
   * Returns the number of this start, or nothing if the claim is refused. A claim on an existing receipt is granted
   * in three cases, which are the three lines of the WHERE clause:
   * - The same owner asks again because the first reply was lost. That is a new start only if its lease has lapsed.
   * - Another attempt failed. If a person gave up on that attempt, `takeOverStart` is needed.
   * - The lease has lapsed, and either both claims are repeatable or `takeOverStart` names the lost start.
   */
  async claim(claim: Claim): Promise<number | undefined> {
    const effect = claim.effect ? await this.cipher.encrypt(claim.effect) : null;
    const isSameOwner = `receipts.state = 'running' AND receipts.owner = excluded.owner
      AND receipts.started_at <= excluded.started_at`;
    const statement: SqlStatement = [
      `INSERT INTO receipts
         (key, run, state, repeatable, lasting, owner, worker, lease_until, starts, started_at, try, effect)
       VALUES (?, ?, 'running', ?, ?, ?, ?, ${this.#leaseEndSql()}, 1, ?, ?, ?)
       ON CONFLICT (key) DO UPDATE SET
         state = 'running', run = excluded.run, repeatable = excluded.repeatable, owner = excluded.owner,
         worker = excluded.worker, lease_until = excluded.lease_until, started_at = excluded.started_at,
         starts = receipts.starts
           + CASE WHEN ${isSameOwner} AND receipts.lease_until >= ${this.database.dialect.realNow} THEN 0 ELSE 1 END,
         try = excluded.try, effect = excluded.effect, body = NULL, settled_by = NULL
       WHERE (${isSameOwner})
          OR (receipts.state = 'failed' AND receipts.try <> excluded.try
              AND (receipts.settled_by IS NULL OR receipts.starts = ?))
          OR (receipts.state = 'running' AND ${this.#hasLapsedSql()}
              AND (receipts.repeatable + excluded.repeatable = 2 OR receipts.starts = ?))
       RETURNING starts`,
      this.#toRowKey(claim.key),
      claim.run,
      Number(claim.repeatable),
      Number(hasBusinessKey(claim)),
      claim.owner,
      this.holder?.workerId ?? null,
      // This is the worker's clock, because the deadline that a tool passes to its service is counted from it.
      this.clock.now(),
      hashKey(claim.attemptId),
      effect,
      claim.takeOverStart ?? 0,
      claim.takeOverStart ?? 0,
    ];
    // A `once` claim must survive a power cut. Without it the next delivery would not know that the call had started.
    const [granted] = await this.database.write<{ starts: number }>([statement], { skipFsync: claim.repeatable });
    return granted?.starts;
  }

  find<Value>(key: string): Promise<ReceiptState<Value> | undefined> {
    return this.findByIdempotencyKey(hashKey(key));
  }

  async findByIdempotencyKey<Value>(idempotencyKey: string): Promise<ReceiptState<Value> | undefined> {
    const sql = `SELECT ${this.#columnsSql()} FROM receipts WHERE key = ?`;
    const [row] = await this.database.read<ReceiptRow>(sql, this.cipher.toRowKey(idempotencyKey));
    return row && this.#toReceiptState(row);
  }

  /** Whether a live worker still holds a claim whose owner begins with `call`, which is a hexadecimal digest. */
  async isHeldBy(run: string, call: string): Promise<boolean> {
    const sql = `SELECT 1 FROM receipts WHERE run = ? AND state = 'running' AND lease_until >= ${this.database.dialect.realNow}
      AND owner LIKE ? LIMIT 1`;
    return (await this.database.read(sql, run, `${call}:%`)).length > 0;
  }

  /** Returns false if the claim is no longer this owner's. */
  renew(key: string, owner: string): Promise<boolean> {
    return this.#setLease(key, owner, this.#leaseEndSql());
  }

  /** Has the holder renew the claim's lease, from the moment that it is granted until the returned function is called. */
  keepRenewed({ key, owner }: Claim): () => void {
    return this.holder?.keepRenewed(this.#toRowKey(key), owner) ?? (() => {});
  }

  /** Ends the lease without a result, which leaves the receipt `lost`. */
  async release(key: string, owner: string): Promise<void> {
    await this.#setLease(key, owner, '0');
  }

  /**
   * Records how the work ended, in one transaction with `otherWrites`. For repeatable work the first success wins,
   * whoever holds the claim by now. An owner's late success overrides a person who gave up on the call.
   * Returns false if the receipt holds another result.
   */
  async finish<Value>(
    claim: Claim,
    result: ReceiptResult<Value>,
    otherWrites: SqlStatement[] = [],
    { skipFsync = false } = {},
  ): Promise<boolean> {
    // The store's rejection may have come after the effect, so the receipt is left to become lost and not failed.
    if (claim.effect && result.state === 'failed' && result.failure.code === STORE_REJECTED)
      throw new EvercrewError(STORE_REJECTED, result.failure.message);
    const statement: SqlStatement = [
      `UPDATE receipts SET state = ?, body = ?, owner = ?, settled_by = NULL, finished_at = ${this.database.dialect.now}
       WHERE key = ? AND state IN ('running', 'failed') AND ((owner = ? AND (state = 'running' OR ? = 1)) OR repeatable + ? = 2)
       RETURNING key`,
      result.state,
      await this.#encryptResult(result),
      claim.owner,
      this.#toRowKey(claim.key),
      claim.owner,
      Number(result.state === 'done'),
      Number(claim.repeatable && result.state === 'done'),
    ];
    try {
      const statements = [statement, ...otherWrites, ...this.#buildPermanentHold(claim, result)];
      return (await this.database.write(statements, { skipFsync })).length > 0;
    } catch (cause) {
      if (!isStoreRejection(cause) || !claim.effect || result.state !== 'done') throw cause;
      // The claim stays and lapses, so a fork finds an unknown outcome and does not simply make the call again.
      const message = `${claim.effect.tool} took effect, but its result could not be recorded. ${cause.message}`;
      throw new EvercrewError(STORE_REJECTED, message, { cause });
    }
  }

  /** Whether a `finish` whose reply was lost was committed all the same. */
  async hasFinished({ key, owner }: Claim, { state }: ReceiptResult<unknown>): Promise<boolean> {
    const sql = 'SELECT 1 FROM receipts WHERE key = ? AND owner = ? AND state = ? AND settled_by IS NULL';
    return (await this.database.read(sql, this.#toRowKey(key), owner, state)).length > 0;
  }

  /** Records the answer of `reconcile` or a person about a lost start, unless the receipt has changed since. */
  async resolveLostStart<Value>(
    claim: Claim,
    starts: number,
    result: ReceiptResult<Value>,
    by: 'reconcile' | 'person',
  ): Promise<void> {
    await this.database.write([
      [
        `UPDATE receipts SET state = ?, body = ?, settled_by = ?, try = ?, finished_at = ${this.database.dialect.now}
         WHERE key = ? AND starts = ? AND (state = 'running' OR (state = 'failed' AND settled_by IS NOT NULL))`,
        result.state,
        await this.#encryptResult(result),
        by,
        hashKey(claim.attemptId),
        this.#toRowKey(claim.key),
        starts,
      ],
      ...this.#buildPermanentHold(claim, result),
    ]);
  }

  /** Turns a failure that may have had its effect into a lost receipt, unless it has changed since it was read. */
  async markLost(key: string, starts: number): Promise<void> {
    const sql = `UPDATE receipts SET state = 'running', repeatable = 0, lease_until = 0, body = NULL
      WHERE key = ? AND starts = ? AND state = 'failed' AND settled_by IS NULL`;
    await this.database.write([[sql, this.#toRowKey(key), starts]]);
  }

  buildMarkUndone(idempotencyKey: string): SqlStatement {
    return [
      "UPDATE receipts SET state = 'undone' WHERE key = ? AND state = 'done'",
      this.cipher.toRowKey(idempotencyKey),
    ];
  }

  /** Lists a run's effects as users see them, oldest first. */
  async listEffects(run: string): Promise<Receipt[]> {
    return (await this.#readEffects(run, 'started_at')).map(toPublicReceipt);
  }

  /** Lists a run's effects in the order in which they ended, by the database's clock and not by the workers' clocks. */
  listEffectsByEnd(run: string): Promise<EffectReceipt[]> {
    return this.#readEffects(run, 'COALESCE(finished_at, started_at), started_at, key');
  }

  async #readEffects(run: string, order: string): Promise<EffectReceipt[]> {
    // `#hasLapsedSql` treats a new connection like the end of an outage, so a client would see lost calls as running.
    // Nothing is claimed on the strength of this list, so it uses the plain expiry of the lease.
    const columns = this.#columnsSql(`lease_until < ${this.database.dialect.realNow}`);
    const sql = `SELECT ${columns} FROM receipts WHERE run = ? AND effect IS NOT NULL ORDER BY ${order}`;
    const receipts: EffectReceipt[] = [];
    for (const row of await this.database.read<ReceiptRow>(sql, run))
      receipts.push((await this.#toReceiptState(row)) as EffectReceipt);
    return receipts;
  }

  /** Any later run may be given the result under a business key, so its artifact must outlive this run. */
  #buildPermanentHold(claim: Claim, result: ReceiptResult<unknown>): SqlStatement[] {
    const digest = hasBusinessKey(claim) && result.state === 'done' && isRecord(result.value) && result.value.artifact;
    return typeof digest === 'string' ? [buildHold(this.cipher, digest)] : [];
  }

  #leaseEndSql(): string {
    return `${this.database.dialect.realNow} + ${this.leaseMs}`;
  }

  /**
   * A lease has lapsed in three cases, which are the three terms:
   * - It was released.
   * - It has run out. That does not count while its worker is silent but not marked as dead, because the store may be
   *   taking no writes. Nor does it count until this process has had the store for a lease's time after an outage.
   * - The work is repeatable, its worker is marked as dead, and the lease is as old as that worker's timeout.
   */
  #hasLapsedSql(): string {
    const { realNow: now } = this.database.dialect;
    const findWorker = 'SELECT 1 FROM workers WHERE workers.id = receipts.worker';
    // The latest renewal may have been put together before the claim was made, so the one before it is what counts.
    return `(receipts.lease_until = 0
      OR (receipts.lease_until < ${this.database.getReachableMs() > DEFAULT_LEASE_MS ? now : 1} AND NOT EXISTS (
        ${findWorker} AND workers.state <> 'dead' AND workers.renewed_before <= receipts.lease_until))
      OR (receipts.repeatable = 1 AND receipts.lease_until - ${LEASE_MARGIN_MS} < ${now} AND EXISTS (
        ${findWorker} AND workers.state = 'dead')))`;
  }

  #columnsSql(lapsed = this.#hasLapsedSql()): string {
    return `state, repeatable, starts, started_at, try, effect, body, settled_by, CAST(${lapsed} AS INTEGER) AS lapsed`;
  }

  #toRowKey(key: string): string {
    return toReceiptRowKey(this.cipher, key);
  }

  async #setLease(key: string, owner: string, until: string): Promise<boolean> {
    const sql = `UPDATE receipts SET lease_until = ${until} WHERE key = ? AND owner = ? AND state = 'running' RETURNING key`;
    return (await this.database.write([[sql, this.#toRowKey(key), owner]], { skipFsync: true })).length > 0;
  }

  #encryptResult<Value>(result: ReceiptResult<Value>): Promise<string> {
    return this.cipher.encrypt(result.state === 'done' ? result.value : result.failure);
  }

  async #toReceiptState<Value>(row: ReceiptRow): Promise<ReceiptState<Value>> {
    const effect = row.effect === null ? undefined : await this.cipher.decrypt<EffectRecord>(row.effect);
    const common = {
      starts: row.starts,
      startedAt: row.started_at,
      repeatable: row.repeatable === 1,
      givenUp: row.state === 'failed' && row.settled_by !== null,
      settledBy: row.settled_by ?? undefined,
      attemptId: row.try,
      effect,
    };
    if (row.state === 'done' || row.state === 'undone') {
      const undone = row.state === 'undone' || undefined;
      return { state: 'done', value: await this.cipher.decrypt(row.body ?? 'null'), undone, ...common };
    }
    if (row.state === 'failed')
      return { state: 'failed', failure: await this.cipher.decrypt(row.body ?? '{}'), ...common };
    return { state: row.lapsed ? 'lost' : 'held', ...common };
  }
}
