// Runs a step with `uses` (see `protocol/step-calls.ts`). The workflow makes the function's calls as it makes those of an
// `action`, `crew` or `flow` step. While they wait, the step has no activity, and its progress is in one note.

import { CancellationScope, CancelledFailure, condition, workflowInfo } from '@temporalio/workflow';
import { type Failure, FailureError } from '../../protocol/failure.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import type { FlowState } from '../../protocol/flow-position.js';
import { DEFAULT_BACKOFF, DEFAULT_TIMEOUT_MS, getDefaultToolAttempts } from '../../protocol/policies.js';
import type { CallAnswer, StepCall } from '../../protocol/step-calls.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { requestToolCall } from '../agent/tool-calls.js';
import { isCatchable } from '../run/call-failures.js';
import { runChild } from '../run/child-workflow.js';
import { HaltFlag, isHaltOrCancellation } from '../run/halt.js';
import type { Scope } from '../run/scope.js';
import { waitUntil } from '../run/timers.js';
import { toWorkflowFailure } from '../run/work-result.js';
import { screenOutput } from './screen-output.js';
import { withStepRetries } from './step-retries.js';
import type { VisitContext } from './visit-context.js';

const FIRST_CHECK_MS = 15_000;

type CallingContext = VisitContext<StepPlan<'code'>>;
/** `index` counts the attempt's calls, and names the call in events and workflow ids. */
type OpenCall = StepCall & { index: number };

/** This is a note, so its field names are a stored format. */
interface CallsProgress {
  state: FlowState;
  previous?: string;
  workMs?: number;
  /** When the function last got an answer or made a call. */
  activeAt: number;
  callCount: number;
  open: OpenCall[];
  /** The answers that the function has yet to get. */
  answers: CallAnswer[];
  /** Why the step fails once its open calls have wound down. */
  failure?: Failure;
}

export async function runWithCalls(scope: Scope, context: CallingContext): Promise<StoredValue> {
  const { workflow } = scope;
  const progress = scope.note<CallsProgress>('calls', () => ({
    state: context.position.state,
    activeAt: Date.now(),
    callCount: 0,
    open: [],
    answers: [],
  }));
  const halt = new HaltFlag(scope.location.halt);
  let interruption: unknown;
  let runningCount = 0;
  const stop = (error: unknown): void => {
    if (isHaltOrCancellation(error)) interruption ??= error;
    else progress.failure ??= toWorkflowFailure(error);
    halt.raise();
  };
  const begin = async (call: OpenCall): Promise<void> => {
    const name = `call-${call.id}`;
    runningCount++;
    try {
      const answer = await answerCall(
        scope.within(name, { source: `${scope.source}[${call.index}]`, halt }),
        context,
        call,
      );
      progress.answers.push(answer);
      progress.open = progress.open.filter(({ id }) => id !== call.id);
      scope.clearWithin(name);
    } catch (error) {
      // The call stays open, so that it stops the step again after continue-as-new.
      stop(error);
    }
    runningCount--;
  };

  if (progress.failure) halt.raise();
  for (const call of progress.open) void begin(call);
  try {
    // The first round of an execution is sent at once, as continue-as-new may have swallowed a wake signal.
    while (!progress.failure && !interruption) {
      const { wakeCount } = workflow;
      const { previous, workMs } = progress;
      const round = { workflowId: workflowInfo().workflowId, previous, workMs, answers: [...progress.answers] };
      const result = await context.functions.runRound(scope, context, progress, round);
      if ('result' in result) return result.result;
      Object.assign(progress, { previous: result.round, workMs: result.workMs });
      progress.answers.splice(0, round.answers.length);
      if (round.answers.length + result.calls.length > 0) progress.activeAt = Date.now();
      for (const call of result.calls) {
        const opened = { ...call, index: progress.callCount++ };
        progress.open.push(opened);
        void begin(opened);
      }
      const isDue = (): boolean =>
        progress.answers.length > 0 || runningCount === 0 || workflow.wakeCount !== wakeCount || !!progress.failure;
      await waitUntil(isDue, getNextCheckAt(progress.activeAt, context.step), `${context.step.name} waits for calls`);
    }
  } catch (error) {
    stop(error);
  }
  // No effect may be in flight when the step ends.
  await CancellationScope.nonCancellable(() => condition(() => runningCount === 0));
  throw progress.failure && !CancellationScope.current().consideredCancelled
    ? new FailureError(progress.failure)
    : (interruption ?? new CancelledFailure('The step was cancelled.'));
}

/**
 * A worker that stops takes along a branch that was busy with work of its own, and sends no signal. So the workflow asks
 * again at growing intervals, until such work would have timed out.
 */
function getNextCheckAt(activeAt: number, { timeoutMs = DEFAULT_TIMEOUT_MS }: StepPlan): number | undefined {
  const idleMs = Date.now() - activeAt;
  return idleMs > timeoutMs ? undefined : Date.now() + Math.max(FIRST_CHECK_MS, 3 * idleMs);
}

async function answerCall(scope: Scope, context: CallingContext, call: StepCall): Promise<CallAnswer> {
  try {
    return { id: call.id, result: await makeCall(scope, context, call) };
  } catch (error) {
    if (!isCatchable(scope, error)) throw error;
    return { id: call.id, failure: error.failure };
  }
}

async function makeCall(
  scope: Scope,
  { step, plan }: CallingContext,
  { target, input }: StepCall,
): Promise<StoredValue> {
  if (target.kind === 'tool') {
    // The run's own plan has the tool, unless a deploy has added it to `uses`.
    const tool = step.uses?.find(({ name }) => name === target.name) ?? target.plan;
    const policy = {
      name: step.name,
      kind: 'action' as const,
      retry: { attempts: getDefaultToolAttempts(tool.effect), ...DEFAULT_BACKOFF, except: [] },
    };
    return withStepRetries(scope, policy, (attemptScope) => {
      attemptScope.beginUnlessHalted();
      return requestToolCall(attemptScope, { by: { flow: plan.name, step: step.name }, tool, args: input }, step.name);
    });
  }
  const compensatesOnCancel = step.compensatesOn?.includes('cancelled') || undefined;
  const { output, outcome } = await scope.remember('child', (inner) =>
    runChild(inner, target.name, input, { handles: true, compensatesOnCancel, python: target.python }),
  );
  return target.kind === 'crew'
    ? screenOutput(scope, step, output, () => [])
    : { fields: { outcome: { value: outcome }, output } };
}
