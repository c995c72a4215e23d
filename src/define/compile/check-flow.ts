// Static checks of a flow: its state schema, step options, names and graph. They run when the flow is compiled, so a
// mistake is reported before any run starts.

import type { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { toStrictJson } from '../../json/strict-json.js';
import { listFlowLabels, listRoutes, listTriggers } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan, TriggerCondition } from '../../protocol/flow-plan.js';
import { quoteNames } from '../../text.js';
import { findDuplicates, slugify } from '../definition-names.js';
import type { FlowDefinition, StepDefinition } from '../flow-definition.js';
import { findNonJsonPaths, getObjectFields } from '../schema/zod-schemas.js';
import { listStepTools } from '../steps/step-targets.js';
import { findUnboundedLoops } from './flow-loops.js';

const MAX_STEPS = 500;

/** Yields one message for each problem in a flow. */
export function* findFlowProblems(flow: FlowDefinition, plan: FlowPlan): Generator<string> {
  yield* findStateProblems(flow);
  yield* findMemoryCollisions(flow);
  for (const step of flow.steps)
    for (const problem of findStepOptionProblems(flow, step)) yield `step "${step.name}" ${problem}`;
  const namingProblems = [...findNameProblems(flow, plan)];
  yield* namingProblems;
  // A wrong name also breaks the graph, so graph problems would only repeat the naming problems.
  if (namingProblems.length === 0) yield* findGraphProblems(flow, plan);
}

function* findStateProblems({
  state,
  input,
  merge = {},
  untrusted,
  stateVersion = 1,
  migrations = {},
}: FlowDefinition): Generator<string> {
  const fields = getObjectFields(state);
  if (state && !fields && state.def.type !== 'record') yield 'state must be z.object(...) or z.record(...).';
  for (const [name, field] of Object.entries(fields ?? {})) yield* findStateFieldProblems(`state.${name}`, field);
  if (state && !fields) yield* findNonJsonPaths(state, 'state').map(describeNonJson);
  if (input) yield* findNonJsonPaths(input, 'input').map(describeNonJson);
  for (const name of Object.keys(merge)) {
    if (fields && !Object.hasOwn(fields, name))
      yield `merge.${name} is not a state field. The fields are ${quoteNames(Object.keys(fields))}.`;
  }
  const inputs = getObjectFields(input);
  for (const name of typeof untrusted === 'object' ? untrusted : []) {
    if (inputs && !Object.hasOwn(inputs, name)) yield `untrusted names "${name}", which is not an input field.`;
  }
  for (const version of Object.keys(migrations).map(Number)) {
    if (version < 2 || version > stateVersion) {
      yield `migrations[${version}] can never run: a migration is keyed by the version that it leads to, and stateVersion is ${stateVersion}.`;
    }
  }
}

const describeNonJson = (part: string): string =>
  `${part} is not JSON. Keep it as a string, a number, a list or a plain object.`;

function* findStateFieldProblems(path: string, field: z.ZodType): Generator<string> {
  const parts = findNonJsonPaths(field, path);
  yield* parts.map(describeNonJson);
  try {
    const initial = field.safeParse(undefined);
    if (!initial.success) yield `${path} has no default. Add .default(...) or .optional().`;
    else if (parts.length === 0) toStrictJson(initial.data, path);
  } catch (error) {
    // Any other error comes from a user's refinement, such as an asynchronous one, which only a run can evaluate.
    if (error instanceof EvercrewError) yield `the default of ${error.message}`;
  }
}

/** Each pair is an option and the option without which it has no effect. */
const OPTION_DEPENDENCIES = [
  ['onExhausted', 'maxAttempts'],
  ['resetOn', 'maxAttempts'],
  ['onRepeatedError', 'maxRepeatedErrors'],
  ['onJoinTimeout', 'joinTimeout'],
  ['concurrency', 'each'],
  ['onItemError', 'each'],
] as const;

function* findStepOptionProblems(flow: FlowDefinition, step: StepDefinition): Generator<string> {
  for (const [option, needed] of OPTION_DEPENDENCIES) {
    if (step[option] !== undefined && step[needed] === undefined) yield `has ${option} but no ${needed}.`;
  }
  if (
    step.method === 'humanFeedback' &&
    step.defaultOutcome !== undefined &&
    !step.emit.includes(step.defaultOutcome)
  ) {
    yield `has the defaultOutcome "${step.defaultOutcome}", which is not in its emit.`;
  }
  if ('uses' in step && step.uses && step.effect === 'once')
    yield "cannot have both uses and effect: 'once', as a function that makes calls runs again after a crash. Move its effect into a tool.";
  for (const name of findDuplicates([...new Set(listStepTools(step))].map((tool) => tool.name)))
    yield `uses two tools named "${name}".`;
  if (step.method === 'agent' && step.thread && step.each) yield 'cannot keep one thread over the items of each.';
  if (step.method === 'end' && step.restart && (step.failed || step.output)) {
    yield 'restarts the run, so it can neither fail it nor give its output.';
  }
  if (step.method === 'end' && step.restart && step.undo) yield 'restarts the run, so it cannot undo it.';
  if (step.method === 'humanFeedback' && step.clears) yield* findClearsProblems(flow, step.clears, step.emit);
}

function* findClearsProblems(
  { state }: FlowDefinition,
  clears: string[] | Record<string, string[]>,
  emit: string[],
): Generator<string> {
  for (const label of Array.isArray(clears) ? [] : Object.keys(clears))
    if (!emit.includes(label)) yield `clears fields for "${label}", which is not in its emit.`;
  const fields = getObjectFields(state);
  for (const name of Object.values(clears).flat())
    if (fields && !Object.hasOwn(fields, name)) yield `clears "${name}", which is not a state field.`;
}

function* findNameProblems({ labels = [] }: FlowDefinition, plan: FlowPlan): Generator<string> {
  const names = plan.steps.map(({ name }) => name);
  if (names.length === 0 || names.length > MAX_STEPS)
    yield `it has ${names.length} steps; a flow has 1 to ${MAX_STEPS}.`;
  for (const name of findDuplicates(names)) yield `two steps are named "${name}".`;
  for (const label of labels) if (names.includes(label)) yield `"${label}" is both a label and a step. Rename one.`;
  const describeUnknownLabel = (label: string): string => `"${label}", which is not in labels (${quoteNames(labels)}).`;
  for (const label of new Set(Object.values(plan.budget?.onExceeded ?? {}))) {
    if (!labels.includes(label)) yield `budget.onExceeded names ${describeUnknownLabel(label)}`;
  }
  if (plan.onCancelled !== undefined && !labels.includes(plan.onCancelled))
    yield `onCancelled names ${describeUnknownLabel(plan.onCancelled)}`;
  for (const [index, step] of plan.steps.entries()) {
    for (const { label, option } of [
      ...listRoutes(step),
      ...step.resetOn.map((label) => ({ label, option: 'resetOn' })),
    ]) {
      if (!labels.includes(label)) yield `step "${step.name}": ${option} names ${describeUnknownLabel(label)}`;
    }
    const earlier = plan.steps.slice(0, index).flatMap(({ name, kind }) => (kind === 'end' ? [] : [name]));
    for (const trigger of listTriggers(step.on)) {
      if (labels.includes(trigger) || earlier.includes(trigger)) continue;
      yield `step "${step.name}" is on "${trigger}", which is not a label or an earlier step that can be followed. It can be on ${quoteNames([...earlier, ...labels])}.`;
    }
  }
}

function hasJoin(condition: TriggerCondition | undefined): boolean {
  return condition !== undefined && ('and' in condition || ('or' in condition && condition.or.some(hasJoin)));
}

function* findGraphProblems({ labels = [] }: FlowDefinition, plan: FlowPlan): Generator<string> {
  const { steps } = plan;
  if (!steps.some(({ kickoff }) => kickoff)) {
    yield 'no step runs at kickoff. Add a .start, or leave "on" out of a step.';
    return;
  }
  const listenedTo = new Set(steps.flatMap(({ on }) => listTriggers(on)));
  for (const label of labels.filter((name) => !listenedTo.has(name))) {
    const emitter = steps.find((step) => listRoutes(step).some((route) => route.label === label));
    yield `nobody listens to the label "${label}"${emitter ? ` (${emitter.name} → ${label})` : ''}. Add a step with on: '${label}'.`;
  }
  const reached = findReachableNodes(plan);
  for (const step of steps) {
    if (step.joinTimeoutMs !== undefined && !hasJoin(step.on))
      yield `step "${step.name}" has joinTimeout but no and(...).`;
    if (reached.has(step.name)) continue;
    const missing = listTriggers(step.on).filter((name) => !reached.has(name));
    yield `nothing can reach step "${step.name}" (${missing.join(', ')} → ${step.name}): ${quoteNames(missing)} can never happen.`;
  }
  for (const loop of findUnboundedLoops(steps)) {
    yield `the loop ${loop.join(' → ')} has no attempt budget. Set maxAttempts (a number or 'unlimited') on a step that runs in every round, and that the loop does not renew.`;
  }
}

/** Finds the steps and labels that a run can reach, by iterating to a fixed point. The flow's own labels always count. */
function findReachableNodes(plan: FlowPlan): Set<string> {
  const reached = new Set(listFlowLabels(plan));
  const isMet = (condition: TriggerCondition): boolean => {
    if ('or' in condition) return condition.or.some(isMet);
    if ('and' in condition) return condition.and.every(isMet);
    return reached.has('step' in condition ? condition.step : condition.label);
  };
  const visit = (step: StepPlan): void => {
    if (step.onJoinTimeout && listTriggers(step.on).some((name) => reached.has(name))) reached.add(step.onJoinTimeout);
    if (!step.kickoff && !(step.on && isMet(step.on))) return;
    reached.add(step.name);
    for (const { label } of listRoutes(step)) reached.add(label);
  };
  for (let previousSize = -1; previousSize < reached.size; ) {
    previousSize = reached.size;
    plan.steps.forEach(visit);
  }
  return reached;
}

/**
 * Reports agents that would share a memory by accident. A memory is keyed by its agent's name, and the default name has
 * only the first words of the role.
 */
function* findMemoryCollisions({ name: flow, steps }: FlowDefinition): Generator<string> {
  const roles = new Map<string, string>();
  for (const { name, role, memory } of steps.flatMap((step) => (step.method === 'agent' ? [step.agent] : []))) {
    if (!memory || name !== slugify(role)) continue;
    const partition = `${(memory !== true && memory.namespace) || flow}/${name}`;
    const otherRole = roles.get(partition) ?? role;
    if (otherRole !== role)
      yield `the agents ${quoteNames([otherRole, role])} would share one memory. Give each its own "name".`;
    roles.set(partition, role);
  }
}
