// How workflow code has a worker do anything: a model turn, a tool call, a step's function. This module sends
// a call until it has an answer, and `send-call.ts` makes each delivery.
//
// If the worker dies, a peer fails its activity, Temporal delivers the call to another worker, and the call's receipt
// tells that worker what to do (see `activities/receipts/`). That worker does not repeat a `once` effect that was cut
// off. Unless the tool's `reconcile` function can tell what happened, it returns `ask`, and the loop below waits for a
// person's answer before it sends the call again.

import { CancellationScope, isCancellation, patched, workflowInfo } from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import type { FollowUp } from '../../protocol/call-envelope.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { ActivityOutcome } from '../../protocol/follow-ups.js';
import type { OperationCall, OperationName, OperationRequest, OperationResult } from '../../protocol/operations.js';
import type { RequestSpec, Settlement } from '../../protocol/requests.js';
import type { ChildTarget, StepCall } from '../../protocol/step-calls.js';
import type { Scope, WorkflowContext } from './scope.js';
import { type CallState, type DeliveryOptions, type Outcome, sendCall } from './send-call.js';
import { sleepWithNotice, waitUntil } from './timers.js';

/** Any worker may get a delivery, so a single one after each backoff would often miss the worker that accepts it. */
const REFUSALS_PER_BACKOFF = 4;
const MIN_REFUSAL_BACKOFF_MS = 200;
const MAX_REFUSAL_BACKOFF_MS = 60_000;

export interface OperationOptions<Result = unknown> extends DeliveryOptions {
  /** For bookkeeping that must go ahead even while the workflow drains or halts. It also skips the in-flight limit. */
  urgent?: boolean;
  /**
   * Fails with `code` once workers have refused the call for `afterMs`. Default: waits for a worker that accepts it.
   */
  failIfRefused?: { afterMs: number; code: ErrorCode };
  /** The calls that will come next, for the worker to run in the same activity. It is called for each delivery. */
  listFollowUps?: () => FollowUp[];
  /** For a call that only obtains an approval: what to return once it is given, instead of sending the call again. */
  resultIfApproved?: Result;
  /** For an operation that runs a crew's function: makes and answers the calls that the function waits for. */
  makeCalls?: (calls: StepCall<ChildTarget>[]) => Promise<unknown>;
}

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
