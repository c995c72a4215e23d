// A project with every kind of request and of node, for the tests of the console and of its routes.

import { agent, crew, file, flow, NoEffectError, type ProjectOptions, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

/** Every effect, in order. */
export const effects: unknown[] = [];
export const faults = { isRateServiceDown: true };
export const HOSTILE_TEXT =
  '<img src=x onerror="document.title=1"> ![pixel](http://127.0.0.1:9/a.png) [go](javascript:void(0)) **bold**';

const llm = scriptedModel(
  ({ system, last, messages }) => {
    if (messages.at(-1)?.role === 'tool') return `Done: ${last}`;
    if (last.includes('about two things'))
      return {
        toolCalls: ['tea', 'jam'].map((task) => ({
          name: 'delegate_work_to_coworker',
          args: { coworker: 'Writer', task, context: 'None.' },
        })),
      };
    if (last.includes('Ask your colleague'))
      return {
        toolCalls: [
          { name: 'delegate_work_to_coworker', args: { coworker: 'Writer', task: 'Write a line.', context: 'None.' } },
        ],
      };
    if (last.includes('refund')) return { toolCalls: [{ name: 'pay', args: { to: 'shop', amount: 9 } }] };
    if (last.includes('look up'))
      return { toolCalls: ['tea', 'jam'].map((item) => ({ name: 'price', args: { item } })) };
    if (last.includes('hostile')) return HOSTILE_TEXT;
    return system.includes('Writer')
      ? `Draft ${messages.filter(({ role }) => role === 'assistant').length + 1}`
      : 'Noted.';
  },
  { name: 'office' },
);

const pay = tool({
  name: 'pay',
  description: 'Pays a supplier.',
  input: z.object({ to: z.string(), amount: z.number().max(1000), memo: z.string().default('') }),
  approval: {
    editable: ['amount', 'memo'],
    expiresIn: '2d',
    quorum: ({ amount }) => (amount > 100 ? 2 : 1),
    roles: ['finance'],
  },
  run: (args) => ({ transfer: effects.push(['pay', args]) }),
  undo: (args) => void effects.push(['refund', args]),
});
const price = tool({
  name: 'price',
  description: 'Looks up a price.',
  effect: 'read',
  untrusted: true,
  input: z.object({ item: z.string() }),
  run({ item }) {
    if (item === 'jam') throw new NoEffectError('No jam today.');
    return `${item} costs 3`;
  },
});
const wire = tool({
  name: 'wire',
  description: 'Sends money abroad.',
  effect: 'once',
  input: z.object({}),
  run() {
    throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
  },
});

const persona = { goal: 'Help.', backstory: 'Exact.', llm };
const clerk = agent({ name: 'clerk', role: 'Clerk', tools: [pay, price], ...persona });
const writer = agent({ role: 'Writer', ...persona });
const lead = agent({ role: 'Lead', allowDelegation: true, ...persona });
const writing = { description: 'Write about {topic}.', expectedOutput: 'A line.', agent: writer };
const notes = crew({
  name: 'notes',
  tasks: [task({ name: 'write', ...writing, humanInput: true, outputFile: 'notes.md' })],
});
const team = crew({
  name: 'team',
  agents: [lead, writer],
  tasks: [
    task({ name: 'lead', description: 'Ask your colleague about {topic}.', expectedOutput: 'A line.', agent: lead }),
  ],
});

const payment = flow({
  name: 'payment',
  input: z.object({ to: z.string(), amount: z.number(), memo: z.string().optional() }),
  labels: ['refused'],
})
  .start('check', { run: () => 'fine' })
  .action('pay', { on: 'check', tool: pay, args: ({ input }) => input, onRejected: 'refused' })
  .end('paid', { on: 'pay', output: ({ payload }) => payload })
  .end('dropped', { on: 'refused', output: ({ error }) => error?.comment ?? null });
const research = flow({
  name: 'research',
  state: z.object({ rounds: z.number().default(0), note: z.string().default('') }),
  labels: ['again', 'enough', 'never'],
})
  .start('count', { on: 'again', maxAttempts: 3, run: ({ state }) => ++state.rounds })
  .router('judge', {
    on: 'count',
    emit: ['again', 'enough', 'never'],
    run: ({ payload }) => (payload < 2 ? 'again' : 'enough'),
  })
  .agent('ask', {
    on: 'enough',
    agent: clerk,
    prompt: 'Please look up the prices.',
    save: ({ state, result }) => void (state.note = result.raw),
  })
  .crew('each', { on: 'ask', crew: team, each: () => ['a', 'b'], inputs: ({ item }) => ({ topic: item }) })
  .listen('calls', { on: 'each', uses: [price], run: ({ call }) => call(price, { item: 'tea' }) })
  .end('done', { on: 'calls' })
  .end('unused', { on: 'never' });
const rates = flow({ name: 'rates' }).start('fetch', {
  run: function fetchRates() {
    if (faults.isRateServiceDown) throw new TypeError('The rates are missing.');
    return 'rates';
  },
});
const abroad = flow({ name: 'abroad' })
  .action('send', { tool: wire, args: () => ({}) })
  .end('sent', { on: 'send', output: ({ payload }) => payload });
const form = flow({
  name: 'form',
  input: z.object({
    report: file(),
    count: z.int(),
    tone: z.enum(['kind', 'curt']).default('kind'),
    tags: z.array(z.string()),
    note: z.string().optional(),
    greeting: z.string().default('Hello'),
    nickname: z.string().nullable(),
    address: z.object({ street: z.string() }).nullable().default(null),
  }),
})
  .start('read', {
    run: async ({ input: { report, ...rest }, readFile }) => ({ ...rest, text: String(await readFile(report)) }),
  })
  .end('done', { on: 'read', output: ({ payload }) => payload });
const booking = flow({ name: 'booking', labels: ['book'] })
  .humanFeedback('choose', { message: 'Which account?', emit: ['book'], schema: z.object({ account: z.int() }) })
  .end('booked', { on: 'book' });

export const office = {
  flows: [payment, research, rates, abroad, form, booking],
  crews: [notes, team],
  agents: [clerk],
  prices: { 'scripted/office': { input: 1000, output: 1000 } },
  onUnhandledError: 'hold',
} satisfies ProjectOptions;
