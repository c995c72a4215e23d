import type { CrewCheckpoint } from '../plan/crew.js';
import { EvercrewError, quoted } from '../plan/failure.js';
import { type Checkpoint, type FlowPlan, type FlowPosition, type Inheritance, keysOf } from '../plan/flow.js';
import { edgesOf, reachable } from '../plan/graph.js';
import { own } from '../plan/json.js';
import type { ForkPreview } from '../plan/reads.js';
import type { ForkRequest } from '../plan/run.js';
import type { Store } from './open.js';

function refuse(message: string): never {
  throw new EvercrewError('bad_fork', message);
}

/**
 * Where a fork of a flow begins. From a named step, that step and all that follows it are new work under the
 * fork's own key. From where the run stopped, the unfinished visits keep their keys, and so their receipts.
 */
export async function forkPosition(
  store: Store,
  fork: ForkRequest,
  plan: FlowPlan,
  key: string,
): Promise<FlowPosition> {
  await store.runs.joinFamilyOf(fork.key);
  const { from } = fork;
  const names = plan.steps.map(({ name }) => name);
  const checkpoints = await store.records.list('checkpoint', fork.key);
  const stopped = await store.records.get('checkpoint', `${fork.key}//stopped`);
  const elders = checkpoints.find(({ position }) => position.ancestors)?.position.ancestors ?? [];

  let start = stopped?.position.active.length && !stopped.ended ? stopped : undefined;
  if (from !== undefined) {
    if (!names.includes(from)) refuse(`Flow "${plan.name}" has no step "${from}". Its steps are ${quoted(names)}.`);
    start =
      (await store.records.get('checkpoint', `${fork.key}/${from}`)) ??
      (await borrow(store, fork.key, elders, from, checkpoints));
    if (!start) refuse(`Run "${fork.of}" never reached step "${from}", so there is no snapshot to start from.`);
  }
  if (!start)
    refuse(`Run "${fork.of}" did not stop in the middle of a step. Name the step to go on from: ${quoted(names)}.`);

  const { position, key: life } = start;
  const unfinished = (stopped?.key === life ? stopped.position.active : []).map(
    // Under a new epoch, a visit that failed is tried again, and a request that was withdrawn is asked again.
    ({ step, number, key: old }): Inheritance => ({
      step,
      first: number,
      last: number,
      key: old.slice(0, old.lastIndexOf('/')),
      epoch: key,
    }),
  );
  const anew = reachable(edgesOf(plan), from === undefined ? [] : [from]);
  const inherited = [...unfinished, ...visitsMade(checkpoints, life)].flatMap((visits) => {
    const before = (own(position.schedule.visits, visits.step) ?? 0) - Number(visits.step === from);
    const last = anew.has(visits.step) ? Math.min(visits.last, before) : visits.last;
    return last < visits.first ? [] : [{ ...visits, last }];
  });
  const active = position.active.map((visit) => ({ ...visit, ...keysOf(visit, inherited, { key, epoch: key }) }));
  return { ...position, errors: {}, active, inherited, ancestors: [fork.key, ...elders] };
}

/** The snapshot of a step that ran before this run was itself forked, if that visit is still the step's latest. */
async function borrow(
  store: Store,
  run: string,
  elders: string[],
  step: string,
  checkpoints: Checkpoint[],
): Promise<Checkpoint | undefined> {
  const visits = own(checkpoints.find(({ key }) => key === run)?.position.schedule.visits ?? {}, step);
  for (const elder of elders) {
    const position = (await store.records.get('checkpoint', `${elder}/${step}`))?.position;
    if (position && own(position.schedule.visits, step) === visits) return { position, key: run, epoch: run };
  }
  return undefined;
}

/** Every visit of one life of a run, with the keys that it had. A `restart` begins another life. */
function visitsMade(checkpoints: Checkpoint[], life: string): Inheritance[] {
  const within = checkpoints.filter(({ key }) => key === life);
  const made = new Map<string, Inheritance>();
  for (const { position, key, epoch } of within) {
    for (const [step, count] of Object.entries(position.schedule.visits))
      made.set(step, { step, first: 1, last: Math.max(count, made.get(step)?.last ?? 0), key, epoch });
  }
  return [...(within[0]?.position.inherited ?? []), ...made.values()];
}

/** The outputs that a replay of a crew keeps. Tasks are matched by name, never by position. */
export async function replayedTasks(
  store: Store,
  fork: ForkRequest,
  order: string[],
): Promise<CrewCheckpoint & { from: string }> {
  await store.runs.joinFamilyOf(fork.key);
  const checkpoint = await store.records.get('crew', fork.key);
  if (!checkpoint) refuse(`Run "${fork.of}" has no stored task outputs to replay from.`);
  if (fork.state) refuse('A crew has no state to change.');
  const stored = (name: string) => checkpoint.tasks.find((task) => task.name === name);
  const from = fork.from ?? order.find((name) => !stored(name));
  if (from === undefined)
    refuse(`Run "${fork.of}" finished every task. Name the task to replay from: ${quoted(order)}.`);
  if (!order.includes(from)) refuse(`The crew has no task "${from}". Its tasks are ${quoted(order)}.`);
  const kept = fork.from === undefined ? order.filter(stored) : order.slice(0, order.indexOf(from));
  const missing = kept.filter((name) => !stored(name));
  if (missing.length > 0) {
    refuse(
      `Run "${fork.of}" has no output for ${quoted(missing)}, which comes before "${from}". Replay from "${missing[0]}".`,
    );
  }
  return { ...checkpoint, from, tasks: kept.flatMap((name) => stored(name) ?? []) };
}

export async function previewFork(store: Store, fork: ForkRequest): Promise<ForkPreview> {
  const plan = await store.records.get('plan', fork.key);
  if (!plan) refuse(`The store holds nothing of run "${fork.of}" to start from.`);
  let from: string[];
  let anew: Set<string>;
  let runs = [fork.key];
  if (plan.kind === 'flow') {
    const { active, ancestors = runs } = await forkPosition(store, fork, plan, '');
    runs = ancestors;
    from = fork.from === undefined ? active.map(({ step }) => step) : [fork.from];
    const edges = edgesOf(plan);
    // An unfinished visit keeps its receipts, unless changed state gives it other work.
    anew = reachable(
      edges,
      fork.from === undefined && !fork.state ? from.flatMap((step) => edges.get(step) ?? []) : from,
    );
  } else {
    const order = plan.tasks.map(({ name }) => name);
    from = [fork.from ?? (await replayedTasks(store, fork, order)).from];
    // The deployed crew may have tasks that this run's plan lacks; the new run checks those names.
    if (fork.from === undefined || order.includes(fork.from)) await replayedTasks(store, fork, order);
    anew = new Set(fork.from === undefined ? [] : order.slice(Math.max(0, order.indexOf(fork.from))));
  }
  const effects = await Promise.all(runs.toReversed().map((run) => store.receipts.effects(run)));
  const repeats = effects
    .flat()
    .filter(
      ({ source, state, resource }) =>
        state !== 'failed' && resource === undefined && anew.has(source.split(/[/[]/)[1] ?? ''),
    );
  return { from: [...new Set(from)], repeats };
}
