// The work that the chaos suite runs: a flow with a crew as its child, a chain of plain steps, four effects and
// the undos of three of them.
import axios from 'axios';
import { agent, crew, flow, NonRetryableError, or, project, task, tool } from 'evercrew';
import Stripe from 'stripe';
import { z } from 'zod';
import type { Granularity } from './options.js';
import { getUndoTrigger, isHeavy, PROPOSED_AMOUNT, UNDO_SUFFIX } from './orders.js';
import type { ToolRequest } from './service.js';

/** The recording service. */
const service = process.env.CHAOS_SERVICE ?? '';
const headers = { authorization: `Bearer ${process.pid}` };

async function post(path: string, body: object, signal: AbortSignal): Promise<unknown> {
  const response = await fetch(`${service}/${path}`, {
    method: 'POST',
    headers,
    body: JSON.stringify(body),
    signal,
  });
  return response.json();
}

const input = z.object({ order: z.string() });
const toolInput = input.extend({ amount: z.number() });
type Arguments = z.output<typeof toolInput>;
/** The service answers each effect with a ticket, which the effect's undo has to hand back. */
type Result = { ticket: string };
type Context = { idempotencyKey: string; signal: AbortSignal };

type Send = (call: ToolRequest, signal: AbortSignal) => Promise<unknown>;

const withFetch: Send = (call, signal) => post('effect', call, signal);

/** Hides the client's error, as much code does, so that only the call's traffic shows what happened. */
const withAxios: Send = (call, signal) =>
  axios.post(`${service}/effect`, call, { headers, signal, proxy: false }).then(
    ({ data }) => data,
    () => Promise.reject(new Error('The parcel could not be booked.')),
  );

/** Stripe's client sends a request again by itself after a reset, under an `Idempotency-Key` of its own. */
const withStripe: Send = ({ amount, ...metadata }) => {
  const { hostname: host, port } = new URL(service);
  const stripe = new Stripe(String(process.pid), { host, port, protocol: 'http', maxNetworkRetries: 0, timeout: 5000 });
  return stripe.charges.create({ amount, currency: 'usd', metadata });
};

function effect(name: string, send: Send = withFetch) {
  const run = async (args: Arguments, { idempotencyKey: key, signal }: Context): Promise<Result> => {
    const { ticket } = (await send({ tool: name, ...args, key, begunAt: Date.now() }, signal)) as Result;
    return { ticket };
  };
  return { name, description: `Does the step "${name}" for an order.`, input: toolInput, run };
}

function createUndo(name: string, send: Send = withFetch) {
  return (args: Arguments, { ticket }: Result, { idempotencyKey: key, signal }: Context) =>
    send({ tool: `${name}${UNDO_SUFFIX}`, ...args, ticket, key, begunAt: Date.now() }, signal);
}

/** Blocks the event loop if the reply says so, as a long computation would. It leaves the cores to the other workers. */
const withBlocking: Send = async (call, signal) => {
  const { blockMs = 0, ticket } = (await withFetch(call, signal)) as Result & { blockMs?: number };
  if (blockMs > 0) {
    // The suite counts a stall only if it takes place.
    await new Promise((resolve) => process.send?.({ blocking: call.order }, resolve));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
  }
  return { ticket };
};

const reserve = tool({ ...effect('reserve', withBlocking), effect: 'idempotent', undo: createUndo('reserve') });
const notify = tool({ ...effect('notify'), effect: 'once', approval: { editable: ['amount'] } });
const charge = tool({
  ...effect('charge', withStripe),
  effect: 'once',
  approval: { editable: ['amount'] },
  undo: createUndo('charge'),
  reconcile: async ({ order }, { signal }) =>
    (await post('lookup', { tool: 'charge', order }, signal)) as { happened: boolean; result: Result },
});
const ship = tool({ ...effect('ship', withAxios), effect: 'once', undo: createUndo('ship', withAxios) });

const toOrderArguments = ({ input: { order } }: { input: z.output<typeof input> }) => ({
  order,
  amount: PROPOSED_AMOUNT,
});

/** Each release has other prompts, another limit and another step function. All but the first have a further step. */
export function createProject({ release, granularity }: { release: number; granularity: Granularity }) {
  const clerk = agent({
    role: 'Clerk',
    goal: 'Prepare orders.',
    backstory: `You follow edition ${release} of the handbook.`,
    llm: 'openai/chaos',
    tools: [reserve, notify],
    maxIter: 20 + release,
  });
  const expectedOutput = `A note on form ${release}.`;
  const preparing = crew({
    name: 'preparing',
    tasks: [task({ name: 'prepare', description: 'Prepare [{order}].', expectedOutput, agent: clerk })],
  });

  // Each plain step adds its name to `trail`, so a write that is lost or applied twice shows in the run's result.
  const state = z.object({ trail: z.array(z.string()).default([]), tariff: z.number().default(0) });
  const labels = ['light', 'heavy', 'declined', 'kept', 'returned'] as const;
  const first = flow({ name: 'fulfil', input, state, labels, undoOn: ['failed'] })
    .crew('prepare', { crew: preparing })
    .listen('weigh', { on: 'prepare', run: ({ state }) => void state.trail.push('weigh') })
    .listen('price', {
      on: 'weigh',
      retry: 3,
      run: async ({ input: { order }, state, signal }) => {
        state.trail.push('price');
        state.tariff = release;
        await post('price', { order }, signal);
      },
    })
    .router('sort', {
      on: 'price',
      emit: ['light', 'heavy'],
      run: ({ input: { order } }) => (isHeavy(order) ? 'heavy' : 'light'),
    })
    .listen('surcharge', { on: 'heavy', run: ({ state }) => void state.trail.push('surcharge') })
    .action('charge', {
      on: or('light', 'surcharge'),
      tool: charge,
      args: toOrderArguments,
      retry: 3,
      onRejected: 'declined',
    })
    .action('ship', { on: 'charge', tool: ship, args: toOrderArguments, retry: 3 })
    .router('deliver', {
      on: 'ship',
      emit: ['kept', 'returned'],
      run: ({ input: { order } }) => {
        if (getUndoTrigger(order) === 'failure') throw new NonRetryableError('The parcel is lost.', { code: 'lost' });
        return getUndoTrigger(order) === 'end' ? 'returned' : 'kept';
      },
    })
    .end('shipped', { on: 'kept', output: ({ state }) => state.trail })
    .end('refunded', { on: 'returned', undo: true, output: ({ state }) => state.trail })
    .end('unpaid', { on: 'declined', output: ({ state }) => state.trail });
  const fulfil = release === 0 ? first : first.listen('file', { on: 'charge', run: () => 'filed' });

  return project({ flows: [fulfil], ...(granularity === 'task' && { granularity }) });
}
