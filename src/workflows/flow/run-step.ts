// What each kind of step does in one attempt. A step's own functions (`run`, `prompt`, `save` and so on) are user code,
// so they run on a worker, through the StepFunctionCaller.

import type { FollowUp } from '../../protocol/call-envelope.js';
import type { PromptInputs } from '../../protocol/conversation-types.js';
import type { FanOutPlan, StepPlan } from '../../protocol/flow-plan.js';
import type { StepFunctionRequest } from '../../protocol/operation-payloads.js';
import { addTaint, type StoredValue } from '../../protocol/stored-value.js';
import { Conversation } from '../agent/conversation.js';
import { createTeam } from '../agent/conversation-state.js';
import { requestToolCall } from '../agent/tool-calls.js';
import { callOperation } from '../run/call-operation.js';
import { runChild } from '../run/child-workflow.js';
import { runFanOut } from '../run/fan-out.js';
import type { Scope } from '../run/scope.js';
import { sleepWithNotice } from '../run/timers.js';
import { runWithCalls } from './run-calls.js';
import { screenOutput } from './screen-output.js';
import { createHandoffCall, listApprovalFollowUps, listSaveFollowUps } from './step-follow-ups.js';
import { withStepRetries } from './step-retries.js';
import { commitThread, readThread, type Thread } from './threads.js';
import { callSaveFunction, type VisitContext, type VisitOutcome } from './visit-context.js';
import { runFeedbackStep, runReceiveStep } from './waiting-steps.js';

/** The steps that hand their work to a crew, a flow, an agent or a tool. Only these can fan out with `each`. */
type WorkStep = StepPlan<'crew' | 'flow' | 'agent' | 'action'>;

interface WorkOptions {
  item?: StepFunctionRequest['item'];
  thread?: Thread;
  /** The calls that come after the work. */
  listFollowUps?: () => FollowUp[];
}

export async function runStep(scope: Scope, context: VisitContext): Promise<VisitOutcome> {
  const { step, visit, functions } = context;
  switch (step.kind) {
    case 'code':
      if (step.uses)
        return { result: await scope.remember('run', (inner) => runWithCalls(inner, { ...context, step })) };
      return { result: (await functions.call(scope, step, visit, 'run', { once: step.once })).result };
    case 'router': {
      const { result } = await functions.call(scope, step, visit, 'run', { emit: step.emit });
      return { result, label: step.emit.find((label) => 'value' in result && result.value === label) };
    }
    case 'crew':
    case 'flow':
    case 'agent':
    case 'action':
      return step.each
        ? runFanOutStep(scope, { ...context, step }, step.each)
        : runWorkStep(scope, { ...context, step });
    case 'humanFeedback':
      return runFeedbackStep(scope, { ...context, step });
    case 'receive':
      return runReceiveStep(scope, { ...context, step });
    case 'sleep': {
      const { result } = await functions.call(scope, step, visit, 'for');
      const wakeAt = Number('value' in result && result.value);
      await sleepWithNotice(scope, wakeAt, 'sleeping', `${step.name} sleeps until ${new Date(wakeAt).toISOString()}`);
      return { result: {} };
    }
    case 'end':
      // The call is made even if the step has no `output` function, so that the Web UI shows which end was reached.
      return { result: (await functions.call(scope, step, visit, 'output')).result };
  }
}

async function runWorkStep(scope: Scope, context: VisitContext<WorkStep>): Promise<VisitOutcome> {
  const { step, position } = context;
  const thread = step.kind === 'agent' ? readThread(scope, position, step.thread) : undefined;
  const listFollowUps = () => listSaveFollowUps(scope, context, context.functions);
  const result = await scope.remember('work', (inner) => runWork(inner, context, { thread, listFollowUps }));
  await callSaveFunction(scope, context, { result });
  if (thread) commitThread(position, thread);
  return { result };
}

async function runFanOutStep(
  scope: Scope,
  context: VisitContext<WorkStep>,
  { concurrency, onItemError }: FanOutPlan,
): Promise<VisitOutcome> {
  const { step, visit, functions } = context;
  const { result: items, count = 0 } = await functions.call(scope, step, visit, 'each');
  const failure = await runFanOut(scope, {
    items,
    count,
    concurrency,
    stopsOnError: onItemError === 'fail',
    work: (itemScope, _item, index) =>
      withStepRetries(itemScope, step, (attemptScope) => runWork(attemptScope, context, { item: { items, index } })),
  });
  const collected = await scope.remember('collect', (inner) =>
    callOperation(inner, 'collect', { key: scope.key, items }),
  );
  await callSaveFunction(scope, context, collected);
  return failure && typeof onItemError === 'object'
    ? { failure, label: onItemError.label }
    : { result: collected.results };
}

/** Runs the step's tool, agent, crew or flow: once for a plain step, and once for each `item` of a fan-out. */
async function runWork(
  scope: Scope,
  context: VisitContext<WorkStep>,
  { item, thread, listFollowUps = () => [] }: WorkOptions,
): Promise<StoredValue> {
  const { step, visit, functions, plan } = context;
  if (step.kind === 'action') {
    const runsAlone = functions.isOneVisitActive && !item;
    const { result: args } = await functions.call(scope, step, visit, 'args', { item }, () =>
      listApprovalFollowUps(scope, plan.name, step, runsAlone),
    );
    return requestToolCall(scope, { by: { flow: plan.name, step: step.name }, tool: step.tool, args }, step.name, {
      listFollowUps,
      runsAlone,
    });
  }
  if (step.kind === 'agent') {
    const { result: prompt } = await functions.call(scope, step, visit, 'prompt', { item });
    const files = step.hasFiles && (await functions.call(scope, step, visit, 'inputFiles', { item })).result;
    // The finding is not kept in a note, as it would be out of date after continue-as-new.
    const gate = { isOff: false };
    const answer = await scope.remember('answer', () =>
      runAgent(scope, context, { subject: prompt, files }, thread, gate),
    );
    return gate.isOff ? answer : screenOutput(scope, step, answer, listFollowUps);
  }
  const { result: input, digest } = await functions.call(scope, step, visit, 'inputs', { item });
  const joinsGate = step.kind === 'crew' && scope.run.info.joinsOperations;
  const handoff = joinsGate ? createHandoffCall(scope, step.name, listFollowUps()) : undefined;
  // The input's digest is part of the key, so that a fork with a different input does not reuse these receipts.
  const { output, outcome } = await scope.remember('child', () =>
    runChild(scope.within(`with-${digest}`), step.kind === 'crew' ? step.crew : step.flow, input, {
      handoff,
      handles: listHandledErrors(step),
      compensatesOnCancel: step.compensatesOn?.includes('cancelled') || undefined,
    }),
  );
  return step.kind === 'crew'
    ? screenOutput(scope, step, output, listFollowUps)
    : { fields: { outcome: { value: outcome }, output } };
}

async function runAgent(
  scope: Scope,
  { step, plan, position }: VisitContext,
  prompt: Pick<PromptInputs, 'subject' | 'files'>,
  thread: Thread | undefined,
  gate: { isOff: boolean },
): Promise<StoredValue> {
  const agentRef = { as: 'step', flow: plan.name, step: step.name } as const;
  const promptInputs = { inputs: position.input, ...prompt, thread: thread?.before };
  const isStoppable = thread && scope.run.info.logsParts && plan.steps.some(({ kind }) => kind === 'receive');
  const conversation = await Conversation.open(scope, agentRef, promptInputs, { ...createTeam(scope), isStoppable });
  const { raw, value } = await conversation.answerWithoutReview();
  gate.isOff = conversation.canSkip('screen');
  if (thread) thread.after = addTaint({ value: conversation.transcript }, conversation.taint);
  return { fields: { raw, output: value ?? raw } };
}

/** The error codes for which a child's failure does not end this flow, or `true` for all. */
function listHandledErrors({ retry, onError, each, maxRepeatedErrors, compensatesOn }: WorkStep): true | string[] {
  const handlesAll =
    // A child that has undone its effects is not tried again.
    (retry.attempts > 1 && !compensatesOn?.includes('failed')) ||
    'default' in onError ||
    maxRepeatedErrors !== undefined ||
    (each && each.onItemError !== 'fail');
  return handlesAll || Object.keys(onError);
}
