// Runs work whose receipt this worker has claimed: it confirms the lease, runs the work, and records how it ended.
//
// If the worker dies at any point, nothing is recorded, and the lease lapses once a peer has marked the worker as dead.
// The next delivery of the activity waits for that, and then finds a `lost` receipt. An error that leaves a `once` effect
// in doubt is treated in the same way: the claim is released without a result.

import { setTimeout as sleep } from 'node:timers/promises';
import { runToEnd } from '../../define/run-generator.js';
import type { Failure } from '../../protocol/failure.js';
import type { SqlStatement } from '../../store/database/database.js';
import { retryWhileUnavailable } from '../../store/database/store-outage.js';
import { type DeferredWrite, notifyCommitted } from '../../store/database/unit-of-work.js';
import type { Claim, ReceiptResult } from '../../store/receipt-types.js';
import type { OperationContext } from '../operation-context.js';
import { classifyOutcome, type OutcomeClass } from '../outcomes/classify-outcome.js';
import { saveErrorDetails } from '../outcomes/error-details.js';
import { watchTraffic } from '../outcomes/network-hooks.js';
import { Traffic } from '../outcomes/traffic.js';
import { isInterruption, toFailure } from '../user-code/to-failure.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { admitRestart } from './crash-loop.js';
import { Lease } from './lease.js';

/** How long a cancelled effect gets to finish, so that its receipt can say what really happened. */
const CANCEL_GRACE_MS = 5000;
/** Repeatable work that takes less than this is cheaper to redo after a power cut than to fsync every time. */
const SKIP_FSYNC_BELOW_MS = 50;

export interface WorkOptions<Value> {
  /** Names the work in messages. */
  what: string;
  timeoutMs: number;
  /** If false, an error is thrown to the caller and the claim is released, so the same attempt can run again. */
  recordFailures?: boolean;
  /**
   * The work runs other operations, which stop by themselves on an abort and count their own crashes. The claim is held
   * until they have stopped, since that is what a cancel waits for.
   */
  runsOperations?: boolean;
  /** Statements to commit with a result. They are committed even if another worker's result was recorded first. */
  commitWith?: (value: Value) => SqlStatement[] | Promise<SqlStatement[]>;
}

export interface GrantedClaim {
  claim: Claim;
  /** How often work has been started under this key, from 1. */
  startNumber: number;
  /** No later than the start time on the receipt. */
  startedAt: number;
}

/** What the work under a receipt is given. */
export interface ClaimedWork extends Omit<GrantedClaim, 'claim'> {
  /**
   * The work must use this context and not its caller's. Through this one, artifacts are committed with the receipt,
   * and the work waits out an outage of the store instead of losing what it has done.
   */
  context: OperationContext;
  /** Aborts on a timeout, a cancel or a lost lease. For repeatable work it also aborts on a shutdown. */
  signal: AbortSignal;
  /** Throws if the lease was lost. Work that prepares at length calls it just before its request goes out. */
  confirmLease(): Promise<void>;
  /** Runs a tool's or a step's function. An effect's network traffic is watched, to classify an error that it throws. */
  runUserFunction(userFunction: () => unknown): Promise<unknown>;
}

export class ClaimRunner<Value> {
  readonly #claim: Claim;
  readonly #lease: Lease;
  /** A shutdown aborts only repeatable work. Aborting a `once` call would make its outcome unknown. */
  readonly #stopSignal: AbortSignal;
  /** The work's artifacts and deferred events, which are committed with its receipt. */
  readonly #pendingWrites: DeferredWrite[] = [];
  #started?: { signal: AbortSignal; result: Promise<Value> };
  /** The class of the error that the user's function threw. It is kept here because callers may wrap that error. */
  #userErrorClass?: OutcomeClass;
  #endRestart?: () => Promise<void>;

  /** `followsPossibleEffect` is true if an earlier start under the same key may have had its effect. */
  constructor(
    private readonly context: OperationContext,
    private readonly options: WorkOptions<Value>,
    private readonly granted: GrantedClaim,
    private readonly followsPossibleEffect: boolean,
  ) {
    this.#claim = granted.claim;
    this.#stopSignal = this.#claim.repeatable ? context.signals.interrupted : context.signals.cancelled;
    this.#lease = new Lease(context.worker.store.receipts, this.#claim, granted.startedAt, this.#stopSignal);
  }

  /** Returns the work's result if that is what the receipt now holds. Otherwise the caller reads the receipt again. */
  async run(work: (claimed: ClaimedWork) => Promise<Value>): Promise<{ value: Value } | undefined> {
    let value: Value;
    try {
      await this.#checkForCrashLoop();
      await this.#lease.confirm();
      const signal = AbortSignal.any([this.#stopSignal, this.#lease.lost]);
      value = await withTimeout(signal, this.options, (workSignal) => this.#startWork(work, workSignal));
    } catch (error) {
      await this.#handleError(error);
      return undefined;
    }
    try {
      return (await this.#recordResult(value, { late: this.#lease.hasLapsed })) ? { value } : undefined;
    } finally {
      await this.#endRestart?.();
    }
  }

  /** A `once` effect never restarts by itself, and nested work is counted with the work around it. */
  async #checkForCrashLoop(): Promise<void> {
    if (this.options.runsOperations) return;
    if (this.granted.startNumber === 1 || !this.#claim.repeatable || this.context.isWithinClaim) return;
    this.#endRestart = await admitRestart(
      this.context,
      { key: this.#claim.key, what: this.options.what },
      this.#stopSignal,
    );
  }

  #startWork(work: (claimed: ClaimedWork) => Promise<Value>, signal: AbortSignal): Promise<Value> {
    const result = this.context.runWithinClaim({ pendingWrites: this.#pendingWrites, signal }, (context) =>
      work({
        context,
        signal,
        startNumber: this.granted.startNumber,
        startedAt: this.granted.startedAt,
        confirmLease: () => this.#lease.confirm(),
        runUserFunction: (userFunction) => this.#runUserFunction(userFunction, signal),
      }),
    );
    this.#started = { signal, result };
    return result;
  }

  async #runUserFunction(userFunction: () => unknown, signal: AbortSignal): Promise<unknown> {
    const run = async (): Promise<unknown> => runToEnd(await userFunction(), signal);
    if (!this.#claim.effect) return run();
    const traffic = new Traffic();
    try {
      return await watchTraffic(traffic, run);
    } catch (error) {
      this.#userErrorClass = classifyOutcome(error, traffic.close());
      throw error;
    } finally {
      traffic.close();
    }
  }

  /**
   * Records a definite failure on the receipt, or else releases the claim. It returns if the caller can learn the rest
   * from the receipt: a recorded failure, an unknown outcome or another worker's claim. Otherwise it throws.
   */
  async #handleError(error: unknown): Promise<void> {
    if (this.options.runsOperations) await this.#started?.result.catch(() => {});
    // Aborted work may still be running, whatever was thrown.
    const outcome: OutcomeClass = this.#started?.signal.aborted
      ? { kind: 'unknown' }
      : (this.#userErrorClass ?? classifyOutcome(error));
    const isUnknownOutcome = !this.#claim.repeatable && this.#started !== undefined && outcome.kind === 'unknown';
    const failure = toFailure(error);
    if (isUnknownOutcome || outcome.kind === 'failedAfterWrite')
      await saveErrorDetails(this.context, this.#claim.key, this.granted.startNumber, failure, outcome);
    await this.#endRestart?.();

    if (this.#lease.lost.aborted) return this.#lease.release();
    const isDefiniteFailure = !isUnknownOutcome && !this.#stopSignal.aborted && !isInterruption(error);
    if (isDefiniteFailure && this.options.recordFailures !== false) {
      await this.#commit({ state: 'failed', failure: this.#markIfInDoubt(failure, outcome) });
      return;
    }
    await this.#watchForLateResult();
    await this.#lease.release();
    this.#stopSignal.throwIfAborted();
    if (!isUnknownOutcome) throw error;
  }

  #markIfInDoubt(failure: Failure, { kind }: OutcomeClass): Failure {
    const { repeatable } = this.#claim;
    // A `once` effect is started again only after someone has said that the earlier start had no effect.
    if (kind === 'failed') return { ...failure, inDoubt: repeatable && this.followsPossibleEffect };
    return { ...failure, inDoubt: true, nonRetryable: failure.nonRetryable || !repeatable || undefined };
  }

  /** An effect that timed out or was aborted may still succeed, and its receipt must then say so. */
  async #watchForLateResult(): Promise<void> {
    const recording =
      this.#claim.effect &&
      this.#started?.result.then((value) => this.#recordResult(value, { late: true })).catch(() => {});
    if (this.context.signals.cancelled.aborted)
      await Promise.race([recording, sleep(CANCEL_GRACE_MS, undefined, { ref: false })]);
  }

  /** Returns false if the receipt holds another result. */
  async #recordResult(value: Value, { late }: { late: boolean }): Promise<boolean> {
    const { effect } = this.#claim;
    const isRecorded = await this.#commit({ state: 'done', value }, await this.options.commitWith?.(value));
    if (effect && (late || !isRecorded))
      await this.context.emitEvent('tool.late', { tool: effect.tool }, this.granted.startNumber);
    return isRecorded;
  }

  /** Retries through an outage of the store. On a shutdown it gives up only if the work can be repeated. */
  async #commit(result: ReceiptResult<Value>, statements: SqlStatement[] = []): Promise<boolean> {
    const { receipts } = this.context.store;
    const claim = this.#claim;
    const pending = [...this.#pendingWrites];
    const otherWrites = [...pending.flatMap((write) => write.statements), ...statements];
    const needsFsync = statements.length > 0 || pending.some((write) => write.needsFsync);
    const wasQuick = Date.now() - this.granted.startedAt < SKIP_FSYNC_BELOW_MS;
    // No fsync is needed: the store's log is ordered, so the next synced commit makes this one durable too.
    const skipFsync = claim.repeatable && !claim.effect && !needsFsync && wasQuick;
    const isRecorded = await retryWhileUnavailable(
      // The store may have committed an earlier try whose reply was lost. Repeating it would charge a model call twice.
      async (isRetry) =>
        (isRetry && (await receipts.hasFinished(claim, result))) ||
        receipts.finish(claim, result, otherWrites, { skipFsync }),
      claim.repeatable ? this.context.signals.interrupted : undefined,
    );
    await notifyCommitted(pending);
    return isRecorded;
  }
}
