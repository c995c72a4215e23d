import { flow, tool } from 'evercrew';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { hang, raise, useSharedWorker, waitForEvent } from '../flows/shared-worker.js';
import { createBooks } from './books.js';

const worker = useSharedWorker();
const { createTool, linesOf } = createBooks();
const booking = (name: string, notify = createTool('notify', { undo: undefined })) =>
  flow({ name, state: z.object({ seat: z.string().default('') }), labels: ['stopped'], onCancelled: 'stopped' })
    .action('reserve', { tool: createTool('reserve'), save: ({ state }) => void (state.seat = '4A') })
    .listen('work', { on: 'reserve', run: hang })
    .action('notify', { on: 'stopped', tool: notify, args: ({ state }) => ({ item: state.seat }) })
    .end('released', { on: 'notify', undo: true, output: ({ state }) => state.seat });

async function startAndCancel(target) {
  const run = await worker.client.start(target);
  await waitForEvent(run, 'step.started', 'work');
  await run.cancel();
  return run;
}

const cleaning = worker.add(booking('cleaning', createTool('notify', { approval: true, undo: undefined })));
it('runs the clean-up path of a cancelled flow, which may ask a person, and still ends as cancelled', async () => {
  const run = await startAndCancel(cleaning);
  await run.approve(await run.nextRequest());
  const result = await run.result();
  expect(result).toMatchObject({
    status: 'cancelled',
    outcome: 'released',
    output: '4A',
    undo: { undone: [{ tool: 'reserve' }] },
  });
  expect(await run.status()).toMatchObject({ status: 'cancelled', outcome: 'released' });
  expect(linesOf(run)).toEqual(['reserve', 'notify4A', 'undo reserve']);
});

const parent = worker.add(flow({ name: 'parent' }).flow('child', { flow: booking('child') }));
it('runs the clean-up path of a sub-flow before its parent ends', async () => {
  const run = await startAndCancel(parent);
  expect((await run.result()).status).toBe('cancelled');
  expect(linesOf(run)).toEqual(['reserve', 'notify4A', 'undo reserve']);
});

const broken = worker.add(booking('broken', createTool('notify', { run: () => raise('Mail down.') })));
it('says that a clean-up failed, and a fork goes on from where the run was cancelled', async () => {
  const run = await startAndCancel(broken);
  expect((await run.result()).error).toMatchObject({
    code: 'cancelled',
    message: 'The run was cancelled, and its clean-up failed. Step "notify" failed: Mail down.',
  });
  expect((await worker.client.previewFork(run.id)).from).toEqual(['work']);
});

const createPay = (options) =>
  tool({ name: 'pay', description: 'Pays.', input: z.object({}), run: () => 'paid', ...options });
const reporting = (name: string, options) =>
  worker.add(
    flow({ name, labels: ['trouble', 'onward'], untrusted: true })
      .action('pay', { tool: createPay(options), onError: 'trouble', onRejected: 'trouble', onExpired: 'trouble' })
      .listen('first', { on: 'trouble', run: ({ error, payload }) => ({ error, payload }) })
      .listen('second', { on: 'first', run: ({ error, payload }) => ({ ...payload, later: error?.code }) })
      .router('pick', { on: 'second', emit: ['onward'], run: () => 'onward' })
      .listen('third', { on: 'onward', run: ({ error }) => error ?? 'none' })
      .end('over', { on: { and: ['second', 'third'] }, output: ({ payload }) => payload }),
  );
const [rejected, expired, thrown] = [
  reporting('rejected', { approval: true }),
  reporting('expired', { approval: { expiresIn: '1ms' } }),
  reporting('thrown', { run: () => raise('Card declined.', 'declined') }),
];
it.each([
  ['rejected', rejected, { comment: 'Too much.', message: expect.stringContaining('A person rejected') }],
  ['expired', expired, { message: expect.stringContaining('Nobody approved') }],
  ['declined', thrown, { message: 'Card declined.' }],
])('tells the steps after a label that a step was %s, until the next label', async (code, target, details) => {
  const run = await worker.client.start(target);
  if (code === 'rejected') await run.reject(await run.nextRequest(), { comment: 'Too much.' });
  expect((await run.result()).output).toEqual({
    second: { error: { step: 'pay', code, ...details }, later: code },
    third: 'none',
  });
});

const quoting = worker.add(
  flow({ name: 'quoting', labels: ['trouble'], untrusted: true })
    .start('parse', { run: ({ input }) => raise(`Cannot read ${String(input.mail)}`), onError: 'trouble' })
    .action('tell', { on: 'trouble', tool: createTool('tell'), args: ({ error }) => ({ item: error?.message }) }),
);
it('taints what derives from an error that may quote untrusted text', async () => {
  const run = await worker.client.start(quoting, { mail: 'anything' });
  expect((await run.nextRequest()).taint).toEqual(['input mail']);
  await run.cancel();
});
