// Compares the plan that a run has frozen with a project's definitions, and lists what the project could not serve.
// A worker with that project would refuse the same things, and the run would wait.
import type { Catalogue, CatalogueEntry } from '../../define/compile/catalogue.js';
import type { CrewPlan } from '../../protocol/crew-plan.js';
import { describeStepShape, listRoutes, listTriggers } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan, TriggerCondition } from '../../protocol/flow-plan.js';
import type { FlowPosition, StepTrigger } from '../../protocol/flow-position.js';
import type { StepFunction } from '../../protocol/operation-payloads.js';
import type { Plan } from '../../protocol/run-types.js';
import {
  describeResultKind,
  explainConditionMismatch,
  explainTriggerMismatch,
  findStepPlan,
  findTrigger,
  listAlternatives,
} from '../../protocol/step-trigger.js';
import { findUpcomingSteps } from '../../protocol/upcoming-steps.js';
import { quoteNames } from '../../text.js';

const STEP_FUNCTIONS: StepFunction[] = ['run', 'each', 'inputs', 'prompt', 'args', 'message', 'for', 'save', 'output'];

interface RunPosition {
  position?: FlowPosition;
  /** A crew's finished tasks. */
  finished?: string[];
  /** The sources of the run's open requests. */
  requestSources?: string[];
}

/** With no position and no finished tasks, every step or task of the plan is checked. */
export function findIncompatibilities(
  catalogue: Catalogue,
  plan: Plan,
  { position, finished = [], requestSources = [] }: RunPosition = {},
): string[] {
  const entry = catalogue.get(plan.name);
  if (entry?.kind === 'flow' && plan.kind === 'flow') return [...compareFlow(entry, plan, position, requestSources)];
  if (entry?.kind === 'crew' && plan.kind === 'crew') return [...compareCrew(entry.plan, plan, finished)];
  return [`The project has no ${plan.kind} named "${plan.name}".`];
}

/** Compares each step that is running or may still run with the deployed step of the same name. */
function* compareFlow(
  { definition, plan: deployed }: Extract<CatalogueEntry, { kind: 'flow' }>,
  plan: FlowPlan,
  position: FlowPosition | undefined,
  requestSources: string[],
): Generator<string> {
  const upcoming = position ? findUpcomingSteps(plan, position) : new Set(plan.steps.map(({ name }) => name));
  const active = position?.active ?? [];
  const remaining = plan.steps.filter(({ name }) => upcoming.has(name) || active.some(({ step }) => step === name));
  const possibleTriggers = new Set(
    remaining.flatMap((step) => [step.name, ...listRoutes(step).map(({ label }) => label)]),
  );

  for (const frozen of remaining) {
    const { name } = frozen;
    const step = findStepPlan(deployed, name);
    if (!step) {
      yield `Flow "${plan.name}" has no step "${name}".`;
      continue;
    }
    if (describeStepShape(step) !== describeStepShape(frozen)) {
      yield `The run needs "${name}" of flow "${plan.name}" as a ${describeStepShape(frozen)}, and it is a ${describeStepShape(step)}.`;
      continue;
    }
    const newLabels =
      step.kind === 'router' && frozen.kind === 'router'
        ? step.emit.filter((label) => !frozen.emit.includes(label))
        : [];
    if (newLabels.length > 0)
      yield `Router "${name}" may choose ${quoteNames(newLabels)}, which the run's plan does not have.`;

    // A step's functions receive its trigger's payload, so each trigger that can still fire must fit the deployed step.
    const options = definition.steps.find((candidate) => candidate.name === name);
    const functions = STEP_FUNCTIONS.filter((option) => typeof options?.[option] === 'function');
    // A visit that waits for a person has already called its other functions, so only `save` could get a wrong payload.
    const isStillCalled = !requestSources.includes(`${plan.name}/${name}`) || functions.includes('save');
    const visits = active.filter((visit) => visit.step === name && isStillCalled);
    const alternatives = listAlternatives(frozen.on).filter((alternative) =>
      listTriggers(alternative).some((trigger) => possibleTriggers.has(trigger)),
    );
    const triggers = [
      ...visits.map((visit) => findTrigger(plan, visit)),
      ...alternatives.map((alternative) => toStepTrigger(plan, alternative)),
    ];
    const mismatch = triggers.map((trigger) => explainTriggerMismatch(deployed, step, trigger)).find(Boolean);
    if (mismatch !== undefined && functions.length > 0) yield mismatch;
  }
}

function toStepTrigger(plan: FlowPlan, alternative: TriggerCondition): StepTrigger {
  const names = [...new Set(listTriggers(alternative))];
  const steps = names.flatMap((name): StepPlan | [] => findStepPlan(plan, name) ?? []);
  return {
    steps: steps.map((step) => ({ name: step.name, kind: describeResultKind(step) })),
    labels: names.filter((name) => !findStepPlan(plan, name)),
    joined: 'and' in alternative,
  };
}

/** Compares each unfinished task with the deployed task of the same name. */
function* compareCrew(deployed: CrewPlan, plan: CrewPlan, finished: string[]): Generator<string> {
  for (const [index, { name, guardrails, conditional }] of plan.tasks.entries()) {
    if (finished.includes(name)) continue;
    const deployedIndex = deployed.tasks.findIndex((task) => task.name === name);
    const task = deployed.tasks[deployedIndex];
    if (!task) {
      yield `Crew "${plan.name}" has no task "${name}".`;
      continue;
    }
    const lostIndex = guardrails.findIndex(
      (kind, position) => kind === 'function' && task.guardrails[position] !== kind,
    );
    if (lostIndex >= 0) yield `Task "${name}" has no function as its guardrail ${lostIndex + 1}.`;
    const [previous, expected] = [plan.tasks[index - 1]?.name, deployed.tasks[deployedIndex - 1]?.name];
    if (conditional && task.conditional && previous !== expected)
      yield explainConditionMismatch(name, previous, expected);
  }
}
