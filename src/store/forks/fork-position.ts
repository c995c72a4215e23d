// Computes the position from which a fork of a flow begins, and which of its visits reuse the earlier run's receipts.
// In a fork from a named step, that step and everything after it are new work under the fork's own key. In a fork from
// where the run stopped, the unfinished visits keep their keys, so the effects that they already had are not repeated.

import { getOwn, toCanonicalJson } from '../../json/json.js';
import { buildEdges, findReachable } from '../../protocol/flow-graph.js';
import { type FlowPlan } from '../../protocol/flow-plan.js';
import {
  type Checkpoint,
  type FlowPosition,
  getVisitKeys,
  type InheritedVisits,
  type Visit,
} from '../../protocol/flow-position.js';
import type { ForkRequest } from '../../protocol/run-types.js';
import { findStepPlan } from '../../protocol/step-trigger.js';
import { quoteNames } from '../../text.js';
import { type RebasedPosition, rebasePosition } from '../../workflows/flow/rebase.js';
import type { Store } from '../store.js';
import { RunCheckpoints } from './checkpoints.js';
import { type ForkStart, findForkStart, rejectFork } from './fork-start.js';

export interface ForkPosition {
  position: FlowPosition;
  /** The steps that the fork starts with. */
  from: string[];
  /** The steps that may run again without the earlier run's receipts. */
  rerun: Set<string>;
}

export async function findForkPosition(
  store: Store,
  fork: ForkRequest,
  plan: FlowPlan,
  forkKey: string,
): Promise<ForkPosition> {
  await store.runs.joinFamily(fork.key);
  const checkpoints = await RunCheckpoints.read(store, fork.key);
  const start = await findForkStart(checkpoints, fork, plan);
  const { position, started, withdrawn } = rebaseOntoPlan(plan, start, fork, store.clock.now());
  const { key: keyPrefix, position: startPosition } = start.checkpoint;
  const edges = buildEdges(plan);
  const namedStep = fork.from === undefined ? [] : [fork.from];
  const downstream = findReachable(edges, namedStep);
  if (start.arrivals) rejectOverwrittenChanges(fork, checkpoints, position, downstream);

  // Unfinished visits keep their keys but take the fork's epoch, so a failure is retried and a request is asked again.
  const unfinished = (await findUnfinishedVisits(store, fork, checkpoints, keyPrefix)).map(
    ({ step, number, key }): InheritedVisits => ({
      step,
      first: number,
      last: number,
      key: key.slice(0, key.lastIndexOf('/')),
      epoch: forkKey,
    }),
  );
  // A step downstream of the named step inherits only the visits that came before the fork's starting point.
  const inherited = [...unfinished, ...listPastVisits(checkpoints.all, keyPrefix)].flatMap((visits) => {
    const isRedone =
      (visits.step === fork.from && !start.arrivals) || withdrawn.some(({ step }) => step === visits.step);
    const visitsBeforeStart = (getOwn(startPosition.schedule.visits, visits.step) ?? 0) - Number(isRedone);
    const last = downstream.has(visits.step) ? Math.min(visits.last, visitsBeforeStart) : visits.last;
    return last < visits.first ? [] : [{ ...visits, last }];
  });

  const listSteps = (visits: Visit[]): string[] => visits.map(({ step }) => step);
  const from =
    fork.from === undefined ? listSteps(position.active) : started.length > 0 ? listSteps(started) : namedStep;
  // An unfinished visit keeps its receipts, so only its successors are new work, unless the fork changes the state.
  const firstNewSteps = fork.from === undefined && !fork.state ? from.flatMap((step) => edges.get(step) ?? []) : from;
  const root = { key: forkKey, epoch: forkKey };
  return {
    position: {
      ...position,
      errors: {},
      active: position.active.map((visit) => ({ ...visit, ...getVisitKeys(visit, inherited, root) })),
      inherited,
      ancestors: [fork.key, ...checkpoints.ancestors],
      upgrades: undefined,
    },
    from,
    rerun: findReachable(edges, [...namedStep, ...firstNewSteps, ...listSteps(withdrawn)]),
  };
}

/** A fork runs the deployed plan instead of the earlier run's, so that it picks up fixes. */
function rebaseOntoPlan(
  plan: FlowPlan,
  { checkpoint, arrivals }: ForkStart,
  { of, from }: ForkRequest,
  now: number,
): RebasedPosition {
  const { position, plan: oldPlan } = checkpoint;
  if (!arrivals && toCanonicalJson(oldPlan.steps) === toCanonicalJson(plan.steps))
    return { position, started: [], withdrawn: [] };
  // A step that replaces a removed step has other idempotency keys, and so could repeat the removed step's effects.
  const removed = position.active.map(({ step }) => step).filter((step) => !findStepPlan(plan, step));
  if (removed.length > 0 && !arrivals)
    rejectFork(`Run "${of}" was at ${quoteNames(removed)}, which the flow no longer has. Fork from another step.`);
  const options = { from: oldPlan, onto: plan, root: checkpoint, now, target: from, arrivals };
  const rebased = rebasePosition(position, options);
  if ('problem' in rebased)
    rejectFork(`Run "${of}" cannot go on from there. ${rebased.problem} Fork from another step.`);
  return rebased;
}

/** A step that is replayed from its receipts repeats its writes, which would silently undo the fork's state changes. */
function rejectOverwrittenChanges(
  { from, state = {} }: ForkRequest,
  { latest }: RunCheckpoints,
  position: FlowPosition,
  rerun: Set<string>,
): void {
  for (const field of Object.keys(state)) {
    const write = getOwn(latest?.position.state.writes, field);
    if (!write || rerun.has(write.by) || write.count <= (getOwn(position.state.writes, field)?.count ?? 0)) continue;
    rejectFork(
      `A fork from "${from}" takes state.${field} from the recorded step "${write.by}", so it cannot change that field. Fork from "${write.by}" instead.`,
    );
  }
}

/** Finds the visits that were still active when the earlier run ended. */
async function findUnfinishedVisits(
  store: Store,
  fork: ForkRequest,
  checkpoints: RunCheckpoints,
  keyPrefix: string,
): Promise<Visit[]> {
  const last = fork.interrupted ? checkpoints.latest : checkpoints.stopped;
  const active = last?.key === keyPrefix ? last.position.active : [];
  return last === checkpoints.stopped ? active : dropFinishedVisits(store, fork, active);
}

/** A step that launches nothing saves no checkpoint, so in a terminated run only an event shows that it finished. */
async function dropFinishedVisits(store: Store, { key }: ForkRequest, active: Visit[]): Promise<Visit[]> {
  const finished = new Set<string>();
  for await (const { type, source, payload } of store.events.readAll(key)) {
    // Only the root flow's steps count. The steps of sub-flows have longer source paths.
    if (source.split('/').length !== 2) continue;
    if (type === 'step.started') finished.delete(payload.step);
    if (type === 'step.finished' || (type === 'step.failed' && payload.label)) finished.add(payload.step);
  }
  return active.filter(({ step }) => !finished.has(step));
}

/** Lists every visit made or inherited under one key prefix. A `restart` gives the flow a new prefix. */
function listPastVisits(checkpoints: Checkpoint[], keyPrefix: string): InheritedVisits[] {
  const matching = checkpoints.filter(({ key }) => key === keyPrefix);
  const visitsByStep = new Map<string, InheritedVisits>();
  for (const { position, key, epoch } of matching) {
    for (const [step, count] of Object.entries(position.schedule.visits))
      visitsByStep.set(step, { step, first: 1, last: Math.max(count, visitsByStep.get(step)?.last ?? 0), key, epoch });
  }
  return [...(matching[0]?.position.inherited ?? []), ...visitsByStep.values()];
}
