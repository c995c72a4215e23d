import { flow, tool } from 'evercrew';
import { expect, it, vi } from 'vitest';
import { z } from 'zod';
import { createCallingAgent, parseReport, scriptCalls } from '../mcp/support.js';
import { latch } from '../support/harness.js';
import { open } from './support.js';

function createBank(options = {}) {
  const ledger: string[] = [];
  const pay = tool({
    name: 'pay',
    description: 'Pays.',
    input: z.object({ to: z.string().default('ada') }),
    run: ({ to }) => `payment ${ledger.push(to)}`,
    reconcile: ({ to }) => (ledger.includes(to) ? { happened: true, result: 'found' } : { happened: false }),
    undo: ({ to }) => ledger.push(`refund ${to}`),
    ...options,
  });
  const shop = flow({ name: 'shop' })
    .action('pay', { tool: pay })
    .end('done', { on: 'pay', output: ({ payload }) => payload });
  return { ledger, pay, shop };
}

it.for(['call', 'task'] as const)('has reconcile find a call that took effect, by %s', async (granularity) => {
  const { ledger, pay } = createBank();
  const clerk = createCallingAgent('clerk', { tools: [pay] });
  const env = await open({ agents: [clerk], granularity });
  const crashed = env.crashWorkerAt('pay', { call: 2 });
  const result = await env.client.kickoff(clerk, scriptCalls(['pay', { to: 'ada' }], ['pay', { to: 'bob' }]));
  await crashed;
  expect(parseReport(result).results).toEqual(['payment 1', 'found']);
  expect(ledger).toEqual(['ada', 'bob']);
  expect(result.usage.modelCalls).toBe(3);
});

it('makes a call again that was cut off before its effect, once the clock has passed its deadline', async () => {
  const { ledger, shop } = createBank({ serviceDeadline: '1h' });
  const env = await open({ flows: [shop] });
  await env.clock.advance('10d');
  void env.crashWorkerAt('pay', { when: 'before' });
  const run = await env.client.start(shop);
  await env.clock.advance('59m');
  expect(ledger).toEqual([]);
  await env.clock.advance('2m');
  expect(ledger).toEqual(['ada']);
  expect((await run.result()).output).toBe('payment 1');
});

it('asks a person about an undo that was cut off, and does not repeat it', async () => {
  const { ledger, shop } = createBank();
  const env = await open({ flows: [shop] });
  const run = await env.client.start(shop);
  await run.result();
  void env.crashWorkerAt('pay.undo');
  const undoing = await run.undo();
  const request = await undoing.nextRequest();
  expect(request).toMatchObject({ kind: 'outcome_unknown', tool: 'pay.undo' });
  await undoing.answer(request, 'done');
  expect((await undoing.result()).undo?.undone).toHaveLength(1);
  expect(ledger).toEqual(['ada', 'refund ada']);
});

it('cuts off the other calls of the worker too, and replays a run whose clock was moved', async () => {
  const { pay } = createBank();
  const started = latch();
  const look = vi.fn(() => 'seen').mockImplementationOnce(() => (started.open(), new Promise(() => {}) as never));
  const both = flow({ name: 'both' })
    .sleep('rest', { for: '3d' })
    .listen('look', { on: 'rest', run: look })
    .listen('ready', { on: 'rest', run: () => started.opened })
    .action('pay', { on: 'ready', tool: pay })
    .sleep('again', { on: 'pay', for: '2d' });
  const env = await open({ flows: [both], listeners: [() => {}] });
  void env.crashWorkerAt('pay');
  const run = await env.client.start(both);
  await env.clock.advance('4d');
  expect(look).toHaveBeenCalledTimes(2);
  expect((await run.status()).stage).toEqual(['again']);
  await env.clock.advance('1d');
  expect((await run.status()).status).toBe('completed');
});

it('refuses a crash that cannot happen, and reports one that did not', async () => {
  const { shop } = createBank({ undo: undefined });
  const env = await open({ flows: [shop] });
  expect(() => env.crashWorkerAt('pya')).toThrow('no tool "pya". It has "pay"');
  expect(() => env.crashWorkerAt('pay.undo')).toThrow('has no undo');
  expect(() => env.crashWorkerAt('pay', { when: 'during' as never })).toThrow('when');
  const crashed = env.crashWorkerAt('pay');
  await env.close();
  await expect(crashed).rejects.toThrow('closed before call 1 of pay');
});
