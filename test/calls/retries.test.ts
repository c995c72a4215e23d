import { flow, NoEffectError } from 'evercrew';
import { expect, it } from 'vitest';
import { raise, useSharedWorker, waitForEvent } from '../flows/shared-worker.js';
import { eventually, latch } from '../support/harness.js';
import { createTargets } from './targets.js';

const { pay, createPay, paidBy } = createTargets();
const worker = useSharedWorker();
const seen = new Set<string>();
const isFirstTime = (name: string) => !seen.has(name) && Boolean(seen.add(name));
const card = createPay('card', {
  run: (args, context) =>
    isFirstTime(`card ${context.run.id}`) ? Promise.reject(new NoEffectError('Declined.')) : pay.run(args, context),
});
const guarded = createPay('guarded', { approval: true });
const retry = { attempts: 2, delay: '1ms' };
const retried = (name: string, uses, run) => worker.add(flow({ name }).start('work', { uses, run, retry }));
const failOnce = ({ id }) => !isFirstTime(`step ${id}`) || raise('Once more.');

const fallback = retried('fallback', [card, pay], async ({ call, run }) => {
  await call(card, { to: 'by card' }).catch(() => call(pay, { to: 'by wire' }));
  failOnce(run);
});
const independent = retried('independent', [card, pay, guarded], async ({ call }) => {
  const other = call(guarded, { to: 'first' }).then(() => call(pay, { to: 'second' }));
  const [failed] = await Promise.allSettled([call(card, { to: 'by card' }), other]);
  if (failed.status === 'rejected') throw new Error('Not all were paid.');
});
it.concurrent('does not try a failed call again for which a fallback has paid', async () => {
  const result = await worker.client.kickoff(fallback);
  expect([result.status, paidBy(result)]).toEqual(['completed', ['by wire']]);
});

it.concurrent('tries a failed call again on which no later effect depended', async () => {
  const run = await worker.client.start(independent);
  await waitForEvent(run, 'tool.failed');
  await run.approve(await run.nextRequest());
  expect([(await run.result()).status, paidBy(run)]).toEqual(['completed', ['first', 'second', 'by card']]);
});

const racing = retried('racing', [guarded, pay], async ({ call, run }) => {
  const bids = [call(guarded, { to: 'a' }), call(pay, { to: 'b' })];
  await call(pay, { to: `winner: ${await Promise.race(bids)}` });
  await Promise.all(bids);
  failOnce(run);
});
it.concurrent('keeps the winner of a race', async () => {
  const run = await worker.client.start(racing);
  await eventually(() => paidBy(run).length === 2);
  await run.approve(await run.nextRequest());
  expect([(await run.result()).status, paidBy(run)]).toEqual(['completed', ['b', 'winner: paid b', 'a']]);
});

const reserved = latch();
const seat = flow({ name: 'seat', labels: ['stop'], onCancelled: 'stop' })
  .start('reserve', { run: () => reserved.open() })
  .receive('confirm', { on: 'reserve' })
  .action('release', { on: 'stop', tool: pay, args: () => ({ to: 'release' }) });
const trip = retried('trip', [seat], ({ call }) =>
  Promise.all([call(seat), reserved.opened.then(() => raise('No hotel.'))]),
);
it.concurrent('is not retried once a call that it stopped has cleaned up', async () => {
  const result = await worker.client.kickoff(trip);
  expect([result.error?.message, paidBy(result)]).toEqual([expect.stringContaining('No hotel.'), ['release']]);
});

const refunds: string[] = [];
const refundable = createPay('refundable', { undo: (_args, _result, { run }) => void refunds.push(run.id) });
const forked = worker.add(
  flow({ name: 'forked' }).start('work', {
    uses: [refundable],
    run: ({ call, run }) => (run.id.includes('-fork') ? call(refundable, { to: 'x' }) : raise('Not yet.')),
  }),
);
it.concurrent("knows of the effects behind another fork's result, and of their undo", async () => {
  const origin = await worker.client.kickoff(forked);
  const finishFork = async (number: number) => {
    const fork = await worker.client.fork(origin.id, { id: `${origin.id}-fork${number}` });
    return [fork, await fork.result()] as const;
  };
  const [[first], [second]] = [await finishFork(1), await finishFork(2)];
  expect((await (await first.undo()).result()).error).toMatchObject({ code: 'run_forked' });
  await (await second.undo()).result();
  expect([paidBy(first), paidBy(second), refunds]).toEqual([['x'], [], [second.id]]);
  expect((await finishFork(3))[1].error?.code).toBe('undone');
});
