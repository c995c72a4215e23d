// The ways in which a function runs again and must be let through: a retry, a held error and a new worker.
import { setTimeout as sleep } from 'node:timers/promises';
import { flow, NoEffectError, project } from 'evercrew';
import { createWorker } from 'evercrew/worker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Receipts } from '../../dist/store/receipts.js';
import { createRedeployableWorker } from '../flows/redeployable-worker.js';
import { raise, useSharedWorker } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';
import { createTargets } from './targets.js';

const { writing, pay, createPay, countPrompts, paidBy } = createTargets();
const guarded = createPay('guarded', { approval: true });
const seen = new Set<string>();
const isFirstTime = (name: string) => !seen.has(name) && Boolean(seen.add(name));
const card = createPay('card', {
  run: (args, context) =>
    args.to.includes('2') && isFirstTime(`card ${context.run.id}`)
      ? Promise.reject(new NoEffectError('Declined.', { code: 'declined' }))
      : pay.run(args, context),
});

/** The third payment by card is declined once, and the function itself throws once, after the fourth. */
async function buyDrafts({ call, input, run }) {
  for (let index = 0; index < 5; index++) {
    await call(card, { to: (await call(writing, { topic: `topic-${input.name}${index}` })).raw });
    await call(pay, { to: 'fee' });
    if (index === 3 && isFirstTime(`step ${run.id}`)) raise('Once more.', 'flaky');
  }
}
const listPayees = (name: string) => [0, 1, 2, 3, 4].flatMap((index) => [`On topic-${name}${index}.`, 'fee']);

describe.each(['call', 'task'] as const)('with the granularity %s', (granularity) => {
  const worker = useSharedWorker({ granularity, onUnhandledError: 'hold' });
  const uses = [writing, card, pay];

  const retry = { attempts: 3, delay: '1ms' };
  const retried = worker.add(flow({ name: 'retried' }).start('work', { uses, run: buyDrafts, retry }));
  it('a retried loop goes on where it failed, and lists none of the effects of its run', async () => {
    const listing = vi.spyOn(Receipts.prototype, 'listEffectsByEnd');
    onTestFinished(() => listing.mockRestore());
    const name = `${granularity}Retried`;
    const run = await worker.client.start(retried, { name });
    expect((await run.result()).status).toBe('completed');
    expect([countPrompts(name), paidBy(run)]).toEqual([5, listPayees(name)]);
    expect(listing).not.toHaveBeenCalled();
  });

  const held = worker.add(flow({ name: 'held' }).start('work', { uses, run: buyDrafts }));
  it('the retry of a held error goes on where the loop failed', async () => {
    const name = `${granularity}Held`;
    const run = await worker.client.start(held, { name });
    for (const [code, paidCount] of [
      ['declined', 4],
      ['flaky', 8],
    ]) {
      const request = await eventually(async () =>
        (await run.status()).pending.find(({ error }) => error?.code === code),
      );
      expect([request.kind, paidBy(run).length]).toEqual(['error', paidCount]);
      await run.answer(request, 'retry');
    }
    expect((await run.result()).status).toBe('completed');
    expect([countPrompts(name), paidBy(run)]).toEqual([5, listPayees(name)]);
  });

  const booking = flow({ name: 'booking' })
    .action('deposit', { tool: pay, args: () => ({ to: 'deposit' }) })
    .action('balance', { on: 'deposit', tool: card, args: () => ({ to: 'room 2' }) });
  const trip = worker.add(
    flow({ name: 'trip' }).start('work', { uses: [booking], run: async ({ call }) => (await call(booking)).outcome }),
  );
  it("a called flow's failure is held at the step, whose retry repeats none of that flow's effects", async () => {
    const run = await worker.client.start(trip);
    const request = await run.nextRequest();
    expect(request).toMatchObject({ kind: 'error', source: 'trip/work', error: { code: 'declined' } });
    await run.answer(request, 'retry');
    expect([(await run.result()).status, paidBy(run)]).toEqual(['completed', ['deposit', 'room 2']]);
  });
});

it('with the granularity task, a step with uses leaves its chain of steps and goes on at a new worker', async () => {
  const { client, deploy: _deploy, stop: _stop, ...place } = await createRedeployableWorker();
  const ran: string[] = [];
  const chain = flow({ name: 'chain' })
    .start('first', { run: () => void ran.push('first') })
    .listen('second', { on: 'first', run: () => (ran.push('second'), 'topic-chain') })
    .listen('work', {
      on: 'second',
      uses: [writing, pay, guarded],
      async run({ call, payload, state }) {
        ran.push('work');
        state.receipt = await call(pay, { to: (await call(writing, { topic: payload })).raw });
        return call(guarded, { to: 'last' });
      },
    })
    .listen('after', { on: 'work', run: ({ payload, state }) => (ran.push('after'), [state.receipt, payload]) });
  const deploy = async () => {
    const worker = await createWorker({ ...place, project: project({ flows: [chain], granularity: 'task' }) });
    void worker.run();
    onTestFinished(() => worker.shutdown());
    return worker;
  };
  const first = await deploy();
  const run = await client.start(chain);
  const request = await run.nextRequest();
  await first.shutdown();
  await deploy();
  await run.approve(request);
  expect((await run.result()).output).toEqual(['paid On topic-chain.', 'paid last']);
  expect([countPrompts('chain'), paidBy(run)]).toEqual([1, ['On topic-chain.', 'last']]);
  expect(ran).toEqual(['first', 'second', 'work', 'work', 'after']);
});

it('a replay waits for a branch that is slow to repeat its call, and holds back the new calls of another', async () => {
  const { client, deploy } = await createRedeployableWorker();
  let paidMeanwhile: string[] = [];
  const createFlow = (getReady: (run) => Promise<unknown>, getNext: () => Promise<unknown>) =>
    flow({ name: 'uneven' }).start('work', {
      uses: [writing, pay, guarded],
      run: ({ call, run }) =>
        Promise.all([
          getReady(run).then(async () => call(pay, { to: (await call(writing, { topic: 'topic-uneven' })).raw })),
          call(guarded, { to: 'approved' }),
          getNext().then(() => call(pay, { to: 'new' })),
        ]),
    });
  await deploy(
    createFlow(
      async () => {},
      () => new Promise(() => {}),
    ),
  );
  const run = await client.start('uneven');
  const request = await run.nextRequest();
  await eventually(() => paidBy(run).length === 1);
  // This time the third branch makes a call that is not on record, long before the first repeats one that is.
  await deploy(
    createFlow(
      (current) => sleep(2000).then(() => (paidMeanwhile = paidBy(current))),
      async () => {},
    ),
  );
  await run.approve(request);
  expect((await run.result()).output).toEqual(['paid On topic-uneven.', 'paid approved', 'paid new']);
  expect(paidMeanwhile).not.toContain('new');
  expect([countPrompts('uneven'), paidBy(run).sort()]).toEqual([1, ['On topic-uneven.', 'approved', 'new']]);
});
