// Long runs on a server of their own: a loop of 20,000 steps and a fan-out over 5,000 items. `npm run soak`
import assert from 'node:assert/strict';
import { type AnyFlow, flow, or, project, tool } from 'evercrew';
import { testEnvironment } from 'evercrew/testing';
import { z } from 'zod';

const STEPS = 20_000;
const ITEMS = 5000;

const loop = flow({ name: 'loop', state: z.object({ count: z.number().default(0) }), labels: ['again', 'enough'] })
  .start('begin', { run: () => {} })
  .listen('add', { on: or('begin', 'again'), maxAttempts: STEPS / 2, run: ({ state }) => ++state.count })
  .router('check', {
    on: 'add',
    emit: ['again', 'enough'],
    run: ({ payload }) => (payload < STEPS / 2 ? 'again' : 'enough'),
  })
  .end('done', { on: 'enough', output: ({ state }) => state.count });

const numbers = Array.from({ length: ITEMS }, (_unused, number) => number);
let effects = 0;
const double = tool({
  name: 'double',
  description: 'Doubles a number, as an effect that must happen once.',
  input: z.object({ number: z.number() }),
  run({ number }) {
    effects++;
    return number * 2;
  },
});
const wide = flow({ name: 'wide' }).action('all', {
  each: () => numbers,
  concurrency: 50,
  tool: double,
  args: ({ item }) => ({ number: item }),
});

const { client, close } = await testEnvironment(project({ flows: [loop, wide] }));

async function soak(target: AnyFlow, output: unknown, counted: string, count: number) {
  const began = performance.now();
  const run = await client.start(target.name);
  const result = await run.result();
  const seconds = (performance.now() - began) / 1000;
  assert.equal(result.error, undefined);
  assert.deepEqual(result.output, output);

  let [events, found] = [0, 0];
  for await (const { sequence, type } of run.events()) {
    assert.equal(sequence, ++events);
    if (type === counted) found++;
  }
  assert.equal(found, count);
  console.log(`${target.name}: ${count} × ${counted} in ${seconds.toFixed(0)} s, and ${events} contiguous events`);
  return run;
}

try {
  await soak(loop, STEPS / 2, 'step.finished', STEPS + 2);
  const run = await soak(
    wide,
    numbers.map((number) => number * 2),
    'item.finished',
    ITEMS,
  );
  assert.deepEqual([effects, (await run.receipts()).length], [ITEMS, ITEMS]);
} finally {
  await close();
}
