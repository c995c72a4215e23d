import { agent, crew, flow, OutcomeUnknownError, task } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { nothing, raise, useSharedWorker, waitForEvent, waitForRequests } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';
import { createBooks } from './books.js';

const worker = useSharedWorker();
const { createTool, entries, linesOf } = createBooks();
const [reserve, ship] = [createTool('reserve'), createTool('ship')];
const mail = createTool('mail', { undo: undefined });
const llm = scriptedModel(({ turn }) => (turn === 0 ? { toolCalls: [{ name: 'ship' }] } : 'Done.'));
const shipper = agent({ role: 'Shipper', goal: 'Ship.', backstory: 'Quick.', tools: [ship], llm });
const shipping = crew({
  name: 'shipping',
  tasks: [task({ name: 'send', description: 'Ship.', expectedOutput: 'Text.', agent: shipper })],
});
const order = (name: string, options = {}) =>
  flow({ name, ...options })
    .action('reserve', { tool: reserve, each: () => ['1', '2'], concurrency: 1, args: ({ item }) => ({ item }) })
    .action('mail', { on: 'reserve', tool: mail })
    .crew('ship', { on: 'mail', crew: shipping });
const DONE = ['reserve1', 'reserve2', 'mail', 'ship'];
const UNDONE = ['undo ship', 'undo reserve2', 'undo reserve1'];
const REPORT = {
  undone: [{ tool: 'ship' }, { tool: 'reserve' }, { tool: 'reserve' }],
  remaining: [{ tool: 'mail', reason: 'no_undo' }],
};

const ended = worker.add(order('ended').end('reversed', { on: 'ship', undo: true, output: () => 'sorry' }));
it("reverses the effects of actions and of a crew's agents, newest first, and lists what has no undo", async () => {
  const run = await worker.client.start(ended);
  expect(await run.result()).toMatchObject({ status: 'completed', outcome: 'reversed', output: 'sorry', undo: REPORT });
  expect(linesOf(run)).toEqual([...DONE, ...UNDONE]);
  const receipts = await run.receipts();
  expect(receipts.map(({ tool, state }) => `${tool} ${state}`)).toEqual([
    'reserve undone',
    'reserve undone',
    'mail done',
    'ship undone',
    'ship.undo done',
    'reserve.undo done',
    'reserve.undo done',
  ]);
  expect(receipts[4]?.undoes).toBe(receipts[3]?.idempotencyKey);
  expect(entries.filter((entry) => entry.run === run.id).map(({ key }) => key)).toEqual(
    receipts.map(({ idempotencyKey }) => idempotencyKey),
  );
});

const failing = worker.add(
  order('failing', { undoOn: ['failed'] }).listen('post', { on: 'ship', run: () => raise('Ledger down.') }),
);
it('undoes a run that fails, and refuses a fork that would take the effects for done', async () => {
  const run = await worker.client.start(failing);
  expect(await run.result()).toMatchObject({
    status: 'failed',
    error: { message: 'Step "post" failed: Ledger down.' },
    undo: REPORT,
  });
  await expect(worker.client.fork(run.id)).rejects.toThrow(
    'was undone, and this fork would take it for done. Start from "reserve"',
  );
  const fork = await worker.client.fork(run.id, { from: 'reserve' });
  expect(fork.preview.repeats).toHaveLength(4);
  await fork.result();
  expect(linesOf(fork)).toEqual([...DONE, ...UNDONE]);
});

const waiting = worker.add(order('waiting', { undoOn: ['failed'] }).receive('wait', { on: 'ship' }));
const waitingWithUndo = worker.add(
  order('waiting-with-undo', { undoOn: ['cancelled'] }).receive('wait', { on: 'ship' }),
);
it.each([
  ['a plain cancel', waiting, {}, undefined],
  ['a cancel with undo', waiting, { undo: true }, REPORT],
  ['a cancel of a flow with undoOn', waitingWithUndo, {}, REPORT],
])('after %s', async (_case, target, options, report) => {
  const run = await worker.client.start(target);
  await waitForEvent(run, 'step.started', 'wait');
  await run.cancel(options);
  const { status, error, undo } = await run.result();
  expect({ status, code: error?.code, undo }).toMatchObject({ status: 'cancelled', code: 'cancelled', undo: report });
  expect(linesOf(run)).toEqual([...DONE, ...(report ? UNDONE : [])]);
});

const plain = worker.add(order('plain'));
it('undoes a run that has ended, once however often it is asked to', async () => {
  const run = await worker.client.start(plain, {}, { tenant: 'acme' });
  expect(await run.result()).not.toHaveProperty('undo');
  const [first, second] = await Promise.all([run.undo(), run.undo()]);
  expect(await first.result()).toMatchObject({ status: 'completed', outcome: 'undone', undo: REPORT });
  await second.result();
  expect((await (await run.undo()).result()).undo).toMatchObject(REPORT);
  expect(linesOf(run)).toEqual([...DONE, ...UNDONE]);
  expect((await run.receipts()).filter(({ undoes }) => undoes)).toHaveLength(3);
  expect((await first.status()).tenant).toBe('acme');
  await expect(first.undo()).rejects.toThrow('is itself the undo of run');
  const open = await worker.client.start(waiting);
  await expect(open.undo()).rejects.toThrow('is still open');
  await open.cancel();
});

const pay = createTool('pay', { key: ({ item }) => item });
const keyed = worker.add(flow({ name: 'keyed' }).action('pay', { tool: pay, args: () => ({ item: '7' }) }));
it('frees a business key, and gives the next call another idempotency key', async () => {
  const first = await worker.client.start(keyed);
  await first.result();
  const reuser = await worker.client.start(keyed);
  await reuser.result();
  expect((await (await reuser.undo()).result()).undo).toEqual({ undone: [], remaining: [] });
  await (await first.undo()).result();
  const [second, third] = [await worker.client.kickoff(keyed), await worker.client.kickoff(keyed)];
  expect([first, second, third].map(linesOf)).toEqual([['pay7', 'undo pay7'], ['pay7'], []]);
  expect(new Set(entries.filter(({ line }) => line === 'pay7').map(({ key }) => key)).size).toBe(2);
  expect((await first.receipts())[0]?.state).toBe('undone');
});

const failures = new Map<string, Error[]>();
const throwing = (error: Error | undefined) => error && Promise.reject(error);
const fragile = createTool('fragile', { undo: (_args, _result, { run }) => throwing(failures.get(run.id)?.shift()) });
const shaky = worker.add(
  flow({ name: 'shaky' })
    .action('reserve', { tool: reserve })
    .action('fragile', { on: 'reserve', tool: fragile })
    .end('over', { on: 'fragile', undo: true }),
);
it.each([
  ['retry', new Error('Bank closed.'), 'error', []],
  ['done', new Error('Bank closed.'), 'error', []],
  ['fail', new Error('Bank closed.'), 'error', [{ tool: 'fragile', reason: 'failed' }]],
  ['retry', new OutcomeUnknownError('No answer.'), 'outcome_unknown', []],
  ['done', new OutcomeUnknownError('No answer.'), 'outcome_unknown', []],
  ['fail', new OutcomeUnknownError('No answer.'), 'outcome_unknown', [{ tool: 'fragile', reason: 'failed' }]],
])('puts an undo that did not succeed to a person, who answers %s to %s', async (answer, error, kind, remaining) => {
  const id = `shaky-${answer}-${kind}-${Date.now()}`;
  failures.set(id, answer === 'retry' ? [error] : [error, error]);
  const run = await worker.client.start(shaky, {}, { id });
  const request = await run.nextRequest();
  expect(request).toMatchObject({ kind, tool: 'fragile.undo', message: expect.stringContaining(error.message) });
  expect(linesOf(run)).toEqual(['reserve', 'fragile']);
  await run.answer(request, answer);
  expect((await run.result()).undo?.remaining).toMatchObject(remaining);
  expect(linesOf(run).at(-1)).toBe('undo reserve');
  expect(failures.get(id)).toHaveLength(answer === 'retry' ? 0 : 1);
});

const inner = flow({ name: 'inner', undoOn: ['failed'] })
  .action('ship', { tool: ship })
  .listen('break', { on: 'ship', run: () => raise('Broken.') });
const outer = worker.add(
  flow({ name: 'outer', labels: ['failed'] })
    .action('reserve', { tool: reserve })
    .flow('inner', { on: 'reserve', flow: inner, retry: { attempts: 3, delay: '1ms' }, onError: 'failed' })
    .listen('note', { on: 'failed', run: nothing }),
);
it("undoes only a sub-flow's own effects, and does not retry what it has undone", async () => {
  const run = await worker.client.start(outer);
  expect(await run.result()).toMatchObject({
    status: 'completed',
    undo: { undone: [{ tool: 'ship' }], remaining: [] },
  });
  expect(linesOf(run)).toEqual(['reserve', 'ship', 'undo ship']);
  expect((await worker.client.previewFork(run.id, { from: 'note' })).repeats).toEqual([]);
});

const monthly = worker.add(
  flow({ name: 'monthly', state: z.object({ month: z.number().default(0) }), undoOn: ['failed'] })
    .start('count', { run: ({ state }) => ++state.month })
    .action('bill', { on: 'count', tool: reserve, args: ({ payload }) => ({ item: String(payload) }) })
    .listen('check', { on: 'bill', run: ({ state }) => state.month < 2 || raise('Broken.') })
    .end('again', { on: 'check', restart: true }),
);
it('leaves what a flow did before it last restarted', async () => {
  expect(linesOf(await worker.client.kickoff(monthly))).toEqual(['reserve1', 'reserve2', 'undo reserve2']);
});

const resumed = worker.add(
  flow({ name: 'resumed' })
    .action('reserve', { tool: reserve })
    .listen('post', { on: 'reserve', run: ({ run }) => run.id.endsWith('fork') || raise('Down.') })
    .end('over', { on: 'post', undo: true }),
);
it('undoes the effects of the run that a fork resumes, and only lists those of one that it branches from', async () => {
  const { id } = await worker.client.kickoff(resumed);
  const branch = await worker.client.fork(id, { from: 'post', id: `${id}-first-fork` });
  expect((await branch.result()).undo).toMatchObject({
    undone: [],
    remaining: [{ tool: 'reserve', reason: 'earlier_run' }],
  });
  const resuming = await worker.client.fork(id, { id: `${id}-second-fork` });
  expect((await resuming.result()).undo).toMatchObject({ undone: [{ tool: 'reserve' }], remaining: [] });
});

const seen: unknown[] = [];
const dated = createTool('dated', {
  input: z.object({ on: z.coerce.date(), notes: z.string() }),
  approval: { editable: ['notes'] },
  run: () => 'x'.repeat(10_000),
  undo: (args, result, { run }) => seen.push({ args, result, input: run.input }),
});
const lost = createTool('lost', { run: () => Promise.reject(new OutcomeUnknownError('No answer.')) });
const mixed = worker.add(
  flow({ name: 'mixed' })
    .action('book', { tool: dated, args: () => ({ on: '2030-01-01', notes: 'short' }) })
    .action('lose', { on: 'book', tool: lost }),
);
it('gives an undo the arguments that ran and the whole result, and lists a call whose outcome is unknown', async () => {
  const run = await worker.client.start(mixed, { order: 7 });
  const notes = 'long '.repeat(2000);
  await run.approve(await run.nextRequest(), { args: { notes } });
  await eventually(async () => (await waitForRequests(run, 1))[0]?.kind === 'outcome_unknown');
  await run.cancel();
  await run.result();
  expect((await (await run.undo()).result()).undo?.remaining).toMatchObject([{ tool: 'lost', reason: 'unknown' }]);
  expect(seen).toEqual([
    { args: { on: new Date('2030-01-01'), notes }, result: 'x'.repeat(10_000), input: { order: 7 } },
  ]);
});
