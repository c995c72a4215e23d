// Compiles a project's definitions to the catalogue, in which workers and clients look up a flow or crew by name.

import type { CrewPlan } from '../../protocol/crew-plan.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { Agent } from '../agent.js';
import type { Crew } from '../crew-definition.js';
import { DefinitionError } from '../definition-error.js';
import type { AnyFlow } from '../flow.js';
import type { FlowDefinition } from '../flow-definition.js';
import { listStepChildren, toRunnableDefinition } from '../steps/step-targets.js';
import { findExclusiveToolProblems } from './check-exclusive-tools.js';
import { planCrew } from './plan-crew.js';
import { planFlow } from './plan-flow.js';

/** A definition that a run can be started from. */
export type Runnable = AnyFlow | Crew | Agent;

/** A definition and its plan. The plan is the JSON that a run loads once and keeps in its history. */
export type CatalogueEntry =
  { kind: 'flow'; definition: FlowDefinition; plan: FlowPlan } | { kind: 'crew'; definition: Crew; plan: CrewPlan };

/** A project's flows and crews by name. The name is also the Temporal workflow type. */
export type Catalogue = ReadonlyMap<string, CatalogueEntry>;

/** Compiles the definitions and every crew and sub-flow that they use. Throws one error that lists all problems. */
export function buildCatalogue(runnables: readonly Runnable[]): Catalogue {
  const entries = new Map<string, CatalogueEntry>();
  const seen = new Map<string, FlowDefinition | Crew>();
  const problems = new Set<string>();

  const addDefinition = (definition: FlowDefinition | Crew): void => {
    const { name } = definition;
    if (seen.has(name)) {
      if (seen.get(name) !== definition)
        problems.add(`Two flows or crews are named "${name}". Give each its own name.`);
      return;
    }
    seen.set(name, definition);
    try {
      if ('steps' in definition) entries.set(name, { kind: 'flow', definition, plan: planFlow(definition) });
      else entries.set(name, { kind: 'crew', definition, plan: planCrew(definition) });
    } catch (error) {
      if (!(error instanceof DefinitionError)) throw error;
      for (const problem of error.problems) problems.add(problem);
    }
    for (const child of 'steps' in definition ? definition.steps.flatMap(listStepChildren) : []) addDefinition(child);
  };

  for (const runnable of runnables) addDefinition(toRunnableDefinition(runnable));
  for (const problem of findExclusiveToolProblems(seen.values())) problems.add(problem);
  if (problems.size > 0) throw new DefinitionError([...problems]);
  return entries;
}
