// One execution of a run's workflow, root or child. The execution starts its signal handlers, loads the plan, runs the
// flow or crew, and reports the result. If history grows long first, the work is drained and the workflow continues as
// new. When a worker dies, Temporal replays this code on another worker, up to the operation that was in flight.

import { throwFailure } from '../protocol/failure.js';
import type { RunReport } from '../protocol/run-types.js';
import { runBatch } from './crew/run-batch.js';
import { runCrew } from './crew/run-crew.js';
import { runFlow } from './flow/run-flow.js';
import {
  continueAsNew,
  fetchSnapshot,
  restoreSnapshot,
  storeSnapshot,
  watchForContinueAsNew,
} from './run/continue-as-new.js';
import { finishRun } from './run/finish-run.js';
import { type ChildArguments, sendHandoff } from './run/handoff.js';
import { loadRun } from './run/load-run.js';
import { endIfCancelledWithoutStore } from './run/lost-store.js';
import { awaitAdmission } from './run/tenant-queue.js';
import type { ChildResult, WorkResult } from './run/work-result.js';
import { parseRunArguments } from './run/workflow-arguments.js';
import { WorkflowRun } from './run/workflow-run.js';
import { adoptCrewPlan, describeCrewProgress } from './upgrade/crew-upgrade.js';

export async function executeWorkflow(input: unknown, runArguments: unknown): Promise<RunReport | ChildResult> {
  const run = new WorkflowRun(parseRunArguments(runArguments));
  const lateQuery = run.lateQueryGuard.failNextTask();
  const execution = runExecution(run, input);
  return Promise.race([execution, lateQuery, ...(run.args.parent ? [] : [endIfCancelledWithoutStore(run)])]);
}

async function runExecution(run: WorkflowRun, input: unknown): Promise<RunReport | ChildResult> {
  try {
    await startOrResume(run);
    const watch = watchForContinueAsNew(run);
    const work = runPlan(run, input);
    const resultOrSnapshot = await Promise.race([work, watch.snapshot, run.backgroundFailure]).finally(watch.stop);
    if ('output' in resultOrSnapshot) return await finishRun(run, resultOrSnapshot);
    if (run.suspendRequested) return { parked: await storeSnapshot(run, resultOrSnapshot) };
    // Not awaited: the SDK continues as new by rejecting this promise, and the `catch` below must not see that.
    return continueAsNew(run, resultOrSnapshot);
  } catch (error) {
    // `finishRun` throws to fail or cancel the workflow, after it has set the final status.
    if (run.finalStatus) throw error;
    return finishRun(run, { error });
  }
}

/** The handlers are registered before the first `await`, so that the first workflow task already answers queries. */
async function startOrResume(run: WorkflowRun): Promise<void> {
  const { resume } = run.args;
  const inlineSnapshot = resume && 'value' in resume ? restoreSnapshot(run, resume.value) : undefined;
  const { desk: brokerState } = inlineSnapshot ?? {};
  run.start(brokerState);
  // A child that was suspended gets only a reference to its snapshot.
  if (resume && !inlineSnapshot) restoreSnapshot(run, await fetchSnapshot(run, resume));
}

async function runPlan(run: WorkflowRun, input: unknown): Promise<WorkResult> {
  const loaded = await loadRun(run, input);
  const { scope, upgrader } = run;
  const args: ChildArguments = run.args;
  if (args.undo) return { output: {}, outcome: 'undone', undo: true };
  if (run.info.isQueued) {
    upgrader.obstacle = "The run waits in its tenant's queue. Upgrade it once it has begun.";
    await scope.remember('queue', awaitAdmission);
    upgrader.obstacle = undefined;
  }
  if (loaded.plan.kind === 'flow') {
    const { name } = loaded.plan;
    if (args.each) throwFailure('bad_input', `"${name}" is a flow. Only a crew runs over rows; a flow has each.`);
    if (args.train) throwFailure('bad_input', `"${name}" is a flow. Only a crew can be trained.`);
    return runFlow(scope, loaded, loaded.plan, upgrader);
  }
  if (args.each) {
    // A batch has nothing to upgrade: its rows are child workflows, and each has its own plan.
    upgrader.trackProgress(() => undefined);
    return runBatch(scope, loaded, args.each);
  }
  const describeProgress = () => describeCrewProgress(scope, loaded);
  if (upgrader.isDue)
    await upgrader.applyDueUpgrade(describeProgress(), (change) => adoptCrewPlan(scope, loaded, change));
  upgrader.trackProgress(describeProgress);
  const { parent, handoff } = args;
  const running = runCrew(scope, loaded, loaded.plan);
  return parent && handoff ? sendHandoff(scope, parent.run, handoff, await running) : running;
}
