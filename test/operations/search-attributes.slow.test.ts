import { flow, project, tool } from 'evercrew';
import { connect, createEncryptionKey } from 'evercrew/client';
import { createWorker, type WorkerOptions } from 'evercrew/worker';
import { expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { findMissingAttributes, type TemporalServices } from '../../src/temporal/attribute-check.js';
import { eventually, latch, newPlace, type Place } from '../support/harness.js';
import { createNamespace } from './namespace.js';

const pay = tool({ name: 'pay', description: 'Pays.', input: z.object({}), approval: true, run: () => 'paid' });
const paying = flow({ name: 'paying' }).action('settle', { tool: pay, args: () => ({}) });
const order = flow({ name: 'order' }).flow('bill', { flow: paying });
const chat = flow({ name: 'chat' }).receive('hear', {});
const quick = flow({ name: 'quick' })
  .start('one', { run: () => 1 })
  .listen('two', { on: 'one', run: () => 2 })
  .listen('three', { on: 'two', run: () => 3 });
const hold = latch();
const slow = flow({ name: 'slow' }).start('think', { run: () => hold.opened });
const shop = project({ flows: [order, chat, quick, slow] });

async function startWorkerAndClient(place: Place & Pick<WorkerOptions, 'namespace' | 'encryptionKeys'>) {
  const worker = await createWorker({ project: shop, ...place });
  void worker.run();
  const client = await connect(place);
  const stop = () => client.close().then(() => worker.shutdown());
  onTestFinished(stop);
  const list = async (filter: Parameters<typeof client.list>[0]) =>
    (await client.list(filter)).map(({ id }) => id).sort();
  return { client, list, stop };
}

const expectEventually = (read: () => Promise<unknown>, expected: unknown) =>
  vi.waitFor(async () => expect(await read()).toEqual(expected), { timeout: 60_000, interval: 100 });

it('finds runs by wait, stage and tenant, those from before the attributes too, and outlives their removal', async () => {
  const { namespace, temporal, register, unregister, ids } = await createNamespace();
  const place = { ...(await newPlace()), namespace };
  const before = await startWorkerAndClient(place);
  await (await before.client.start(order, {}, { id: 'early', tenant: 'acme' })).nextRequest();
  await expectEventually(() => before.list({ waiting: 'approval', stage: 'bill', tenant: 'acme' }), ['early']);
  await before.stop();

  await register();
  const { client, list, stop } = await startWorkerAndClient(place);
  await client.start(slow, {}, { id: 'slow' });
  const late = await client.start(order, {}, { id: 'late', tenant: "o'neil" });
  await temporal.workflow.start('chat', { workflowId: 'plain', taskQueue: place.taskQueue });
  await client.kickoff(quick, {}, { id: 'quick', tenant: 'é'.repeat(100) });

  await expectEventually(() => ids(`EvercrewWaiting = 'approval' AND EvercrewTenant = "o'neil"`), ['late']);
  await expectEventually(() => ids(`EvercrewWaiting = 'message' AND EvercrewStage = 'hear'`), ['plain']);
  await expectEventually(() => ids('EvercrewFlow IS NOT NULL'), ['late', 'plain', 'quick', 'slow']);
  expect(await list({ waiting: 'approval' })).toEqual(['early', 'late']);
  expect(await list({ status: 'waiting' })).toEqual(['early', 'late', 'plain']);
  expect(await list({ tenant: "o'neil" })).toEqual(['late']);
  await expectEventually(() => list({ stage: 'think' }), ['slow']);
  hold.open();

  const { events } = await temporal.workflow.getHandle('quick').fetchHistory();
  const writes = events?.filter(
    ({ upsertWorkflowSearchAttributesEventAttributes: write }) => write?.searchAttributes?.indexedFields?.EvercrewFlow,
  );
  // One write at the start. Only if this machine stalls does a stage last long enough for more, and a last one to clear it.
  const stalls = events?.filter((event) => event.timerFiredEventAttributes).length ?? 0;
  expect(writes?.length).toBeLessThanOrEqual(1 + 2 * stalls);

  await late.approve(await late.nextRequest());
  await late.result();
  await expectEventually(() => ids('EvercrewWaiting IS NOT NULL OR EvercrewStage IS NOT NULL'), ['plain']);

  await stop();
  await unregister();
  await eventually(() => ids(`EvercrewFlow = 'any'`).then(() => false, Boolean));
  const after = await startWorkerAndClient(place);
  const plain = await after.client.get('plain');
  await plain.send('hear', {});
  expect((await plain.result()).status).toBe('completed');
});

it('keeps the tenant of an encrypted run out of the index, and follows the run as it continues as new', async () => {
  const { namespace, temporal, register, ids } = await createNamespace();
  await register();
  const place = { ...(await newPlace()), namespace, encryptionKeys: [createEncryptionKey()] };
  const { client, list } = await startWorkerAndClient(place);
  const args = [{}, { version: 1, tenant: 'acme', historyLimit: 10 }];
  await temporal.workflow.start('order', { workflowId: 'secret', taskQueue: place.taskQueue, args });
  await (await client.get('secret')).nextRequest();

  await expectEventually(() => ids(`EvercrewWaiting = 'approval' AND ExecutionStatus = 'Running'`), ['secret']);
  expect(await ids('EvercrewTenant IS NOT NULL')).toEqual([]);
  await expectEventually(() => list({ tenant: 'acme', waiting: 'approval' }), ['secret']);
});

it('tells whether the attributes exist on a server that denies its operator service', async () => {
  const { namespace, temporal, register } = await createNamespace();
  const denied = {
    workflowService: temporal.workflowService,
    operatorService: { listSearchAttributes: () => Promise.reject(Object.assign(new Error('denied'), { code: 7 })) },
    withDeadline: temporal.connection.withDeadline.bind(temporal.connection),
  } as unknown as TemporalServices;
  expect(await findMissingAttributes(denied, namespace)).toHaveLength(4);
  await register();
  expect(await findMissingAttributes(denied, namespace)).toEqual([]);
});
