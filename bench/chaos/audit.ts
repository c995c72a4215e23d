// Compares the recording service's log of calls with what each run should have done.
import { isDeepStrictEqual } from 'node:util';
import { Connection, WorkflowClient } from '@temporalio/client';
import type { Client } from 'evercrew/client';
import { type Loss, wasCommitHeldUp } from './attribution.js';
import type { OrderBooks } from './audit-books.js';
import type { Fault } from './faults.js';
import type { Operator } from './operator.js';
import { getUndoTrigger, isHeavy, isUndo } from './orders.js';
import type { EffectCall, ModelCall, RecordingService } from './service.js';

const WAKING_MS = 1500;

export const formatCallName = ({ order, turn }: ModelCall): string => `${order}/${turn}`;

/** Says what is wrong with the way in which a run ended, if anything is. */
export function checkEnding(order: string, service: RecordingService, operator: Operator): string | undefined {
  const { status = 'unfinished', outcome, error, output: trail } = operator.results.get(order) ?? {};
  const charged = operator.approves(order, 'charge');
  const due = { reserve: true, notify: operator.approves(order, 'notify'), charge: charged, ship: charged };
  const happened = (tool: string) => service.effects.has(`${order}/${tool}`);

  const trigger = getUndoTrigger(order);
  const { status: undoStatus = 'unfinished' } = operator.undoResults.get(order) ?? {};
  if (status !== 'unfinished' && trigger === 'request' && undoStatus !== 'completed')
    return `its undo is ${undoStatus}`;

  if (status === 'cancelled' && operator.cancelled.has(order)) {
    // It may have stopped anywhere, but it must not have passed over an effect on its way.
    const expected = Object.entries(due).flatMap(([tool, isDue]) => (isDue ? [tool] : []));
    const done = Object.keys(due).filter(happened);
    return isDeepStrictEqual(done, expected.slice(0, done.length)) ? undefined : `cancelled after ${done.join(', ')}`;
  }
  if (charged && trigger === 'failure') {
    if (status !== 'failed' || error?.code !== 'lost') return `${status} ${error?.message ?? ''}`;
  } else {
    if (status !== 'completed') return `${status} ${error?.message ?? ''}`;
    if (outcome !== (charged ? (trigger === 'end' ? 'refunded' : 'shipped') : 'unpaid')) return `ended at ${outcome}`;
    if (!isDeepStrictEqual(trail, ['weigh', 'price', ...(isHeavy(order) ? ['surcharge'] : [])]))
      return `its steps wrote ${JSON.stringify(trail)}`;
  }
  const wrong = Object.entries(due).filter(([tool, isDue]) => happened(tool) !== isDue);
  return wrong.length > 0 ? `wrong effects (${wrong.map(([tool]) => tool).join(', ')})` : undefined;
}

/** Gathers what the service and Evercrew each say about an order whose run has ended. */
export async function collectBooks(
  order: string,
  service: RecordingService,
  operator: Operator,
  client: Client,
): Promise<OrderBooks> {
  const calls = service.effectCalls.filter((call) => call.order === order);
  const readByTool = <Value>(values: Map<string, Value>) =>
    Object.fromEntries(calls.map(({ tool }) => [tool, values.get(`${order}/${tool}`)]));
  const { status, outcome, undo } = operator.results.get(order) ?? {};
  const wasCancelled = status === 'cancelled';
  const undoesItself = wasCancelled ? operator.cancelsWithUndo(order) : status === 'failed' || outcome === 'refunded';
  return {
    calls,
    approved: readByTool(service.approved),
    tickets: readByTool(service.tickets),
    isUndoDue: undoesItself || getUndoTrigger(order) === 'request',
    wasCancelled,
    report: operator.undoResults.get(order)?.undo ?? undo,
    receipts: await (await client.get(order)).receipts(),
  };
}

/** Finds the effects and undos that reached the service after Temporal had closed the run that made them. */
export async function findLateEffects(
  { effectCalls }: RecordingService,
  { results, undoResults }: Operator,
  address: string,
): Promise<Record<'begunAfterEnd' | 'begunBeforeEnd', EffectCall[]>> {
  const connection = Connection.lazy({ address });
  const workflows = new WorkflowClient({ connection });
  const ends = new Map<string, number | undefined>();
  for (const { id } of [...results.values(), ...undoResults.values()])
    ends.set(id, (await workflows.getHandle(id).describe()).closeTime?.getTime());
  await connection.close();
  const isAfterEnd = ({ order, tool }: EffectCall, time: number) =>
    time > (ends.get((isUndo(tool) ? undoResults.get(order)?.id : undefined) ?? order) ?? Infinity);
  const late = effectCalls.filter((call) => isAfterEnd(call, call.at));
  return {
    begunAfterEnd: late.filter((call) => isAfterEnd(call, call.begunAt)),
    begunBeforeEnd: late.filter((call) => !isAfterEnd(call, call.begunAt)),
  };
}

/** Sorts the model calls that asked a turn again by why that happened. */
export async function findRepeatedModelCalls(
  { modelCalls }: RecordingService,
  { results }: Operator,
  client: Client,
  faults: Fault[],
  store: { isSqlite: boolean },
): Promise<{ afterRecording: ModelCall[]; onWaking: ModelCall[]; lostInFlight: Loss[]; raced: number }> {
  // A turn was asked again although its reply was known, if the conversation had gone on from it or the run had
  // already announced it. A reply that had not reached the store is lost in flight, and may be paid for again.
  const turns = new Map<string, ModelCall[]>();
  for (const call of modelCalls) turns.set(formatCallName(call), [...(turns.get(formatCallName(call)) ?? []), call]);
  const late = new Set([...modelCalls].filter(({ overtaken }) => overtaken));
  const lostInFlight: Loss[] = [];
  let raced = 0;
  for (const calls of turns.values()) {
    for (const [index, { order, turn, worker, at }] of calls.entries()) {
      const next = calls[index + 1];
      if (!next || late.has(next)) continue;
      const announcedAt = results.has(order) ? await findTurnTime(client, order, turn) : Infinity;
      const loss = { order, worker, from: at, until: next.at };
      // Any call before the announcement may be the one whose reply it announced.
      const isRace = () =>
        calls.some(
          (one) =>
            one.at <= announcedAt && wasCommitHeldUp({ ...loss, worker: one.worker, from: one.at }, faults, store),
        );
      if (announcedAt >= next.at) lostInFlight.push(loss);
      else if (!isRace()) late.add(next);
      else {
        lostInFlight.push(loss);
        raced++;
      }
    }
  }
  // No check can stop a request that a worker was in the act of sending when it froze. It goes out as the worker wakes.
  const wasFrozen = (call: ModelCall): boolean =>
    faults.some(
      ({ kind, worker, from, until = Infinity }) =>
        kind === 'freeze' && worker === call.worker && call.at >= from && call.at < until + WAKING_MS,
    );
  return {
    afterRecording: [...late].filter((call) => !wasFrozen(call)),
    onWaking: [...late].filter(wasFrozen),
    lostInFlight,
    raced,
  };
}

async function findTurnTime(client: Client, order: string, turn: number): Promise<number> {
  for await (const { type, payload, time } of (await client.get(order)).events())
    if (type === 'agent.turn' && payload.turn === turn + 1) return Date.parse(time);
  return Infinity;
}

/** The `once` calls whose outcome was put to `reconcile` or to the operator, each counted once. */
export function listCallsInDoubt(service: RecordingService, operator: Operator): Loss[] {
  const doubts = new Map<string, Loss>();
  for (const { order, tool, at } of [...service.lookups, ...operator.unknown.values()]) {
    const call = service.effectCalls.findLast((one) => one.order === order && one.tool === tool && one.at <= at);
    // A call that never arrived was begun after the run's previous call, on a worker that the service cannot name.
    const previous = [...service.effectCalls, ...service.modelCalls].filter(
      (one) => one.order === order && one.at <= at,
    );
    const from = call?.at ?? Math.max(...previous.map((one) => one.at));
    const key = `${order}/${tool}/${from}`;
    if (!doubts.has(key)) doubts.set(key, { order, worker: call?.worker, from, until: at });
  }
  return [...doubts.values()];
}
