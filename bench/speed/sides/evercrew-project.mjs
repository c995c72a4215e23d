// The flows and crews that Evercrew runs in the benchmark.
import assert from 'node:assert/strict';
import { agent, crew, flow, or, project, task, tool } from 'evercrew';
import { z } from 'zod';
import { lookUp } from './serve.mjs';

const input = z.object({ entry: z.number(), bytes: z.number() });
const reading = { name: 'lookup', description: 'Looks up an entry.', input, effect: 'read', run: lookUp };
const lookup = tool(reading);

function createCrew(name, count, llm) {
  const clerk = agent({
    role: 'Clerk',
    goal: 'Look things up.',
    backstory: 'Quick.',
    tools: [lookup],
    maxIter: 2000,
    llm,
  });
  const tasks = Array.from({ length: count }, (_unused, index) =>
    task({ name: `task${index}`, description: '{prompt}', expectedOutput: 'A word.', agent: clerk }),
  );
  return crew({ name, tasks });
}

/** The provider's own package, with a clock around it: it must write out the whole conversation each time. */
export const providerClock = { ms: 0 };
const timedModel = {
  specificationVersion: 'v3',
  provider: 'openai.chat',
  modelId: 'gpt-4.1-mini',
  supportedUrls: {},
  doStream: () => assert.fail('Nothing is streamed.'),
  async doGenerate(options) {
    const began = performance.now();
    const { openai } = await import('@ai-sdk/openai');
    return await openai
      .chat('gpt-4.1-mini')
      .doGenerate(options)
      .finally(() => (providerClock.ms += performance.now() - began));
  },
};

const steps = flow({
  name: 'steps',
  input: z.object({ steps: z.number() }),
  state: z.object({ count: z.number().default(0) }),
  labels: ['again', 'enough'],
})
  .start('begin', { run: () => {} })
  .listen('add', { on: or('begin', 'again'), maxAttempts: 1000, run: ({ state }) => state.count++ })
  .router('check', {
    on: 'add',
    emit: ['again', 'enough'],
    run: ({ state, input }) => (2 * state.count + 2 < input.steps ? 'again' : 'enough'),
  })
  .end('done', { on: 'enough' });

const quick = tool({ ...reading, local: true });
const reads = Array.from({ length: 100 }).reduce(
  (chain, _unused, entry) =>
    chain.action(`read${entry}`, {
      on: entry ? `read${entry - 1}` : undefined,
      tool: quick,
      args: () => ({ entry, bytes: 20 }),
    }),
  flow({ name: 'reads' }),
);

const createRow = (id) => ({ id, text: lookUp({ bytes: 1000 }) });
const list = z.array(z.object({ id: z.number(), text: z.string() })).default([]);

const fanout = flow({
  name: 'fanout',
  input: z.object({ rows: z.number() }),
  state: z.object({ rows: list, bytes: z.number().default(20) }),
})
  .start('load', {
    run: ({ state, input }) => void (state.rows = Array.from({ length: input.rows }, (_unused, id) => createRow(id))),
  })
  .action('look', {
    on: 'load',
    each: ({ state }) => state.rows,
    tool: quick,
    args: ({ state, index }) => ({ entry: state.rows[index].id, bytes: state.bytes }),
  });

const append = flow({
  name: 'append',
  input: z.object({ rows: z.number() }),
  state: z.object({ rows: list }),
  labels: ['again', 'enough'],
})
  .start('begin', { run: () => {} })
  .listen('add', {
    on: or('begin', 'again'),
    maxAttempts: 1000,
    run: ({ state }) => state.rows.push(createRow(state.rows.length)),
  })
  .router('check', {
    on: 'add',
    emit: ['again', 'enough'],
    run: ({ state, input }) => (state.rows.length < input.rows ? 'again' : 'enough'),
  })
  .end('done', { on: 'enough' });

const send = tool({ name: 'send', description: 'Sends.', input: z.object({}), approval: true, run: () => 'sent' });
const waiting = flow({ name: 'waiting' }).action('send', { tool: send }).end('sent', { on: 'send' });

export function createProject(granularity, limitsByTenant) {
  const crews = [createCrew('solo', 1), createCrew('trio', 3), createCrew('timed', 1, timedModel)];
  const flows = [steps, reads, fanout, append, waiting];
  const tenantLimits = limitsByTenant && ((tenant) => limitsByTenant[tenant] ?? {});
  return project({ crews, flows, tenantLimits, ...(granularity === 'task' && { granularity }) });
}
