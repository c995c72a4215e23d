// The work that the chaos suite runs: a flow with a crew as its child, and one tool of each effect class.
import { agent, crew, flow, project, task, tool } from 'evercrew';
import { z } from 'zod';

/** The recording service. Only workers have it, and only they call it. */
const service = process.env.CHAOS_SERVICE ?? '';

async function post(path: string, body: object, signal: AbortSignal): Promise<unknown> {
  const response = await fetch(`${service}/${path}`, {
    method: 'POST',
    headers: { 'x-worker': String(process.pid) },
    body: JSON.stringify(body),
    signal,
  });
  return response.json();
}

const input = z.object({ order: z.string() });
type Context = { idempotencyKey: string; signal: AbortSignal };

function effect(name: string) {
  const run = ({ order }: z.output<typeof input>, { idempotencyKey: key, signal }: Context) =>
    post('effect', { tool: name, order, key }, signal);
  return { name, description: `Does the step "${name}" for an order.`, input, run };
}

const reserve = tool({ ...effect('reserve'), effect: 'idempotent' });
const notify = tool({ ...effect('notify'), effect: 'once', approval: true });
const charge = tool({
  ...effect('charge'),
  effect: 'once',
  approval: true,
  reconcile: async ({ order }, { signal }) =>
    (await post('lookup', { tool: 'charge', order }, signal)) as { happened: boolean },
});
const ship = tool({ ...effect('ship'), effect: 'once' });

const clerk = agent({
  role: 'Clerk',
  goal: 'Prepare orders.',
  backstory: 'You are thorough.',
  llm: 'openai/chaos',
  tools: [reserve, notify],
});

const preparing = crew({
  name: 'preparing',
  tasks: [task({ name: 'prepare', description: 'Prepare [{order}].', expectedOutput: 'A note.', agent: clerk })],
});

const forOrder = ({ input: { order } }: { input: z.output<typeof input> }) => ({ order });

export const fulfil = flow({ name: 'fulfil', input, labels: ['declined'] })
  .crew('prepare', { crew: preparing })
  .action('charge', { on: 'prepare', tool: charge, args: forOrder, onRejected: 'declined' })
  .action('ship', { on: 'charge', tool: ship, args: forOrder })
  .end('shipped', { on: 'ship' })
  .end('cancelled', { on: 'declined' });

export default project({ flows: [fulfil] });
