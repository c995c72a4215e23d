// What the records behind the console may show, and what they may cost a run.

import { flow, or, tool } from 'evercrew';
import Sqlite from 'libsql';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { createCaller } from '../http/bank.js';
import { type Served, serve } from '../http/served.js';
import { PEOPLE } from './served-office.js';

const card = tool({
  name: 'card',
  description: 'Looks up a card.',
  effect: 'read',
  input: z.object({ hook: z.string() }),
  run: () => 'card 4111',
});
const lookup = flow({ name: 'lookup', input: card.input }).action('find', { tool: card, args: ({ input }) => input });
const counting = flow({
  name: 'counting',
  input: z.object({ size: z.int() }),
  state: z.object({ a: z.string().default(''), b: z.string().default(''), count: z.int().default(0) }),
  labels: ['again', 'enough'],
})
  .start('fill', { run: ({ state, input }) => void (state.a = state.b = 'x'.repeat(input.size)) })
  .start('count', { on: 'again', maxAttempts: 10, run: ({ state }) => ++state.count })
  .router('judge', {
    on: or('fill', 'count'),
    emit: ['again', 'enough'],
    run: ({ state }) => (state.count < 10 ? 'again' : 'enough'),
  })
  .end('done', { on: 'enough' });

function afterToolCall({ args }) {
  if (args.hook === 'throw') throw new Error('Withheld.');
  return { result: 'card ****' };
}

let served: Served;
beforeAll(async () => {
  served = await serve({ flows: [lookup, counting], hooks: { afterToolCall } });
});
afterAll(() => served.close());

async function runAndReadSpan(name: string, input: object, eventType: string) {
  const operator = await createCaller(served, PEOPLE.operator);
  const run = await served.client.start(name, input);
  await operator.result(run.id);
  let span;
  for await (const event of run.events({ follow: false })) if (event.type === eventType) span = event.span;
  return (await operator.get('/v1/runs/{id}/spans/{span}', { path: { id: run.id, span } })).body;
}

it.each([
  ['redact', 'card ****'],
  ['throw', undefined],
])('shows of a result only what an afterToolCall hook lets through (%s)', async (hook, result) => {
  const content = await runAndReadSpan('lookup', { hook }, 'tool.started');
  expect([content.args, content.result]).toEqual([{ hook }, result]);
  expect(JSON.stringify(content)).not.toContain('card 4111');
});

it('saves a state that is too large for its record without an fsync for each step', async () => {
  const database = new Sqlite(served.store);
  onTestFinished(() => void database.close());
  // The store counts its synced commits there.
  const countFsyncs = () => database.prepare('PRAGMA user_version').all()[0].user_version;
  const before = countFsyncs();
  const { state } = await runAndReadSpan('counting', { size: 3000 }, 'step.finished');
  expect(state).toMatchObject({ a: 'x'.repeat(3000), count: 10 });
  // The run has 22 functions. One that is slow on a busy machine is synced for a reason of its own.
  expect(countFsyncs() - before).toBeLessThan(20);
});
