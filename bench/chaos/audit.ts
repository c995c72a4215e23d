// Holds the service's books against what each run should have done.
import type { Client } from 'evercrew/client';
import type { Operator } from './operator.js';
import type { Service } from './service.js';

export interface Audit {
  /** Each list must be empty. */
  violations: Record<'runsLost' | 'duplicateEffects' | 'unapprovedEffects' | 'recordedCallsRepeated', string[]>;
  modelCallsLostInFlight: number;
}

export async function audit(orders: string[], service: Service, operator: Operator, client: Client): Promise<Audit> {
  const runsLost = orders.flatMap((order) => {
    const { status = 'unfinished', outcome, error } = operator.results.get(order) ?? {};
    const charged = operator.approves(order, 'charge');
    if (status !== 'completed') return [`${order}: ${status} ${error?.message ?? ''}`];
    if (outcome !== (charged ? 'shipped' : 'cancelled')) return [`${order}: ended at ${outcome}`];
    const due = { reserve: true, notify: operator.approves(order, 'notify'), charge: charged, ship: charged };
    const wrong = Object.entries(due).filter(([tool, isDue]) => service.effects.has(`${order}/${tool}`) !== isDue);
    return wrong.length > 0 ? [`${order}: wrong effects (${wrong.map(([tool]) => tool).join(', ')})`] : [];
  });

  // A turn was asked again although its reply was known, if the conversation had gone on from it or the run had
  // already announced it. A reply that never reached the store is lost in flight, and may be paid for again.
  const repeated = new Set(service.askedAgain);
  const turns = new Map<string, number[]>();
  for (const { order, turn, at } of service.modelCalls)
    turns.set(`${order}/${turn}`, [...(turns.get(`${order}/${turn}`) ?? []), at]);
  for (const [name, times] of turns) {
    const [order = '', turn] = name.split('/');
    if (times.length === 1 || !operator.results.has(order)) continue;
    for await (const { type, payload, time } of (await client.get(order)).events()) {
      const announces = type === 'agent.turn' && payload.turn === Number(turn) + 1;
      if (announces && Date.parse(time) < Math.max(...times)) repeated.add(name);
    }
  }

  return {
    violations: {
      runsLost,
      duplicateEffects: [...service.effects].flatMap(([name, count]) => (count > 1 ? [`${name} x${count}`] : [])),
      unapprovedEffects: service.unapproved,
      recordedCallsRepeated: [...repeated],
    },
    modelCallsLostInFlight: service.modelCalls.length - turns.size - repeated.size,
  };
}
