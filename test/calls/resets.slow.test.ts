import { randomUUID } from 'node:crypto';
import { flow } from 'evercrew';
import { afterAll, describe, expect, it } from 'vitest';
import { connectTemporalClient } from '../authority/temporal.js';
import { createRedeployableWorker } from '../flows/redeployable-worker.js';
import { useSharedWorker, waitForRequests } from '../flows/shared-worker.js';
import { eventually, latch } from '../support/harness.js';
import { createTargets } from './targets.js';

const { writing, pay, createPay, pause, countPrompts, paidBy } = createTargets();
const guarded = createPay('guarded', { approval: true });
const temporal = await connectTemporalClient();
afterAll(temporal.close);

const findRequest = (run, to: string) =>
  eventually(async () => (await run.status()).pending.find(({ args }) => args.to === to));

/** Resets a run to the workflow task in which it heard of the end of its second child. */
async function resetToSecondAnswer(workflowId: string) {
  const events = await temporal.history(workflowId);
  const answer = events.filter((event) => event.childWorkflowExecutionCompletedEventAttributes)[1];
  await resetToNextTask(workflowId, events.slice(events.indexOf(answer)));
}

async function resetToNextTask(workflowId: string, events, options = {}) {
  const task = events.find((event) => event.workflowTaskCompletedEventAttributes);
  await temporal.workflow.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId },
    workflowTaskFinishEventId: task.eventId,
    requestId: randomUUID(),
    reason: 'test',
    ...options,
  });
}

describe.concurrent('a reset of a step with uses', () => {
  const worker = useSharedWorker();
  const calling = (name: string, uses, run) => worker.add(flow({ name }).start('work', { uses, run }));

  const batch = calling('batch', [writing, pay, guarded], async ({ call, input }) => {
    const buy = async (index: number) =>
      call(pay, { to: (await call(writing, { topic: `topic-${input.name}${index}` })).raw });
    const receipts = [await buy(0), await buy(1), ...(await Promise.all([2, 3, 4].map(buy)))];
    return [...receipts, await call(guarded, { to: 'last' })];
  });
  it.for([
    { name: 'start', reset: (id: string) => temporal.reset(id) },
    { name: 'middle', reset: resetToSecondAnswer },
  ])('to the point $name repeats no model call or effect', async ({ name, reset }) => {
    const run = await worker.client.start(batch, { name });
    const request = await run.nextRequest();
    const { runId } = await temporal.describe(run.id);
    await reset(run.id);
    expect((await temporal.describe(run.id)).runId).not.toBe(runId);
    expect(await waitForRequests(run, 1)).toMatchObject([{ id: request.id }]);
    await run.approve(request);
    const payees = [...[0, 1, 2, 3, 4].map((index) => `On topic-${name}${index}.`), 'last'];
    expect((await run.result()).output).toEqual(payees.map((to) => `paid ${to}`));
    expect([countPrompts(name), paidBy(run).sort()]).toEqual([5, payees]);
  });

  const released = latch();
  const slow = createPay('slow', {
    run: async (args, context) => {
      const receipt = pay.run(args, context);
      await released.opened;
      return receipt;
    },
  });
  const inFlight = calling('in_flight', [slow, pay], async ({ call }) => [
    await call(slow, { to: 'slow' }),
    await call(pay, { to: 'next' }),
  ]);
  it('waits for an effect that was in flight, and takes its result', async () => {
    const run = await worker.client.start(inFlight);
    await eventually(() => paidBy(run).length === 1);
    await temporal.reset(run.id);
    await eventually(async () => (await temporal.describe(run.id)).raw.pendingActivities?.length);
    released.open();
    expect([(await run.result()).output, paidBy(run)]).toEqual([
      ['paid slow', 'paid next'],
      ['slow', 'next'],
    ]);
  });

  const refunds: string[] = [];
  const refundable = createPay('refundable', { undo: ({ to }) => void refunds.push(to) });
  const refunded = calling('refunded', [refundable], ({ call }) => call(refundable, { to: 'x' }));
  it('does not take the result of a step whose effect has been undone', async () => {
    const run = await worker.client.start(refunded);
    await run.result();
    await (await run.undo()).result();
    await temporal.reset(run.id);
    const { error } = await (await worker.client.get(run.id)).result();
    expect([error?.code, paidBy(run), refunds]).toEqual(['undone', ['x'], ['x']]);
  });

  const racing = calling('racing', [guarded, pay], async ({ call }) => {
    const bids = [call(guarded, { to: 'a' }), call(guarded, { to: 'b' })];
    await call(pay, { to: `winner: ${await Promise.race(bids)}` });
    await Promise.all(bids);
    return call(guarded, { to: 'last' });
  });
  it('keeps the winner of a race', async () => {
    const run = await worker.client.start(racing);
    await run.approve(await findRequest(run, 'b'));
    await eventually(() => paidBy(run).length === 2);
    await run.approve(await findRequest(run, 'a'));
    await findRequest(run, 'last');
    await temporal.reset(run.id);
    await run.approve(await findRequest(run, 'last'));
    expect([(await run.result()).status, paidBy(run)]).toEqual(['completed', ['b', 'winner: paid b', 'a', 'last']]);
  });
});

it('holds an answer that comes early after a reset, also across a change of worker', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const racing = flow({ name: 'racing' }).start('work', {
    uses: [pause, guarded, pay],
    async run({ call }) {
      const bids = [call(pause).then(() => 'message'), call(guarded, { to: 'bid' }).then(() => 'approval')];
      await call(pay, { to: await Promise.race(bids) });
      await Promise.all(bids);
      return call(guarded, { to: 'last' });
    },
  });
  await deploy(racing);
  const run = await client.start(racing);
  const request = await run.nextRequest();
  await run.send('go');
  await eventually(() => paidBy(run).length === 1);
  await run.approve(request);
  await findRequest(run, 'last');
  // Signals are not applied again. The approval stands, while the called flow waits for another message.
  await resetToNextTask(run.id, await temporal.history(run.id), { resetReapplyExcludeTypes: [1] });
  await eventually(async () => (await readActivityResults(run.id)).includes('"calls":[]'));
  await deploy(racing);
  await run.send('go');
  await run.approve(await findRequest(run, 'last'));
  expect([(await run.result()).status, paidBy(run)]).toEqual(['completed', ['message', 'bid', 'last']]);
});

/** What the activities of a workflow have returned, as text. A round that made no new call has an empty `calls`. */
async function readActivityResults(workflowId: string) {
  const payloads = (await temporal.history(workflowId)).flatMap(
    (event) =>
      (event.markerRecordedEventAttributes?.details?.result ?? event.activityTaskCompletedEventAttributes?.result)
        ?.payloads ?? [],
  );
  return payloads.map(({ data }) => Buffer.from(data).toString()).join();
}
