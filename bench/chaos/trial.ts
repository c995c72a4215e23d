// One trial: runs orders through a real server and real workers while injecting faults, and then audits the calls.
import { setMaxListeners } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Client, connect } from 'evercrew/client';
import { attributeToStalls } from './attribution.js';
import {
  checkEnding,
  collectBooks,
  findLateEffects,
  findRepeatedModelCalls,
  formatCallName,
  listCallsInDoubt,
} from './audit.js';
import { BOOK_CHECKS, listCutOffEffects, type OrderBooks } from './audit-books.js';
import { orderFaults } from './fault-order.js';
import { type Fault, Faults } from './faults.js';
import { Fleet } from './fleet.js';
import { Operator } from './operator.js';
import type { ChaosOptions } from './options.js';
import { isUndo, PROPOSED_AMOUNT } from './orders.js';
import { createSeededRandom, type SeededRandom } from './random.js';
import type { Report } from './report.js';
import { RecordingService } from './service.js';

/** Once the time is up nothing new begins, and a run that has not ended this much later is lost. */
const DRAIN_SECONDS = 180;

interface Trial {
  options: ChaosOptions;
  random: SeededRandom;
  service: RecordingService;
  fleet: Fleet;
  client: Client;
  operator: Operator;
}

export async function runTrial(options: ChaosOptions): Promise<Report> {
  const startedAt = Date.now();
  const signal = AbortSignal.timeout((options.seconds + DRAIN_SECONDS) * 1000);
  const timeUp = AbortSignal.timeout(options.seconds * 1000);
  setMaxListeners(0, signal, timeUp);
  const random = createSeededRandom(options.seed);
  const home = await mkdtemp(join(tmpdir(), 'evercrew-chaos-'));
  const service = new RecordingService();
  const fleet = await Fleet.start({ ...options, home, service: await service.listen() });
  // A frozen worker cannot notice that this process has gone.
  const interrupt = () => void fleet.stop().then(() => process.exit(130));
  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);

  let hasPassed = false;
  try {
    const client = await connect({ address: fleet.address, store: fleet.store, folder: home, onProgress: () => {} });
    const operator = new Operator(client, service, fleet, random, signal);
    const trial = { options, random, service, fleet, client, operator };
    const { orders, faults } = await runUnderFaults(trial, timeUp);
    const { counts, problems } = await auditTrial(trial, orders, faults);
    await client.close();

    hasPassed = problems.length === 0;
    if (!hasPassed) {
      const { effectCalls, modelCalls } = service;
      const books = { faults, effectCalls, modelCalls: [...modelCalls], unknown: [...operator.unknown.values()] };
      await writeFile(join(home, 'books.json'), JSON.stringify(books, undefined, 1));
      problems.unshift(
        `The logs and databases are in ${[home, fleet.database?.folder].filter(Boolean).join(' and ')}.`,
      );
    }
    const store = `${options.postgres ? 'PostgreSQL' : 'SQLite'}${options.network ? ', network namespaces' : ''}`;
    const title = `seed ${options.seed}, ${store}, ${options.granularity}`;
    return { title, faults, counts, problems, seconds: (Date.now() - startedAt) / 1000 };
  } finally {
    await fleet.stop();
    service.close();
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
    if (hasPassed) await Promise.all([rm(home, { recursive: true, force: true }), fleet.database?.remove()]);
  }
}

/** Runs and faults keep pace: runs are added for as long as faults are due, so that every fault meets live work. */
async function runUnderFaults(
  { options, random, service, fleet, operator }: Trial,
  timeUp: AbortSignal,
): Promise<{ orders: string[]; faults: Fault[] }> {
  const faults = new Faults(fleet, service, operator, random, timeUp);
  const kinds = orderFaults(options.kinds, random);
  const orders: string[] = [];
  let begun = 0;

  const attendOrders = async (): Promise<void> => {
    while (!timeUp.aborted && (orders.length < options.runs || faults.made.length < options.faults)) {
      const order = `order-${orders.length}`;
      if (orders.push(order) % 50 === 0) console.error(`${orders.length} runs started, ${faults.made.length} faults`);
      await operator.attend(order);
    }
  };
  const injectFaults = async (): Promise<void> => {
    while (begun < options.faults && !timeUp.aborted) {
      const runsDue = (begun++ * options.runs) / options.faults;
      while (orders.length < runsDue && !timeUp.aborted) await sleep(50);
      await faults.inject(kinds.next().value);
    }
  };
  await Promise.all([
    ...Array.from({ length: options.concurrency }, attendOrders),
    ...Array.from({ length: options.overlap }, injectFaults),
  ]);
  // A worker that has only just woken may still act for a run that has ended.
  await fleet.awaitAllAwake();
  return { orders, faults: faults.made };
}

async function auditTrial(
  { options, service, fleet, client, operator }: Trial,
  orders: string[],
  faults: Fault[],
): Promise<Pick<Report, 'counts' | 'problems'>> {
  const store = { isSqlite: !options.postgres };
  const repeats = await findRepeatedModelCalls(service, operator, client, faults, store);
  const late = await findLateEffects(service, operator, fleet.address);
  const books = new Map<string, OrderBooks>();
  for (const order of operator.results.keys()) books.set(order, await collectBooks(order, service, operator, client));
  const listDuplicates = (names: string[]) =>
    names.flatMap((name) => (service.effects.get(name) === 1 ? [] : `${name} x${service.effects.get(name)}`));
  const effects = [...service.effects.keys()].filter((name) => !isUndo(name));
  const undos = [...service.effects.keys()].filter(isUndo);
  const violations: Record<string, string[]> = {
    'runs lost': orders.flatMap((order) => {
      const problem = checkEnding(order, service, operator);
      return problem === undefined ? [] : [`${order}: ${problem}`];
    }),
    'duplicate effects': listDuplicates(effects),
    'duplicate undos': listDuplicates(undos),
    'unapproved effects': service.unapproved,
    'effects begun after their run ended': late.begunAfterEnd.map(({ order, tool }) => `${order}/${tool}`),
    'recorded model calls repeated': repeats.afterRecording.map(formatCallName),
  };
  for (const [name, check] of Object.entries(BOOK_CHECKS))
    violations[name] = [...books].flatMap(([order, one]) => check(one).map((problem) => `${order}: ${problem}`));

  const inDoubt = listCallsInDoubt(service, operator);
  const [lostToStalls, doubtedForStalls] = [
    attributeToStalls(repeats.lostInFlight, faults, store),
    attributeToStalls(inDoubt, faults, store),
  ];
  const asked = [...operator.unknown.values()];
  const countCancelled = (status: string) =>
    [...operator.cancelled].filter((order) => operator.results.get(order)?.status === status).length;
  const undone = [...books.values()].filter(({ isUndoDue }) => isUndoDue);
  const counts = {
    runs: orders.length,
    '  ended as cancelled': countCancelled('cancelled'),
    '  completed before a cancel took hold': countCancelled('completed'),
    '  undone': undone.length,
    '  undone after a cancel': undone.filter(({ wasCancelled }) => wasCancelled).length,
    effects: effects.length,
    '  with an edited amount': effects.filter((name) => (service.approved.get(name) ?? Infinity) < PROPOSED_AMOUNT)
      .length,
    '  cut off by a cancel, and not undone': undone.flatMap(listCutOffEffects).length,
    undos: undos.length,
    '  faults that hit one': faults.filter(({ what }) => isUndo(what)).length,
    'model calls': service.modelCalls.size,
    ...Object.fromEntries(Object.entries(violations).map(([name, found]) => [name, found.length])),
    'effects that arrived after their run ended': late.begunBeforeEnd.length,
    'model calls sent on waking': repeats.onWaking.length,
    'model calls lost in flight': repeats.lostInFlight.length,
    '  in a race with a late reply': repeats.raced,
    '  lost to a stall alone': lostToStalls.alone,
    '  lost to a stall or another fault': lostToStalls.shared,
    'idempotent calls sent again': service.deduplicated,
    'unknown outcomes': inDoubt.length,
    '  due to a stall alone': doubtedForStalls.alone,
    '  due to a stall or another fault': doubtedForStalls.shared,
    'questions to the operator about them': asked.length,
    '  answered "done"': asked.filter(({ answer }) => answer === 'done').length,
    'workers that ended by themselves': fleet.crashes,
    'drains ended by SIGKILL': fleet.drainsCutShort,
  };

  const problems = Object.entries(violations).flatMap(([name, found]) => found.map((one) => `${name}: ${one}`));
  if (orders.length < options.runs || faults.length < options.faults)
    problems.push(`The time ran out before all runs and faults had begun. Raise --seconds above ${options.seconds}.`);
  if (fleet.crashes > 0) problems.push('A worker ended by itself, or failed to shut down.');
  return { counts, problems };
}
