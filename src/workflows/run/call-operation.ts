// How workflow code has a worker do anything: a model turn, a tool call, a step's function.
//
// Model turns, and tools without the `local` option, run as normal activities. Most other calls are tried as a local
// activity, and handed over to a normal one if they are slow. Every delivery carries the same idempotency key.
//
// If the worker dies, a peer fails its activity, Temporal delivers the call to another worker, and the call's receipt
// tells that worker what to do (see `activities/receipts/`). That worker does not repeat a `once` effect that was cut
// off. Unless the tool's `reconcile` function can tell what happened, it returns `ask`, and the loop below waits for a
// person's answer before it sends the call again.

import {
  ActivityFailure,
  CancellationScope,
  CancelledFailure,
  isCancellation,
  patched,
  scheduleActivity,
  scheduleLocalActivity,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import { isRecord } from '../../json/json.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { ActivityOutcome } from '../../protocol/follow-ups.js';
import {
  type FollowUp,
  isUserWork,
  type OperationCall,
  type OperationName,
  type OperationOutcome,
  type OperationRequest,
  type OperationResult,
  type OutboxBatch,
} from '../../protocol/operations.js';
import { assertPayloadFits } from '../../protocol/payload-limit.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { RequestSpec, Settlement } from '../../protocol/requests.js';
import type { ChildTarget, StepCall } from '../../protocol/step-calls.js';
import type { Scope, WorkflowContext } from './scope.js';
import { sleepWithNotice, toTimelineSummary, waitUntil } from './timers.js';

/** Any worker may get a delivery, so a single one after each backoff would often miss the worker that accepts it. */
const REFUSALS_PER_BACKOFF = 4;
const MIN_REFUSAL_BACKOFF_MS = 200;
const MAX_REFUSAL_BACKOFF_MS = 60_000;

const UNRECOGNIZED_OUTCOME: OperationOutcome<never> = {
  refused: 'A worker gave an answer that this Evercrew does not know. Run the same version of Evercrew on all workers.',
  unread: true,
};

export interface OperationOptions<Result = unknown> {
  /** The activity type, which names the call's row in the Web UI. Default: the operation's name. */
  name?: string;
  summary?: string;
  /** Whether to try a local activity first. Default: true. */
  local?: boolean;
  taskQueue?: string;
  /** The time limit that the worker enforces. The activity's own timeout is set well beyond it. */
  timeoutMs?: number;
  /** For bookkeeping that must go ahead even while the workflow drains or halts. It also skips the in-flight limit. */
  urgent?: boolean;
  /**
   * Fails with `code` once workers have refused the call for `afterMs`. Default: waits for a worker that accepts it.
   */
  failIfRefused?: { afterMs: number; code: ErrorCode };
  /** The calls that will come next, for the worker to run in the same activity. It is called for each delivery. */
  listFollowUps?: () => FollowUp[];
  /** Nothing else in this workflow can run until the call has ended. */
  runsAlone?: boolean;
  /** For a call that only obtains an approval: what to return once it is given, instead of sending the call again. */
  resultIfApproved?: Result;
  /** For an operation that runs a crew's function: makes and answers the calls that the function waits for. */
  makeCalls?: (calls: StepCall<ChildTarget>[]) => Promise<unknown>;
}

/** What has happened to one call so far. */
interface CallState {
  /** When a worker first refused the call. */
  blockedSince?: number;
  refusals: number;
  /** The call has gone on to a normal activity, so cancelling that activity may not stop the work. */
  mayBeRunning: boolean;
  /** The follow-ups of the latest delivery. */
  followUps?: FollowUp[];
}

type Outcome<Name extends OperationName> = ActivityOutcome<OperationResult<Name>>;

/**
 * Sends one operation until a worker returns its result or its failure. A worker may instead refuse the call because
 * its code lacks the step or tool, ask for a person's decision, or ask for a pause. The call is then sent again.
 */
export async function callOperation<Name extends OperationName>(
  scope: Scope,
  operation: Name,
  request: OperationRequest<Name>,
  options: OperationOptions<OperationResult<Name>> = {},
): Promise<OperationResult<Name>> {
  if (scope.segment) return scope.segment.callOperation(createCall(scope, operation, request), options);
  const run = scope.workflow;
  const state: CallState = { refusals: 0, mayBeRunning: false };
  try {
    for (;;) {
      const call = createCall(scope, operation, request);
      const outcome = takeEarlyOutcome(run, call) ?? (await sendWhenAdmitted(run, call, options, state));
      if ('result' in outcome) return outcome.result;
      if ('failure' in outcome) throw new FailureError(outcome.failure);

      if ('refused' in outcome) {
        const backoffMs = recordRefusal(scope, outcome.refused, options, state);
        if (backoffMs === undefined) continue;
        const isHalted = () => !options.urgent && scope.location.halt.raised;
        await waitUntil(isHalted, Date.now() + backoffMs, `blocked: ${scope.source}`);
        if (!options.urgent) scope.throwIfHalted();
      } else if ('ask' in outcome) {
        const settlement = await waitForDecision(scope, outcome.ask);
        const isApproved = !settlement.expired && settlement.decision === 'approve';
        if (isApproved && options.resultIfApproved !== undefined) return options.resultIfApproved;
      } else if ('pauseMs' in outcome) {
        await sleepWithNotice(scope, Date.now() + outcome.pauseMs, 'retrying', outcome.reason);
      } else if ('calls' in outcome) {
        await (options.makeCalls ?? throwFailure('internal', `${operation} cannot make calls.`))(outcome.calls);
      }
    }
  } catch (error) {
    if (state.mayBeRunning && isCancellation(error) && patched('abort-cancelled-calls'))
      for (const target of listAbortScopes(scope, state.followUps)) await abortCall(target, options.name ?? operation);
    throw error;
  } finally {
    if (state.blockedSince !== undefined) scope.workflow.setNotice(scope.key);
    scope.deleteNote(`blocked ${scope.key}`);
  }
}

/** Delivers another workflow's call once, even during a drain, and returns whatever the worker answers. */
export async function deliverOnce(
  scope: Scope,
  call: OperationCall,
  options: OperationOptions,
): Promise<ActivityOutcome> {
  const run = scope.workflow;
  const state: CallState = { refusals: 0, mayBeRunning: false };
  try {
    return await run.drainGate.runNow(() => sendCall(run, call, options, state));
  } catch (error) {
    const { key, epoch, attempt } = call;
    if (state.mayBeRunning && isCancellation(error))
      for (const target of listAbortScopes(scope.with({ key, epoch, attempt }), call.followUps))
        await abortCall(target, options.name ?? call.operation);
    throw error;
  }
}

/** The outcome of this call, if it has run as a follow-up. Cancelled work gets none, and so ends at this call. */
function takeEarlyOutcome<Name extends OperationName>(
  run: WorkflowContext,
  call: OperationCall<Name>,
): Outcome<Name> | undefined {
  const outcome = run.earlyOutcomes.take(call) as Outcome<Name> | undefined;
  return CancellationScope.current().consideredCancelled ? undefined : outcome;
}

function createCall<Name extends OperationName>(
  { run, location: { key, epoch, attempt, source } }: Scope,
  operation: Name,
  request: OperationRequest<Name>,
): OperationCall<Name> {
  return { version: 1, operation, request, run: run.info, key, epoch, attempt, source };
}

/** Unless the call is urgent, it first waits for a slot in the InFlightLimiter and for the DrainGate to be open. */
function sendWhenAdmitted<Name extends OperationName>(
  run: WorkflowContext,
  call: OperationCall<Name>,
  options: OperationOptions,
  state: CallState,
): Promise<Outcome<Name>> {
  const { drainGate, limiter } = run;
  const send = () => {
    const followUps = run.info.joinsOperations && options.listFollowUps?.();
    state.followUps = followUps?.length ? followUps : undefined;
    const joined = { ...call, followUps: state.followUps };
    const sending = sendCall(run, joined, options, state);
    if (!state.followUps) return sending;
    return sending.then((outcome) => {
      run.earlyOutcomes.addFollowUps(joined, outcome);
      return outcome;
    });
  };
  return options.urgent ? drainGate.runNow(send) : limiter.runWithSlot(() => drainGate.runWhenOpen(send));
}

/** Opens the request that the worker asked for. The worker reads the decision from the store on the next delivery. */
function waitForDecision({ workflow: run, key, location }: Scope, request: RequestSpec): Promise<Settlement> {
  run.setNotice(key);
  // An effect that may have happened must be accounted for, so a halt does not end a wait about an unknown outcome.
  return run.awaitSettlement(request, request.kind === 'outcome_unknown' ? undefined : location.halt);
}

/** Shows the run as blocked, and returns the backoff before the next delivery, or undefined to send again at once. */
function recordRefusal(
  scope: Scope,
  reason: string,
  { failIfRefused }: OperationOptions,
  state: CallState,
): number | undefined {
  if (state.blockedSince === undefined) scope.emit('run.blocked', { reason });
  // The time is kept in a note, so that continue-as-new does not restart the backoff.
  state.blockedSince ??= scope.note(`blocked ${scope.key}`, () => Date.now());
  const blockedMs = Date.now() - state.blockedSince;
  if (failIfRefused && blockedMs >= failIfRefused.afterMs) throwFailure(failIfRefused.code, reason);
  scope.workflow.setNotice(scope.key, { kind: 'blocked', source: scope.source, reason });
  if (++state.refusals % REFUSALS_PER_BACKOFF !== 0) return undefined;
  // The backoff starts short, to find an updated worker during a rolling deploy, and grows while none appears.
  return Math.min(Math.max(MIN_REFUSAL_BACKOFF_MS, blockedMs / 4), MAX_REFUSAL_BACKOFF_MS);
}

function listAbortScopes(scope: Scope, followUps: FollowUp[] = []): Scope[] {
  return [scope, ...followUps.flatMap((followUp) => ('location' in followUp ? scope.with(followUp.location) : []))];
}

/** The call may be running on another worker than its cancelled activity, so the cancel also goes through the store. */
function abortCall(scope: Scope, name: string): Promise<unknown> {
  const request = { execution: workflowInfo().runId };
  return CancellationScope.nonCancellable(() =>
    // A failure to abort must not replace the cancellation that the caller is about to throw.
    callOperation(scope, 'abort', request, { name: `${name}.abort`, urgent: true }).catch(() => {}),
  );
}

/** Delivers the call once: as a local activity if allowed, and as a normal activity if that brings no outcome. */
async function sendCall<Name extends OperationName>(
  run: WorkflowContext,
  call: OperationCall<Name>,
  options: OperationOptions,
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
  { name = call.operation, summary }: OperationOptions,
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
  { name = call.operation, summary, taskQueue, timeoutMs }: OperationOptions,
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
