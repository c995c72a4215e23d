// The `upgrade` operation. It works out how a workflow would go on under the deployed plan, or why it cannot. It changes
// nothing, so it also serves a dry run.

import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listRequiredCrewInputs } from '../../define/crew-definition.js';
import { findMissingInputs } from '../../define/validate-run-input.js';
import { toCanonicalJson } from '../../json/json.js';
import type { CrewPlan } from '../../protocol/crew-plan.js';
import { describeStepShape } from '../../protocol/flow-graph.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { Visit } from '../../protocol/flow-position.js';
import { findStepPlan } from '../../protocol/step-trigger.js';
import type { PlanProgress, UpgradeResult } from '../../protocol/upgrade-types.js';
import { quoteNames } from '../../text.js';
import { rebasePosition } from '../../workflows/flow/rebase.js';
import { migrateState } from '../flow/migrate-state.js';
import { type Operation, type OperationContext, OperationSuspended } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';

export const planUpgrade: Operation<'upgrade'> = async (context, progress) => {
  const { plan, flow } = progress;
  const entry = context.project.catalogue.get(plan.name);
  if (entry?.kind !== plan.kind) return { problem: `The deployed project has no ${plan.kind} named "${plan.name}".` };
  // A run keeps the budgets that it began with.
  if (toCanonicalJson({ ...entry.plan, budget: null }) === toCanonicalJson({ ...plan, budget: null }))
    return { current: true };
  if (entry.kind === 'crew') return planCrewUpgrade(context, entry, plan as CrewPlan, progress);
  return planFlowUpgrade(
    context,
    entry.plan,
    plan as FlowPlan,
    progress.begun,
    flow as NonNullable<PlanProgress['flow']>,
  );
};

async function planFlowUpgrade(
  context: OperationContext,
  target: FlowPlan,
  from: FlowPlan,
  withResults: string[],
  { position, root }: NonNullable<PlanProgress['flow']>,
): Promise<UpgradeResult> {
  const hasBegun = async ({ step, key }: Visit): Promise<boolean> => {
    const [old, deployed] = [findStepPlan(from, step), findStepPlan(target, step)];
    const remains =
      old !== undefined && deployed !== undefined && describeStepShape(old) === describeStepShape(deployed);
    // A timer goes on if its step remains. Nothing is lost if the deployed plan has dropped the step.
    if (old?.kind === 'sleep') return remains && withResults.includes(key);
    if (withResults.includes(key)) return true;
    // A `save` may need the payload of the deployed trigger, which the step gets only if it is triggered again.
    if (remains) return deployed.kind === 'receive' && !deployed.saves;
    // Only the store knows of a `once` call that was cut off, and a step that replaced it would not find its receipt.
    const receipt = await context.store.receipts.find(`${key}/run`);
    return receipt !== undefined && !receipt.repeatable && mayHaveActed(receipt);
  };
  const begun: string[] = [];
  for (const visit of position.active) if (await hasBegun(visit)) begun.push(visit.key);
  const moved = rebasePosition(position, { from, onto: target, root, begun, now: context.store.clock.now() });
  if ('problem' in moved) return moved;
  try {
    await migrateState(context, { flow: target.name, state: position.state });
  } catch (error) {
    if (error instanceof OperationSuspended && 'refused' in error.outcome) return { problem: error.outcome.refused };
    throw error;
  }
  // The budget's limits stay, but the labels that they route to must be those of the new graph.
  const budget = from.budget && { ...from.budget, onExceeded: target.budget?.onExceeded ?? {} };
  const starts = moved.started.map(({ step }) => step);
  return { change: { plan: { ...target, budget }, position: moved.position, withdrawn: moved.withdrawn, starts } };
}

async function planCrewUpgrade(
  { store, project }: OperationContext,
  { definition, plan: target }: Extract<CatalogueEntry, { kind: 'crew' }>,
  from: CrewPlan,
  { input, begun, finished = [] }: PlanProgress,
): Promise<UpgradeResult> {
  const findTaskPlan = ({ tasks }: CrewPlan, name: string) => tasks.find((task) => task.name === name);
  for (const name of begun) {
    const task = findTaskPlan(target, name);
    if (!task) return { problem: `The run is in the middle of task "${name}", which the crew no longer has.` };
    if (findTaskPlan(from, name)?.humanInput && !task.humanInput)
      return { problem: `Task "${name}" has begun, and the deployed crew would let it finish without its review.` };
  }

  const reached = target.tasks.findLastIndex(({ name }) => begun.includes(name) || finished.includes(name));
  const starts = target.tasks
    .slice(0, reached + 1)
    .map(({ name }) => name)
    .filter((name) => !begun.includes(name) && !finished.includes(name));
  const removed = finished.filter((name) => !findTaskPlan(target, name));
  if (removed.length > 0 && target.tasks.some(({ name }) => !findTaskPlan(from, name))) {
    const problem = `The crew no longer has ${quoteNames(removed)}, which the run has finished. If a new task is one of those under another name, it would be done twice.`;
    return { problem };
  }

  const inputs = await store.artifacts.fetch(input);
  const missing = findMissingInputs(listRequiredCrewInputs(definition), inputs);
  const hookMaySupplyInputs = Boolean(project.hooks?.beforeKickoff ?? definition.hooks?.beforeKickoff);
  if (missing.length > 0 && !hookMaySupplyInputs)
    return { problem: `The deployed crew needs the input ${quoteNames(missing)}, which the run does not have.` };
  return { change: { plan: { ...target, budget: from.budget }, withdrawn: [], starts } };
}
