import type { CrewCheckpoint } from '../plan/crew.js';
import { EvercrewError, quoted } from '../plan/failure.js';
import type { Checkpoint, FlowPlan, FlowPosition } from '../plan/flow.js';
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
  const stopped = await store.records.get('checkpoint', `${fork.key}//stopped`);
  const names = plan.steps.map(({ name }) => name);
  if (fork.from === undefined) {
    if (!stopped?.position.active.length) {
      refuse(`Run "${fork.of}" did not stop in the middle of a step. Name the step to go on from: ${quoted(names)}.`);
    }
    return {
      ...stopped.position,
      errors: {},
      active: stopped.position.active.map((visit) => ({ ...visit, epoch: key })),
    };
  }
  const { from } = fork;
  if (!names.includes(from)) refuse(`Flow "${plan.name}" has no step "${from}". Its steps are ${quoted(names)}.`);
  const checkpoint = await store.records.get('checkpoint', `${fork.key}/${from}`);
  if (!checkpoint) refuse(`Run "${fork.of}" never reached step "${from}", so there is no snapshot to start from.`);
  const { position } = checkpoint;
  const anew = reachable(edgesOf(plan), [from]);
  const inherited = Object.entries(await visitsMade(store, fork.key)).flatMap(([step, upTo]) =>
    anew.has(step)
      ? []
      : [[step, own(position.inherited, step) ?? { key: checkpoint.key, epoch: checkpoint.epoch, upTo }] as const],
  );
  const active = position.active.map((visit) =>
    visit.step === from ? { ...visit, key: `${key}/${from}#${visit.number}`, epoch: key } : visit,
  );
  return { ...position, errors: {}, active, inherited: Object.fromEntries(inherited) };
}

async function visitsMade(store: Store, run: string): Promise<Record<string, number>> {
  const most = new Map<string, number>();
  for (const { position } of (await store.records.list('checkpoint', run)) satisfies Checkpoint[]) {
    for (const [step, count] of Object.entries(position.schedule.visits))
      most.set(step, Math.max(count, most.get(step) ?? 0));
  }
  return Object.fromEntries(most);
}

/** The outputs that a replay of a crew keeps. Tasks are matched by name, never by position. */
export async function replayedTasks(
  store: Store,
  fork: ForkRequest,
  order: string[],
): Promise<CrewCheckpoint & { from: string }> {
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
  if (plan.kind === 'flow') {
    const { active } = await forkPosition(store, fork, plan, '');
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
  const repeats = (await store.receipts.effects(fork.key)).filter(
    ({ source, state, resource }) =>
      state !== 'failed' && resource === undefined && anew.has(source.split(/[/[]/)[1] ?? ''),
  );
  return { from: [...new Set(from)], repeats };
}
