// A run keeps the graph that it began with, but calls the functions of the deployed code. This module checks that a
// deployed step expects the trigger that the run gives it, so that no function gets a payload of the wrong shape.

import { getOwn } from '../json/json.js';
import { quoteNames } from '../text.js';
import { listTriggers } from './flow-graph.js';
import type { FlowPlan, StepPlan, TriggerCondition } from './flow-plan.js';
import type { StepTrigger, Visit } from './flow-position.js';

export const DEPLOY_REMEDY = 'Roll the deploy back, or move the run to the deployed plan with "evercrew upgrade".';

type Steps = Pick<FlowPlan, 'steps'>;

export function findStepPlan({ steps }: Steps, name: string): StepPlan | undefined {
  return steps.find((step) => step.name === name);
}

/** Describes what determines the shape of a step's result, and so of the payload that the following steps get. */
export function describeResultKind(step: StepPlan): string {
  return `${step.kind} step${'each' in step && step.each ? ' with each' : ''}`;
}

/** Flattens the `or`s of a condition into the ways of meeting it. Each is a step, a label or an `and`. */
export function listAlternatives(condition: TriggerCondition | undefined): TriggerCondition[] {
  if (condition === undefined) return [];
  return 'or' in condition ? condition.or.flatMap(listAlternatives) : [condition];
}

/** Works out what triggered a visit. `plan` must be the plan that the visit belongs to. */
export function findTrigger(
  plan: Steps,
  { step, token, origin: carriedTrigger }: Pick<Visit, 'step' | 'token' | 'origin'>,
): StepTrigger {
  if (carriedTrigger) return carriedTrigger;
  const { on } = findStepPlan(plan, step) ?? {};
  const { joined = false, payloads, labels: emitted } = token;
  const steps = Object.keys(payloads).map((name) => {
    const source = findStepPlan(plan, name);
    return { name, kind: source && describeResultKind(source) };
  });
  // A token counts the labels on its path but does not say which came last, so every candidate label is listed.
  const candidates = listAlternatives(on).filter((alternative) => 'and' in alternative === joined);
  const labels = candidates.flatMap(listTriggers).filter((name) => getOwn(emitted, name) !== undefined);
  return { steps, labels: joined || steps.length === 0 ? [...new Set(labels)] : [], joined };
}

export function isKickoff({ steps, labels }: StepTrigger): boolean {
  return steps.length + labels.length === 0;
}

/** Explains why the deployed step must not get this trigger's payload. Returns `undefined` if the step accepts it. */
export function explainTriggerMismatch(deployed: Steps, step: StepPlan, trigger: StepTrigger): string | undefined {
  if (!acceptsTrigger(step, trigger)) {
    const triggers = [step.kickoff ? 'at kickoff' : '', step.on ? `on ${describeCondition(step.on)}` : ''];
    return `The run reached step "${step.name}" ${describeTrigger(trigger)}, and the deployed step runs ${triggers.filter(Boolean).join(' or ')}.`;
  }
  for (const { name, kind } of trigger.steps) {
    const source = findStepPlan(deployed, name);
    if (kind !== undefined && source && describeResultKind(source) !== kind) {
      return `Step "${step.name}" would get the result of "${name}" as a ${kind}, and the deployed "${name}" is a ${describeResultKind(source)}.`;
    }
  }
  return undefined;
}

/** The same problem in a crew: a condition gets the previous task's output, and a deploy can reorder tasks. */
export function explainConditionMismatch(task: string, previous = '', deployed = ''): string {
  return `The condition of task "${task}" would get the output of "${previous}", and the deployed task follows "${deployed}".`;
}

function acceptsTrigger({ on, kickoff }: StepPlan, trigger: StepTrigger): boolean {
  if (isKickoff(trigger)) return kickoff;
  const steps = trigger.steps.map(({ name }) => name);
  const arrived = [...steps, ...trigger.labels];
  const alternatives = listAlternatives(on).filter((alternative) => 'and' in alternative === trigger.joined);
  const mentioned = alternatives.flatMap(listTriggers);
  if (!trigger.joined) return arrived.every((name) => mentioned.includes(name));
  return steps.every((name) => mentioned.includes(name)) && alternatives.some((join) => isMetBy(join, arrived));
}

function isMetBy(condition: TriggerCondition, names: readonly string[]): boolean {
  if ('or' in condition) return condition.or.some((branch) => isMetBy(branch, names));
  if ('and' in condition) return condition.and.every((branch) => isMetBy(branch, names));
  return names.includes('step' in condition ? condition.step : condition.label);
}

function describeTrigger(trigger: StepTrigger): string {
  if (isKickoff(trigger)) return 'at kickoff';
  const names = quoteNames([...trigger.steps.map(({ name }) => name), ...trigger.labels]);
  return trigger.joined ? `from and(${names})` : `from ${names}`;
}

/** Formats a condition as it is written in a flow's definition. */
function describeCondition(condition: TriggerCondition): string {
  if ('or' in condition) return `or(${condition.or.map(describeCondition).join(', ')})`;
  if ('and' in condition) return `and(${condition.and.map(describeCondition).join(', ')})`;
  return quoteNames(listTriggers(condition));
}
