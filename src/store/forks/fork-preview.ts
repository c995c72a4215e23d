// Tells a person, before a fork starts, where it would begin and which of the earlier run's effects it may repeat.

import type { CrewPlan } from '../../protocol/crew-plan.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { Receipt } from '../../protocol/receipt.js';
import type { ForkRequest } from '../../protocol/run-types.js';
import type { ForkPreview } from '../../protocol/store-reads.js';
import type { Store } from '../store.js';
import { RunCheckpoints } from './checkpoints.js';
import { findReplayedTasks } from './crew-replay.js';
import { findForkPosition } from './fork-position.js';
import { rejectFork } from './fork-start.js';

interface ForkExtent {
  /** The steps or tasks that the fork starts with. */
  from: string[];
  /** The steps or tasks that may run again without their earlier receipts. */
  rerun: Set<string>;
  /** The keys of the runs that the fork descends from, nearest first. */
  ancestors: string[];
}

/** `deployed` is the plan that the fork will run. If the caller does not know it, the earlier run's plan is used. */
export async function previewFork(store: Store, fork: ForkRequest, deployed?: FlowPlan): Promise<ForkPreview> {
  const plan = await store.records.get('plan', fork.key);
  if (!plan) rejectFork(`The store holds nothing of run "${fork.of}" to start from.`);
  const { from, rerun, ancestors } =
    plan.kind === 'flow'
      ? await findFlowExtent(store, fork, deployed ?? (await findLatestPlan(store, fork.key)) ?? plan)
      : await findCrewExtent(store, fork, plan);
  const effects = (await Promise.all(ancestors.toReversed().map((run) => store.receipts.listEffects(run)))).flat();
  await rejectUndoneEffects(store, fork, effects, { from, rerun, ancestors });
  // A business key (`resource`) keeps an effect from being repeated, unless an undo has freed it.
  const mayRepeat = ({ source, state, resource, undoes }: Receipt): boolean =>
    state !== 'failed' &&
    (resource === undefined || state === 'undone') &&
    !undoes &&
    rerun.has(getTopLevelName(source));
  return { from: [...new Set(from)], repeats: effects.filter(mayRepeat) };
}

/**
 * A fork would take the effects before its starting point for done. Those that a finished crew or sub-flow undid itself
 * do no harm, because the run went on in that knowledge.
 */
async function rejectUndoneEffects(
  store: Store,
  fork: ForkRequest,
  effects: Receipt[],
  { from, rerun, ancestors }: ForkExtent,
): Promise<void> {
  const records = (await Promise.all(ancestors.map((run) => store.records.list('undo', run)))).flat();
  const byChildren = new Set(
    records.flatMap((record) => (record.isChild ? record.effects : [])).map(({ idempotencyKey }) => idempotencyKey),
  );
  const assumed = effects.find(({ state, source, idempotencyKey }) => {
    const step = getTopLevelName(source);
    return state === 'undone' && !rerun.has(step) && (from.includes(step) || !byChildren.has(idempotencyKey));
  });
  if (!assumed) return;
  const step = getTopLevelName(assumed.source);
  rejectFork(
    `The call of ${assumed.tool} in "${step}" of run "${fork.of}" was undone, and this fork would take it for done. Start from "${step}" or earlier.`,
  );
}

async function findFlowExtent(store: Store, fork: ForkRequest, plan: FlowPlan): Promise<ForkExtent> {
  // The fork has no key yet, and a preview needs none.
  const { from, rerun, position } = await findForkPosition(store, fork, plan, '');
  return { from, rerun, ancestors: position.ancestors ?? [fork.key] };
}

async function findCrewExtent(store: Store, fork: ForkRequest, plan: CrewPlan): Promise<ForkExtent> {
  const taskNames = plan.tasks.map(({ name }) => name);
  const ancestors = [fork.key];
  if (fork.from === undefined)
    return { from: [(await findReplayedTasks(store, fork, taskNames)).from], rerun: new Set(), ancestors };
  // This call only validates the fork. A task that the plan lacks may be in the deployed crew, so the fork checks it.
  if (taskNames.includes(fork.from)) await findReplayedTasks(store, fork, taskNames);
  return { from: [fork.from], rerun: new Set(taskNames.slice(Math.max(0, taskNames.indexOf(fork.from)))), ancestors };
}

async function findLatestPlan(store: Store, run: string): Promise<FlowPlan | undefined> {
  const checkpoints = await RunCheckpoints.read(store, run);
  return checkpoints.latest && (await checkpoints.attachPlan(checkpoints.latest)).plan;
}

/** Returns the root's step or task in a source path, such as `draft` in `quote/draft[2]/price`. */
const getTopLevelName = (source: string): string => source.split(/[/[]/)[1] ?? '';
