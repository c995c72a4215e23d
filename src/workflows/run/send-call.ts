// One delivery of an operation to a worker.
//
// Model turns, and tools without the `local` option, run as normal activities. Most other calls are tried as a local
// activity, and handed over to a normal one if they are slow. Every delivery carries the same idempotency key.

import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  scheduleActivity,
  scheduleLocalActivity,
  TimeoutFailure,
} from '@temporalio/workflow';
import { isRecord } from '../../json/json.js';
import type { FollowUp, OperationOutcome, OutboxBatch } from '../../protocol/call-envelope.js';
import type { ActivityOutcome } from '../../protocol/follow-ups.js';
import { isUserWork, type OperationCall, type OperationName, type OperationResult } from '../../protocol/operations.js';
import { assertPayloadFits } from '../../protocol/payload-limit.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { WorkflowContext } from './scope.js';
import { toTimelineSummary } from './timers.js';

const UNRECOGNIZED_OUTCOME: OperationOutcome<never> = {
  refused: 'A worker gave an answer that this Evercrew does not know. Run the same version of Evercrew on all workers.',
  unread: true,
};

export interface DeliveryOptions {
  /** The activity type, which names the call's row in the Web UI. Default: the operation's name. */
  name?: string;
  summary?: string;
  /** Whether to try a local activity first. Default: true. */
  local?: boolean;
  taskQueue?: string;
  /** The time limit that the worker enforces. The activity's own timeout is set well beyond it. */
  timeoutMs?: number;
  /** Nothing else in this workflow can run until the call has ended. */
  runsAlone?: boolean;
}

/** What has happened to one call so far. */
export interface CallState {
  /** When a worker first refused the call. */
  blockedSince?: number;
  refusals: number;
  /** The call has gone on to a normal activity, so cancelling that activity may not stop the work. */
  mayBeRunning: boolean;
  /** The follow-ups of the latest delivery. */
  followUps?: FollowUp[];
}

export type Outcome<Name extends OperationName> = ActivityOutcome<OperationResult<Name>>;

/** Delivers the call once: as a local activity if allowed, and as a normal activity if that brings no outcome. */
export async function sendCall<Name extends OperationName>(
  run: WorkflowContext,
  call: OperationCall<Name>,
  options: DeliveryOptions,
  state: CallState,
): Promise<Outcome<Name>> {
  const wasRefused = state.blockedSince !== undefined;
  const { joinsOperations } = run.info;
  const { name = call.operation, local = true, taskQueue, runsAlone = false } = options;
  const tracksSpeed = joinsOperations && local && isUserWork(call);
  const isKnownSlow = tracksSpeed && run.slowCalls.has(name);
  if (local && !isKnownSlow && !wasRefused && run.limiter.tryReserveLocalActivity()) {
    const outcome = await runLocalActivity(run, call, options);
    run.taskBoundaries.countCommand();
    run.limiter.countLocalResult(outcome ?? null);
    if (outcome?.indexing) run.searchAttributes.noteMode(outcome.indexing);
    if (tracksSpeed && outcome && 'running' in outcome) run.slowCalls.add(name);
    if (isActionable(outcome)) return outcome;
  }

  state.mayBeRunning = true;
  // A normal activity's input is kept in history, so only `record` carries an outbox of any size.
  if (call.operation === 'record')
    return run.outbox.deliver((batch) => runNormalActivity(call, options, wasRefused, batch), wasBatchWritten);
  assertPayloadFits(call, `The work of ${call.source}`);
  const schedule = (batch?: OutboxBatch): Promise<Outcome<Name>> => {
    const outcome = runNormalActivity(isKnownSlow ? { ...call, isKnownSlow } : call, options, wasRefused, batch);
    if (!CancellationScope.current().consideredCancelled) run.taskBoundaries.countCommand();
    if (!isKnownSlow) return outcome;
    return outcome.then((ended) => {
      if (ended.wasQuick) run.slowCalls.delete(name);
      return ended;
    });
  };
  // A call that may wait long for a worker would keep its events from the store for as long.
  if (joinsOperations && !taskQueue && !wasRefused && run.outbox.fitsNormalActivity(runsAlone))
    return run.outbox.carry(schedule, wasBatchWritten);
  await run.outbox.waitUntilFlushed();
  return schedule();
}

/**
 * Resolves to undefined if the activity fails. The normal activity that follows meets the same error and is retried.
 */
function runLocalActivity<Name extends OperationName>(
  run: WorkflowContext,
  call: OperationCall<Name>,
  { name = call.operation, summary }: DeliveryOptions,
): Promise<Outcome<Name> | undefined> {
  const asksForIndexing = (run.info.joinsOperations && run.searchAttributes.isEnabled) || undefined;
  // `journal` is the wire name of the outbox batch.
  const schedule = (batch?: OutboxBatch) =>
    scheduleLocalActivity<Outcome<Name>>(name, [{ ...call, journal: batch, asksForIndexing }], {
      summary: summary && toTimelineSummary(summary),
      startToCloseTimeout: '1m',
      retry: { maximumAttempts: 1 },
    }).catch(() => undefined);
  run.taskBoundaries.beforeLocalActivity();
  return CancellationScope.nonCancellable(() => run.outbox.deliver(schedule, wasBatchWritten));
}

function runNormalActivity<Name extends OperationName>(
  call: OperationCall<Name>,
  { name = call.operation, summary, taskQueue, timeoutMs }: DeliveryOptions,
  wasRefused: boolean,
  batch?: OutboxBatch,
): Promise<Outcome<Name>> {
  const savingMs = call.followUps?.find((followUp) => followUp.kind === 'save')?.request.timeoutMs ?? 0;
  return scheduleActivity<Outcome<Name>>(name, [{ ...call, journal: batch }], {
    summary: summary && toTimelineSummary(summary),
    taskQueue,
    startToCloseTimeout: (timeoutMs ?? DEFAULT_TIMEOUT_MS) + savingMs + DEFAULT_TIMEOUT_MS,
    // Another task queue may have no workers at all, and waiting for one must not keep the run from continuing as new.
    scheduleToStartTimeout: taskQueue === undefined ? undefined : '30s',
    // A peer usually notices a dead worker long before this (see `worker/liveness/`). Replay does not compare it.
    heartbeatTimeout: call.run.heartbeatTimeoutMs ?? '45s',
    // Only a crash, a shutdown or a store outage fails an activity. These retries are therefore unlimited, and do not
    // count as attempts of the step.
    retry: { initialInterval: '100ms', maximumInterval: '5s' },
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    // Eager dispatch would hand the call straight back to the worker that refused it.
    allowEagerDispatch: !wasRefused,
  }).then(
    (outcome) => (isActionable(outcome) ? outcome : UNRECOGNIZED_OUTCOME),
    (error: unknown) => handleActivityError(error, taskQueue),
  );
}

/** Turns a timeout on another task queue into a refusal, and throws every other error. */
function handleActivityError(error: unknown, taskQueue: string | undefined): OperationOutcome<never> {
  // Temporal does not retry an activity that is being cancelled, so a worker that dies just then shows as a timeout.
  if (CancellationScope.current().consideredCancelled) throw new CancelledFailure('The call was cancelled.');
  if (!(error instanceof ActivityFailure && error.cause instanceof TimeoutFailure && taskQueue)) throw error;
  return { refused: `No worker on task queue "${taskQueue}" has taken the call. The run goes on when one does.` };
}

/** Whether `callOperation` can act on this outcome. It cannot act on `running`, or on a tag from a newer version. */
function isActionable<Result>(
  outcome: OperationOutcome<Result> | undefined,
): outcome is Exclude<OperationOutcome<Result>, { running: true }> {
  return isRecord(outcome) && ['result', 'failure', 'refused', 'ask', 'pauseMs', 'calls'].some((tag) => tag in outcome);
}

/** Whether the worker wrote the outbox batch that the call carried. */
function wasBatchWritten<Result>(outcome: OperationOutcome<Result> | undefined): boolean {
  return isActionable(outcome) ? !('refused' in outcome && outcome.unread) : outcome?.running === true;
}
