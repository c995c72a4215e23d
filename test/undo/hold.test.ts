import { agent, crew, flow, project, task } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { expect, it, onTestFinished } from 'vitest';
import { createRedeployableWorker } from '../flows/redeployable-worker.js';
import { nothing, raise, useSharedWorker } from '../flows/shared-worker.js';
import { createBooks } from './books.js';

const { createTool, linesOf } = createBooks();
const mended = new Set<string>();
const breakUnlessMended = ({ run }) => mended.has(run.id) || raise('Ledger down.', 'ledger');
const llm = scriptedModel(() => 'An answer.');
const writer = agent({ role: 'Writer', goal: 'Write.', backstory: 'Brief.', llm });
const job = { expectedOutput: 'Text.', agent: writer };
const writing = crew({
  name: 'writing',
  tasks: [
    task({ ...job, description: 'First' }),
    task({ ...job, description: 'Second', callback: (_output, context) => breakUnlessMended(context) }),
  ],
});
const worker = useSharedWorker({ onUnhandledError: 'hold', crews: [writing] });

it('holds a failed step, and a retry after a deploy goes on under the same id with new arguments', async () => {
  const { client, deploy: _deploy, stop: _stop, ...place } = await createRedeployableWorker();
  const deploy = async (item: unknown) => {
    const posting = flow({ name: 'posting' })
      .action('pay', { tool: createTool('pay') })
      .action('post', { on: 'pay', tool: createTool('post'), args: () => ({ item }) });
    const deployed = await createWorker({ ...place, project: project({ flows: [posting], onUnhandledError: 'hold' }) });
    void deployed.run();
    onTestFinished(deployed.shutdown);
    return deployed;
  };
  const faulty = await deploy(7);
  const run = await client.start('posting');
  const first = await run.nextRequest();
  expect(first).toMatchObject({
    kind: 'error',
    options: ['retry', 'fail'],
    source: 'posting/post',
    error: { code: 'bad_arguments' },
  });
  await run.answer(first, 'retry');
  const second = await run.nextRequest();
  expect(second.id).not.toBe(first.id);
  await faulty.shutdown();
  await deploy('7');
  await run.answer(second, 'retry');
  expect((await run.result()).status).toBe('completed');
  expect(linesOf(run)).toEqual(['pay', 'post7']);
});

it("holds a crew's failed task, and pays for no recorded reply again", async () => {
  const run = await worker.client.start(writing);
  const request = await run.nextRequest();
  expect(request.message).toContain('Task "second" failed: Ledger down.');
  expect(request.error?.stack).toContain('Ledger down.');
  mended.add(run.id);
  await run.answer(request, 'retry');
  expect((await run.result()).usage.modelCalls).toBe(2);
});

const inner = flow({ name: 'inner', undoOn: ['failed'] })
  .action('pay', { tool: createTool('pay') })
  .listen('prepare', { on: 'pay', run: nothing })
  .listen('post', { on: 'prepare', run: breakUnlessMended });
const nested = worker.add(flow({ name: 'nested' }).flow('inner', { flow: inner }));
it.each(['retry', 'fail'])('holds inside a sub-flow, before any undo, and asks once: %s', async (answer) => {
  const run = await worker.startWithShortHistory(nested);
  const request = await run.nextRequest();
  expect(request.source).toBe('nested/inner/post');
  expect(linesOf(run)).toEqual(['pay']);
  mended.add(run.id);
  await run.answer(request, answer);
  expect((await run.result()).error?.code).toBe(answer === 'fail' ? 'ledger' : undefined);
  expect(linesOf(run)).toEqual(answer === 'fail' ? ['pay', 'undo pay'] : ['pay']);
});

const handled = worker.add(
  flow({ name: 'handled', labels: ['down'] })
    .flow('inner', { flow: inner, onError: { ledger: 'down' } })
    .end('noted', { on: 'down' }),
);
const refused = worker.add(flow({ name: 'refused' }).action('pay', { tool: createTool('pay', { approval: true }) }));
it('does not hold what a label above takes, a rejection, or the row of a batch', async () => {
  expect((await worker.client.kickoff(handled)).outcome).toBe('noted');
  const run = await worker.client.start(refused);
  await run.reject(await run.nextRequest());
  expect((await run.result()).error?.code).toBe('rejected');
  expect((await worker.client.kickoffForEach(writing, [{}])).output).toMatchObject([{ status: 'failed' }]);
});

let counter = 0;
const vary = () => `${++counter}`;
const saveOnceMended = { save: breakUnlessMended };
const payer = flow({ name: 'payer' }).action('pay', { tool: createTool('pay') });
const varying = [
  flow({ name: 'varying-inputs' }).flow('pay', { flow: payer, inputs: () => ({ at: vary() }), ...saveOnceMended }),
  flow({ name: 'varying-args' }).action('pay', {
    tool: createTool('pay', { key: ({ item }) => item }),
    args: () => ({ item: vary() }),
    ...saveOnceMended,
  }),
  flow({ name: 'varying-each' }).action('pay', {
    tool: createTool('pay'),
    each: () => [vary()],
    args: ({ item }) => ({ item }),
    ...saveOnceMended,
  }),
].map((target) => worker.add(target));
it.concurrent.for(varying)('a retry keeps the arguments of work that has had an effect: $name', async (target) => {
  const run = await worker.client.start(target);
  await run.answer(await run.nextRequest(), 'retry');
  const again = await run.nextRequest();
  mended.add(run.id);
  await run.answer(again, 'retry');
  expect((await run.result()).status).toBe('completed');
  expect(linesOf(run)).toHaveLength(1);
});

const undoing = flow({ name: 'undoing-child', undoOn: ['failed'] })
  .action('pay', { tool: createTool('pay') })
  .listen('post', { on: 'pay', run: breakUnlessMended });
const retryingAbove = worker.add(flow({ name: 'retrying-above' }).flow('child', { flow: undoing, retry: 2 }));
it("holds the failure of a child that would undo itself, which its step's retry could not mend", async () => {
  const run = await worker.client.start(retryingAbove);
  const request = await run.nextRequest();
  mended.add(run.id);
  await run.answer(request, 'retry');
  expect((await run.result()).status).toBe('completed');
  expect(linesOf(run)).toEqual(['pay']);
});
