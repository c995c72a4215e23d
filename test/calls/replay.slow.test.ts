import { setTimeout as sleep } from 'node:timers/promises';
import { flow } from 'evercrew';
import { connect } from 'evercrew/client';
import { expect, it, onTestFinished } from 'vitest';
import { createRedeployableWorker } from '../flows/redeployable-worker.js';
import { waitForEvent, waitForRequests } from '../flows/shared-worker.js';
import { eventually, newPlace, workerProcess } from '../support/harness.js';
import { createTargets } from './targets.js';

const { writing, pay, createPay, countPrompts, paidBy } = createTargets();
const guarded = createPay('guarded', { approval: true });

it('pays for each of six parallel calls once, although the function makes them in another order on a new worker', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const names = ['1', '2', '3', '4', '5', '6'];
  const createFlow = (getDelayMs: (index: number) => number) =>
    flow({ name: 'batch' }).start('work', {
      uses: [writing, guarded],
      run: ({ call }) =>
        Promise.all(
          names.map(async (name, index) => {
            await sleep(getDelayMs(index));
            return call(guarded, { to: (await call(writing, { topic: `topic-p${name}` })).raw });
          }),
        ),
    });
  await deploy(createFlow((index) => index * 40));
  const run = await client.start('batch');
  const requests = await waitForRequests(run, 6);
  for (const request of requests.slice(0, 3)) await run.approve(request);
  await eventually(() => paidBy(run).length === 3);
  await deploy(createFlow((index) => 200 - index * 40));
  for (const request of requests.slice(3)) await run.approve(request);
  expect((await run.result()).output).toEqual(names.map((name) => `paid On topic-p${name}.`));
  expect([countPrompts('p'), paidBy(run).length]).toEqual([6, 6]);
});

it('replays the answers in their first order, and the state as the step first saw it', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const racing = flow({ name: 'racing' })
    .start('work', {
      uses: [guarded],
      async run({ call, state }) {
        const winner = await Promise.race(['a', 'b'].map((to) => call(guarded, { to })));
        return call(guarded, { to: `${winner}, ${String(state.note)}` });
      },
    })
    .receive('note', { save: ({ state }) => void (state.note = 'later') })
    .end('over', { on: 'work', output: ({ payload }) => payload });
  await deploy(racing);
  const run = await client.start(racing);
  const approve = async (to: string) =>
    run.approve(await eventually(async () => (await run.status()).pending.find(({ args }) => args.to === to)));
  await approve('b');
  await eventually(() => paidBy(run).length === 1);
  await run.send('note');
  await approve('a');
  await deploy(racing);
  await approve('paid b, undefined');
  expect((await run.result()).output).toBe('paid paid b, undefined');
});

it('stops a function that does not repeat its calls, and makes none of its new ones', async () => {
  const { client, deploy } = await createRedeployableWorker();
  let serial = 0;
  const random = flow({ name: 'random' }).start('work', {
    uses: [pay, guarded],
    timeout: '5s',
    run: ({ call }) => call(pay, { to: `${++serial}` }).then(() => call(guarded, { to: 'next' })),
  });
  await deploy(random);
  const run = await client.start(random);
  const request = await run.nextRequest();
  await deploy(random);
  await run.approve(request);
  expect((await run.result()).error).toMatchObject({
    code: 'step_diverged',
    message: expect.stringContaining('did not repeat its call of pay'),
  });
  expect(paidBy(run)).toEqual(['1', 'next']);
});

it('keeps at most 100 calls open, and makes the others as those end', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const names = Array.from({ length: 150 }, (_, index) => `${index}`);
  const wide = flow({ name: 'wide' }).start('work', {
    uses: [pay],
    run: ({ call }) => Promise.all(names.map((to) => call(pay, { to }))),
  });
  await deploy(wide);
  const run = await client.start(wide);
  expect((await run.result()).output).toEqual(names.map((to) => `paid ${to}`));
  expect(paidBy(run)).toHaveLength(150);
});

it('keeps its worker alive while a failed job has yet to be awaited, and fails if it never is', async () => {
  const place = await newPlace();
  await workerProcess(new URL('jobs.config.ts', import.meta.url), place);
  const client = await connect({ ...place, onProgress: () => {} });
  onTestFinished(() => client.close());
  const results = [];
  for (const awaited of [2, 1]) {
    const run = await client.start('jobs', { awaited });
    await waitForEvent(run, 'tool.failed');
    await sleep(1000);
    await run.approve(await run.nextRequest());
    results.push(await run.result());
  }
  expect(results).toMatchObject([{ output: ['large', 'failed: closed'] }, { error: { code: 'closed' } }]);
});

it('begins a busy branch again whose worker has stopped, with no answer to prompt it', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const createFlow = (work: () => Promise<unknown>) =>
    flow({ name: 'busy' }).start('work', {
      uses: [guarded, pay],
      run: ({ call }) => Promise.all([call(guarded, { to: 'a' }), work().then(() => call(pay, { to: 'b' }))]),
    });
  await deploy(createFlow(() => new Promise(() => {})));
  const run = await client.start('busy');
  const request = await run.nextRequest();
  await deploy(createFlow(() => sleep(100)));
  await eventually(() => paidBy(run).includes('b'));
  await run.approve(request);
  expect((await run.result()).output).toEqual(['paid a', 'paid b']);
});

it('gives a replay the time for all earlier work, and migrates the state that the step began with', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const createFlow = (options = {}) =>
    flow({ name: 'slow', ...options })
      .start('work', {
        uses: [pay, guarded],
        timeout: '4s',
        async run({ call, state }) {
          for (let index = 0; index < 5; index++)
            await sleep(1000).then(() => call(pay, { to: `${index} ${String(state.note)}` }));
          return call(guarded, { to: 'last' });
        },
      })
      .receive('note', { save: ({ state }) => void (state.note = 'later') });
  await deploy(createFlow());
  const run = await client.start('slow');
  const request = await run.nextRequest();
  await run.send('note');
  await waitForEvent(run, 'step.finished', 'note');
  await deploy(createFlow({ stateVersion: 2, migrations: { 2: (state) => state } }));
  await run.approve(request);
  expect([(await run.result()).status, paidBy(run).length]).toEqual(['completed', 6]);
});
