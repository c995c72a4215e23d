// The worker's side of every operation. A worker registers one activity function, `dispatch`, which serves all
// activity types.
//
// A workflow first tries most operations as a local activity. If the work takes longer than a moment, the local
// activity returns `running` while the work goes on in this process, and the workflow schedules a normal activity with
// the same key. On this worker that activity joins the in-flight operation. On another, it waits for the receipt.

import { Context as ActivityContext, type Info as ActivityInfo } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure } from '@temporalio/common';
import { isStoreRejection } from '../errors.js';
import { raceWithAbort } from '../io/abort.js';
import { getOwn } from '../json/json.js';
import type { OperationOutcome } from '../protocol/call-envelope.js';
import type { ActivityOutcome } from '../protocol/follow-ups.js';
import type { OperationCall, OperationResult } from '../protocol/operations.js';
import { READER_WORKFLOW_TYPE } from '../protocol/run-types.js';
import type { SearchAttributeMode } from '../protocol/search-attributes.js';
import type { RemoteRead } from '../protocol/store-reads.js';
import { hashKey } from '../security/hash.js';
import { StoreUnavailable } from '../store/database/database.js';
import { observeRefusal, observeStoreOutage } from '../telemetry/observe-calls.js';
import { CancellationWatcher, type DetachedOperation, type IsWorkflowOpen } from './cancellation.js';
import { runWithFollowUps } from './follow-ups.js';
import { EventDelivery } from './listeners/event-delivery.js';
import { OperationContext, type WorkerEnvironment } from './operation-context.js';
import { OPERATIONS } from './operation-table.js';
import { getProgramPool } from './python/program-pool.js';
import { serveRemoteRead } from './remote-read.js';
import { deferOutboxBatch, runOperation } from './run-operation.js';
import { SlowCalls } from './slow-calls.js';
import { closeMcpServers } from './tools/mcp-tools.js';
import { toFailure } from './user-code/to-failure.js';
import { untilCrash } from './worker-overrides.js';

/** A local activity blocks its workflow's signals and other branches, so slower work moves to a normal activity. */
const LOCAL_ACTIVITY_LIMIT_MS = 200;

/** An operation that is running in this process. It can outlive the activity that started it. */
interface InFlightOperation extends DetachedOperation {
  context: OperationContext;
  outcome: Promise<OperationOutcome<unknown>>;
  /** Aborts the operation's `interrupted` signal, which stops only work that can be repeated. */
  interrupt: AbortController;
}

export class ActivityDispatcher {
  readonly #inFlight = new Map<string, InFlightOperation>();
  readonly #slowCalls = new SlowCalls();
  readonly #eventDelivery: EventDelivery;
  readonly #cancellations: CancellationWatcher;

  constructor(
    private readonly worker: WorkerEnvironment,
    private readonly getSearchAttributeMode: () => Promise<SearchAttributeMode>,
    isWorkflowOpen: IsWorkflowOpen,
  ) {
    this.#cancellations = new CancellationWatcher(worker.store, isWorkflowOpen);
    this.#eventDelivery = new EventDelivery(worker);
    worker.overrides?.onListenersStarted?.(() => this.#eventDelivery.waitUntilIdle());
    worker.overrides?.crashed?.addEventListener('abort', () => {
      for (const operation of this.#inFlight.values()) operation.cancel();
    });
  }

  /** The activity function. It throws only when Temporal should retry, as during an outage of the store. */
  readonly dispatch = async (argument: OperationCall | RemoteRead): Promise<unknown> => {
    const activity = ActivityContext.current();
    try {
      return await untilCrash<unknown>(
        this.worker,
        activity.info.activityType === READER_WORKFLOW_TYPE
          ? serveRemoteRead(this.worker, argument as RemoteRead, activity)
          : this.#serveOperation(argument as OperationCall, activity),
      );
    } catch (error) {
      // The store would reject the same outbox batch on every retry. A failure drops the batch, so the run can end.
      if (isStoreRejection(error)) return { failure: { ...toFailure(error), nonRetryable: true } };
      if (error instanceof StoreUnavailable) observeStoreOutage(argument as Partial<OperationCall>, error);
      throw error;
    }
  };

  /** Delivers events to listeners while the Temporal worker runs, and then waits for detached operations to end. */
  async runAlongside(workerRun: Promise<void>): Promise<void> {
    const delivering = this.#eventDelivery.run();
    const python = getProgramPool(this.worker);
    try {
      await workerRun;
    } finally {
      await Promise.allSettled([...this.#inFlight.values()].map(({ outcome }) => untilCrash(this.worker, outcome)));
      python?.stop();
      await closeMcpServers(this.worker);
      this.#eventDelivery.stop();
      await Promise.allSettled([untilCrash(this.worker, delivering)]);
    }
  }

  /** Aborts all repeatable work at the end of the drain time, including detached work that Temporal cannot reach. */
  interruptOperations(): void {
    for (const { interrupt } of this.#inFlight.values()) interrupt.abort(createShutdownFailure());
  }

  async #serveOperation(call: OperationCall, activity: ActivityContext): Promise<ActivityOutcome> {
    const incompatibility = this.#findIncompatibility(call);
    if (incompatibility !== undefined) return refuseCall(call, incompatibility, activity.info);

    const startedAt = performance.now();
    const served = await runWithFollowUps(this.worker, call, activity, (next) => this.#runInActivity(next, activity));
    const outcome = this.#slowCalls.observe(call, activity.info, served, performance.now() - startedAt);
    if (call.operation !== 'load' || !('result' in outcome))
      return call.asksForIndexing ? { ...outcome, indexing: await this.getSearchAttributeMode() } : outcome;
    const [indexing, slowCalls] = [await this.getSearchAttributeMode(), this.#slowCalls.list(activity.info)];
    return { result: { ...(outcome.result as OperationResult<'load'>), indexing, slowCalls } };
  }

  async #runInActivity(call: OperationCall, activity: ActivityContext): Promise<OperationOutcome<unknown>> {
    const operation = await this.#startOrJoin(call, activity.info);
    const outcome = await (activity.info.isLocal
      ? this.#awaitLocally(operation)
      : this.#awaitAndForwardCancellation(operation, activity));

    if ('refused' in outcome) observeRefusal(call);
    return outcome;
  }

  #findIncompatibility({ version, operation, run }: OperationCall): string | undefined {
    if (version !== 1 || !getOwn(OPERATIONS, operation))
      return 'This worker runs an older Evercrew than the run needs. Upgrade it.';
    // Another store has none of the run's receipts, so this worker would repeat its effects.
    const { id } = this.worker.store;
    if (run.store === '' || run.store === id) return undefined;
    return `The run's receipts are in store ${run.store}, and this worker has store ${id}. Start a worker with the run's EVERCREW_STORE.`;
  }

  async #startOrJoin(call: OperationCall, info: ActivityInfo): Promise<InFlightOperation> {
    const { workflowExecution } = info;
    const id = hashKey(call.run.key, call.key, call.epoch, call.attempt, call.operation, JSON.stringify(call.request));
    const [cancel, interrupt] = [new AbortController(), new AbortController()];
    const signals = { cancelled: cancel.signal, interrupted: interrupt.signal };
    const context = new OperationContext(this.worker, call, signals, () => this.#eventDelivery.wake());
    await this.worker.registerActivity?.(info, context);
    if (call.journal?.records.length) await this.#flushEarlierRecords(call);
    await deferOutboxBatch(context, call.journal);

    const running = this.#inFlight.get(id);
    if (running && !running.interrupt.signal.aborted) {
      await context.unitOfWork.flush();
      return running;
    }

    const operation: InFlightOperation = {
      call,
      context,
      outcome: runOperation(OPERATIONS, context),
      interrupt,
      workflowId: workflowExecution?.workflowId ?? call.run.id,
      execution: workflowExecution?.runId ?? '',
      startedAt: Date.now(),
      cancel() {
        const reason = new CancelledFailure('The call was cancelled.');
        cancel.abort(reason);
        interrupt.abort(reason);
      },
    };
    this.#inFlight.set(id, operation);
    operation.outcome.catch(() => {}).finally(() => this.#inFlight.get(id) === operation && this.#inFlight.delete(id));
    return operation;
  }

  /** A parallel operation may still defer an older version of a checkpoint, which must not overwrite the newer one. */
  async #flushEarlierRecords({ run }: OperationCall): Promise<void> {
    for (const { call, context } of this.#inFlight.values())
      if (call.run.key === run.key && call.journal?.records.length) await context.unitOfWork.flush();
  }

  /** Answers `running` if the operation is too slow for a local activity. The operation is then detached. */
  async #awaitLocally(operation: InFlightOperation): Promise<OperationOutcome<unknown>> {
    let timer: NodeJS.Timeout | undefined;
    const timeLimit = new Promise<OperationOutcome<never>>((resolve) => {
      timer = setTimeout(() => resolve({ running: true }), LOCAL_ACTIVITY_LIMIT_MS);
    });
    const outcome = await Promise.race([operation.outcome, timeLimit]).finally(() => clearTimeout(timer));
    if (!('running' in outcome)) return outcome;
    this.#cancellations.watch(operation);
    // The workflow takes this answer to mean that its outbox batch has been written.
    await operation.context.unitOfWork.flush();
    return outcome;
  }

  /** Forwards a cancel or a shutdown to the operation. If the activity merely timed out, the work goes on. */
  async #awaitAndForwardCancellation(
    operation: InFlightOperation,
    activity: ActivityContext,
  ): Promise<OperationOutcome<unknown>> {
    this.#cancellations.unwatch(operation);
    try {
      return await raceWithAbort(operation.outcome, activity.cancellationSignal);
    } catch (error) {
      if (error !== activity.cancellationSignal.reason) throw error;
    }
    const { cancelRequested, workerShutdown } = activity.cancellationDetails ?? {};
    if (cancelRequested) operation.cancel();
    else if (workerShutdown) operation.interrupt.abort(createShutdownFailure());
    // An activity's cancellation signal fires only once, and a `once` call keeps running through a shutdown.
    if (!cancelRequested) this.#cancellations.watch(operation);
    return operation.outcome;
  }
}

function refuseCall(call: OperationCall, reason: string, { isLocal }: ActivityInfo): OperationOutcome<never> {
  observeRefusal(call);
  // A workflow cannot continue as new until its outbox is written. Temporal's retries wait without growing history.
  if (call.operation === 'record' && !isLocal) throw ApplicationFailure.retryable(reason, 'refused');
  return { refused: reason, unread: true };
}

function createShutdownFailure(): ApplicationFailure {
  return ApplicationFailure.retryable('The worker shut down, and another will make the call.', 'shutdown');
}
