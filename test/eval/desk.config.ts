// Tests copy this into a folder of its own as `evercrew.config.ts`. Models and real tools log their calls to a file.
import { appendFileSync, existsSync } from 'node:fs';
import { agent, crew, file, flow, or, project, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { z } from 'zod';

const log = (line: string) => appendFileSync('calls.log', `${line}\n`);

/** A call that contains the text of the variable HANG_AT never returns. */
async function logAndHang(line: string) {
  const hangs = process.env.HANG_AT && line.includes(process.env.HANG_AT);
  log(hangs ? `hanging ${line}` : line);
  if (hangs) await new Promise(() => {});
}

const lookUp = tool({
  name: 'look_up',
  description: 'Looks up an order.',
  effect: 'read',
  cache: '1h',
  input: z.object({ order: z.string() }),
  run: ({ order }) => {
    log(`look_up ${order}`);
    return existsSync('repriced') ? 99 : 40;
  },
});
const refund = tool({
  name: 'refund',
  description: 'Refunds an order.',
  input: z.object({ order: z.string(), amount: z.number() }),
  key: ({ order }) => order,
  approval: true,
  run: ({ order }) => {
    log(`refund ${order}`);
    return `receipt for ${order}`;
  },
});
const notify = tool({
  name: 'notify',
  description: 'Tells the team.',
  input: z.object({ text: z.string() }),
  taskQueue: 'mailers',
  run: ({ text }) => log(`notify ${text}`),
});

const llm = scriptedModel(
  async ({ prompt, turn }) => {
    const ticket = /Ticket: (.*)/.exec(prompt)?.[1] ?? '';
    await logAndHang(`model ${ticket} turn ${turn}`);
    if (ticket.includes('poison')) throw new Error('The model refuses.');
    if (turn === 0) return { toolCalls: [{ name: 'look_up', args: { order: ticket } }] };
    return /invoice/.test(ticket) && !process.env.WORSE ? 'billing' : 'technical';
  },
  { name: 'sorter' },
);
export const judge = scriptedModel(
  async ({ prompt }) => {
    await logAndHang(`judge ${/"ticket":"(.*?)"/.exec(prompt)?.[1]}`);
    const isBilling = /<output-\w+>\nbilling/.test(prompt);
    return { json: { reason: isBilling ? 'It names the team.' : 'It is vague.', grade: isBilling ? 5 : 2 } };
  },
  { name: 'judge' },
);

const sorter = agent({ role: 'Sorter', goal: 'Sort.', backstory: 'Sorts.', llm, tools: [lookUp] });
const triage = crew({
  name: 'triage',
  tasks: [task({ description: 'Ticket: {ticket}', expectedOutput: 'A team.', agent: sorter, outputFile: 'team.txt' })],
});

const complaint = flow({
  name: 'complaint',
  input: z.object({ order: z.string(), extra: z.number().default(0) }),
  state: z.object({ amount: z.number().default(0), receipt: z.string().default('') }),
  labels: ['declined'],
})
  .start('stamp', { effect: 'once', run: () => log('stamp') })
  .action('price', {
    on: 'stamp',
    tool: lookUp,
    args: ({ input }) => ({ order: input.order }),
    save: ({ state, result, input }) => {
      state.amount = result + input.extra;
    },
  })
  .action('tell', { on: 'price', tool: notify, args: ({ input }) => ({ text: input.order }) })
  .sleep('cool', { on: 'tell', for: '3d' })
  .action('pay', {
    on: 'cool',
    tool: refund,
    args: ({ input, state }) => ({ order: input.order, amount: state.amount }),
    onRejected: 'declined',
    save: ({ state, result }) => {
      state.receipt = result;
    },
  })
  .end('refunded', { on: 'pay', output: ({ state }) => state })
  .end('refused', { on: 'declined', failed: true });

const chat = flow({
  name: 'chat',
  input: z.object({ who: z.string() }),
  state: z.object({ heard: z.array(z.string()).default([]) }),
  labels: ['more', 'enough', 'silence'],
})
  .start('open', { run: () => {} })
  .receive('message', {
    on: or('open', 'more'),
    maxAttempts: 5,
    schema: z.string(),
    expiresIn: '2d',
    onExpired: 'silence',
    save: ({ state, data }) => {
      state.heard.push(data);
    },
  })
  .humanFeedback('review', { on: 'message', message: () => 'More?', emit: ['more', 'enough'] })
  .listen('wrap', { on: 'silence', run: ({ input }) => logAndHang(`wrap ${input.who}`) })
  .end('done', { on: 'enough', output: ({ state }) => state.heard.join() })
  .end('left', { on: 'wrap', output: ({ state }) => `left after ${state.heard.length}` });

const forgetful = agent({
  role: 'Diarist',
  goal: 'Recall.',
  backstory: 'Recalls.',
  memory: true,
  llm: scriptedModel(({ prompt }) => (prompt.includes('Answered:') ? 'I remember the tides' : 'new to the tides')),
});
const poller = flow({ name: 'poller', labels: ['again', 'stop'] })
  .start('begin', { run: () => {} })
  .listen('look', { on: or('begin', 'again'), maxAttempts: 'unlimited', run: () => {} })
  .sleep('rest', { on: 'look', for: '1h' })
  .router('loop', { on: 'rest', emit: ['again', 'stop'], run: () => 'again' })
  .end('stopped', { on: 'stop' });

const reader = flow({ name: 'reader', input: z.object({ letter: file() }) })
  .start('read', { run: async ({ input, readFile, run }) => `${run.tenant}: ${String(await readFile(input.letter))}` })
  .end('done', { on: 'read', output: ({ payload }) => payload });

// A reply of the judge or the sorter costs a few cents.
const price = { input: 0, output: 10_000 };
export default project({
  flows: [complaint, chat, poller, reader],
  crews: [triage],
  agents: [forgetful],
  prices: { 'scripted/sorter': price, 'scripted/judge': price },
  listeners: [() => log('listener')],
});
