// Runs a flow to its end. An `end` step with `restart` begins another iteration of the graph, on the plan that is
// deployed by then. The new iteration keeps the state and the threads, and has new idempotency keys.

import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition, FlowState } from '../../protocol/flow-position.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { resolveTimeBudget } from '../run/budget.js';
import { callOperation } from '../run/call-operation.js';
import { Halted, HaltFlag, isHaltOrCancellation } from '../run/halt.js';
import type { LoadedRun } from '../run/load-run.js';
import type { Scope } from '../run/scope.js';
import { CancelledAfterCleanup, toWorkflowFailure, type WorkResult } from '../run/work-result.js';
import { adoptFlowPlan, describeFlowProgress } from '../upgrade/flow-upgrade.js';
import type { Upgrader } from '../upgrade/upgrader.js';
import type { BudgetState } from './budget-router.js';
import { FlowEngine } from './flow-engine.js';
import { createSchedulerState } from './scheduler.js';
import type { FlowEnd } from './visit-router.js';

/** One iteration of the graph. Notes and keys call it by its stored name, `life`. */
interface FlowIteration {
  number: number;
  plan: FlowPlan;
  position: FlowPosition;
}

export async function runFlow(
  scope: Scope,
  loaded: LoadedRun,
  firstPlan: FlowPlan,
  upgrader: Upgrader,
): Promise<WorkResult> {
  const flow = firstPlan.name;
  const iteration = scope.note<FlowIteration>('life', () => {
    scope.emit('flow.started', { flow });
    const position = loaded.position ?? createInitialPosition(loaded.input, loaded.state, {});
    return { number: 1, plan: firstPlan, position };
  });
  const budget = scope.note<BudgetState>('allowance', () => {
    const { limitMs, failure } = resolveTimeBudget(scope, firstPlan.budget);
    return { deadline: limitMs && Date.now() + limitMs, failure, spent: [] };
  });

  try {
    for (;;) {
      const iterationScope = getIterationScope(scope, iteration);
      // `remember('end')` below keeps the engine's notes in this same nested scope.
      const engineScope = iterationScope.within('end', { key: iterationScope.key });
      const describeProgress = () => describeFlowProgress(engineScope, iteration);
      if (upgrader.isDue) {
        scope.workflow.progressView.plan = iteration.plan;
        await upgrader.applyDueUpgrade(describeProgress(), (change) => adoptFlowPlan(engineScope, iteration, change));
      }
      upgrader.trackProgress(describeProgress);

      const flowEnd = await iterationScope.remember('end', () =>
        new FlowEngine(engineScope, iteration.plan, iteration.position, budget).run(),
      );
      if (!flowEnd.end?.restart) return finishFlow(scope, flow, flowEnd);

      scope.throwIfHalted();
      const reloaded = await reloadPlan(iterationScope, flow, iteration.position);
      const scopeName = `life-${iteration.number}`;
      Object.assign(iteration, beginNextIteration(iterationScope, flow, iteration, reloaded));
      scope.clearWithin(scopeName);
    }
  } catch (error) {
    if (error instanceof FailureError)
      scope.emit('flow.failed', { flow, code: error.failure.code, message: error.failure.message });
    const label = iteration.plan.onCancelled;
    if (label === undefined || !isHaltOrCancellation(error)) throw error;
    const cleanUp = () => runCleanup(getIterationScope(scope, iteration), iteration, budget, label);
    throw new CancelledAfterCleanup(await CancellationScope.nonCancellable(cleanUp), error instanceof Halted);
  }
}

function getIterationScope(scope: Scope, { number }: FlowIteration): Scope {
  return scope.within(`life-${number}`, number === 1 ? { key: scope.key } : {});
}

/** Runs the `onCancelled` path. Neither the time budget nor a halt applies to it, and it cannot restart the flow. */
async function runCleanup(
  scope: Scope,
  { plan, position }: FlowIteration,
  budget: BudgetState,
  label: string,
): Promise<WorkResult> {
  scope.workflow.beginCompensation();
  scope.emit('flow.cancelling', { flow: plan.name, label });
  const cleanupScope = scope.within('cleanup', { key: scope.key, halt: new HaltFlag() });
  try {
    const { end, output } = await new FlowEngine(
      cleanupScope,
      plan,
      position,
      { ...budget, deadline: undefined },
      label,
    ).run();
    return { output: end ? output : {}, outcome: end?.name, undo: end?.undo };
  } catch (error) {
    return { output: {}, failure: toWorkflowFailure(error) };
  }
}

function finishFlow(scope: Scope, flow: string, { end, output }: FlowEnd): WorkResult {
  if (!end?.failed) {
    scope.emit('flow.finished', { flow, outcome: end?.name });
    return { output, outcome: end?.name, undo: end?.undo };
  }
  const failure = { code: end.name, message: `The flow "${flow}" ended at "${end.name}", which is marked as failed.` };
  scope.emit('flow.failed', { flow, ...failure });
  return { output, outcome: end.name, undo: end.undo, failure: { ...failure, nonRetryable: true } };
}

function reloadPlan(scope: Scope, flow: string, { input, state }: FlowPosition): Promise<LoadedRun> {
  const request = { name: flow, input, state, root: !scope.workflow.args.parent };
  return callOperation(scope.within('restart'), 'load', request, { name: `${flow}.plan` });
}

function beginNextIteration(
  scope: Scope,
  flow: string,
  { number, position }: FlowIteration,
  { plan, state }: LoadedRun,
): FlowIteration {
  if (plan.kind !== 'flow') throwFailure('plan_changed', `"${flow}" is no longer a flow, so it cannot restart.`);
  scope.emit('flow.restarted', { flow });
  if (scope.workflow.args.parent) scope.run.outbox.addRecord('plan', workflowInfo().workflowId, plan);
  return { number: number + 1, plan, position: createInitialPosition(position.input, state, position.threads) };
}

function createInitialPosition(
  input: StoredValue,
  state: FlowState | undefined,
  threads: FlowPosition['threads'],
): FlowPosition {
  const { version = 1, fields = {} } = state ?? {};
  const schedule = createSchedulerState();
  return { input, state: { version, fields, writes: {} }, schedule, active: [], threads, errors: {} };
}
