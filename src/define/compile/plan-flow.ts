// Compiles a flow to its plan: the JSON graph, policies and budget that workflow code runs from. The plan holds no
// functions, and its fields are stored in workflow history, so they keep their names.

import type { FanOutPlan, FlowPlan, StepBody, StepPlan, TriggerCondition } from '../../protocol/flow-plan.js';
import {
  DEFAULT_BACKOFF,
  DEFAULT_CONCURRENCY,
  getDefaultToolAttempts,
  type RetryPlan,
} from '../../protocol/policies.js';
import type { FeedbackPolicy } from '../../protocol/requests.js';
import type { UndoTrigger } from '../../protocol/undo.js';
import { DefinitionError } from '../definition-error.js';
import type { FlowDefinition, StepDefinition } from '../flow-definition.js';
import { planReminders } from '../options/approval-options.js';
import { planBudget } from '../options/budget-options.js';
import { toMs } from '../options/duration.js';
import { listStepChildren, listStepTools } from '../steps/step-targets.js';
import type { Trigger } from '../steps/triggers.js';
import { planTool } from '../tool.js';
import { findFlowProblems } from './check-flow.js';
import { markJoinRounds } from './flow-loops.js';

/** Compiles a flow, or throws one error that lists all its problems. */
export function planFlow(flow: FlowDefinition): FlowPlan {
  const hasStepWithoutTrigger = flow.steps.some(({ on }) => on === undefined);
  const steps = flow.steps.map((step): StepPlan => {
    const { name, maxAttempts, onExhausted, maxRepeatedErrors, onRepeatedError, onJoinTimeout, onError = {} } = step;
    return {
      name,
      ...planBody(step),
      on: step.on === undefined ? undefined : planCondition(step.on, flow.labels ?? []),
      kickoff: hasStepWithoutTrigger ? step.on === undefined : step.method === 'start',
      maxAttempts,
      onExhausted,
      resetOn: [step.resetOn ?? []].flat(),
      retry: planRetry(step),
      timeoutMs: toMs(step.timeout),
      onError: typeof onError === 'string' ? { default: onError } : onError,
      maxRepeatedErrors,
      onRepeatedError,
      joinTimeoutMs: toMs(step.joinTimeout),
      onJoinTimeout,
    };
  });
  const plan: FlowPlan = {
    kind: 'flow',
    name: flow.name,
    steps,
    merges: Object.keys(flow.merge ?? {}),
    receives: [...new Set(listReceiveSteps(flow))],
    budget: planBudget(flow.budget),
    undoOn: flow.undoOn && [...flow.undoOn],
    onCancelled: flow.onCancelled,
  };
  const problems = [...findFlowProblems(flow, plan)];
  if (problems.length > 0) throw new DefinitionError(problems.map((problem) => `flow "${flow.name}": ${problem}`));
  return { ...plan, steps: markJoinRounds(steps) };
}

/** Lists the `receive` steps of a flow and its sub-flows, since messages for all of them are sent to the root run. */
function listReceiveSteps(flow: FlowDefinition): string[] {
  return flow.steps.flatMap((step) => {
    if (step.method === 'receive') return [step.name];
    return listStepChildren(step).flatMap((child) => ('steps' in child ? listReceiveSteps(child) : []));
  });
}

function listCompensationTriggers(step: StepDefinition): readonly UndoTrigger[] {
  return listStepChildren(step).flatMap((child) => {
    const { undoOn = [] } = child;
    if (!('steps' in child)) return undoOn;
    const cleanup = child.onCancelled === undefined ? [] : (['cancelled'] as const);
    return [...undoOn, ...cleanup, ...child.steps.flatMap(listCompensationTriggers)];
  });
}

/** Compiles a trigger. `markJoinRounds` fills in `rounds` once the whole graph is known. */
function planCondition(on: Trigger, labels: readonly string[]): TriggerCondition {
  if (typeof on === 'string') return labels.includes(on) ? { label: on } : { step: on };
  if ('or' in on) return { or: on.or.map((branch) => planCondition(branch, labels)), rounds: [] };
  return { and: on.and.map((branch) => planCondition(branch, labels)), rounds: [] };
}

function planRetry(step: StepDefinition): RetryPlan {
  const option = step.retry ?? (step.method === 'action' ? getDefaultToolAttempts(step.tool.effect ?? 'once') : 1);
  const retry = typeof option === 'number' ? { attempts: option } : option;
  return {
    attempts: retry.attempts,
    delayMs: toMs(retry.delay) ?? DEFAULT_BACKOFF.delayMs,
    maxDelayMs: toMs(retry.maxDelay) ?? DEFAULT_BACKOFF.maxDelayMs,
    except: [...(retry.except ?? [])],
  };
}

function planFanOut({
  each,
  concurrency = DEFAULT_CONCURRENCY,
  onItemError = 'fail',
}: StepDefinition): FanOutPlan | undefined {
  if (each === undefined) return undefined;
  return {
    concurrency,
    onItemError: onItemError === 'fail' || onItemError === 'skip' ? onItemError : { label: onItemError },
  };
}

function planFeedbackPolicy({
  schema,
  roles,
  clears,
  emit,
}: Extract<StepDefinition, { method: 'humanFeedback' }>): FeedbackPolicy | undefined {
  if (!schema && !roles && !clears) return undefined;
  const clearsByLabel = Array.isArray(clears) ? Object.fromEntries(emit.map((label) => [label, clears])) : clears;
  return { validates: schema && true, roles, clears: clearsByLabel };
}

/** Compiles the part of a step that depends on its kind. */
function planBody(step: StepDefinition): StepBody {
  const saves = step.save !== undefined;
  const work = { saves, each: planFanOut(step) };
  const triggers = [...new Set(listCompensationTriggers(step))];
  const compensatesOn = triggers.length > 0 ? triggers : undefined;
  const expiring = { saves, expiresInMs: toMs(step.expiresIn), onExpired: step.onExpired };
  switch (step.method) {
    case 'start':
    case 'listen':
      return {
        kind: 'code',
        once: step.effect === 'once',
        uses: step.uses && listStepTools(step).map(planTool),
        compensatesOn,
      };
    case 'router':
      return { kind: 'router', emit: [...step.emit] };
    case 'crew':
      return { kind: 'crew', crew: step.crew.name, ...work, compensatesOn };
    case 'flow':
      return { kind: 'flow', flow: step.flow.definition.name, ...work, compensatesOn };
    case 'agent':
      return {
        kind: 'agent',
        agent: step.agent.role.trim(),
        thread: step.thread === true ? step.name : step.thread,
        hasFiles: step.inputFiles ? true : undefined,
        ...work,
      };
    case 'action': {
      const tool = planTool(step.tool);
      tool.timeoutMs = toMs(step.timeout) ?? tool.timeoutMs;
      return { kind: 'action', tool, onRejected: step.onRejected, onExpired: step.onExpired, ...work };
    }
    case 'humanFeedback': {
      const { emit, llm, defaultOutcome } = step;
      return {
        kind: 'humanFeedback',
        emit: [...emit],
        classifies: llm !== undefined,
        defaultOutcome,
        reminders: planReminders(step),
        policy: planFeedbackPolicy(step),
        ...expiring,
      };
    }
    case 'receive':
      return { kind: 'receive', ...expiring };
    case 'sleep':
      return { kind: 'sleep' };
    case 'end':
      return {
        kind: 'end',
        failed: step.failed ?? false,
        restart: step.restart ?? false,
        outputs: step.output !== undefined,
        undo: step.undo || undefined,
      };
  }
}
