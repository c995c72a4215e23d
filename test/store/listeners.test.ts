import { randomUUID } from 'node:crypto';
import { flow, type ProjectOptions, project, type RunEvent, tool } from 'evercrew';
import { createWorker } from 'evercrew/worker';
import { beforeEach, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { EventDelivery, getRetryDelayMs } from '../../dist/activities/listeners/event-delivery.js';
import { getAudienceKey } from '../../dist/activities/listeners/event-routing.js';
import { MIGRATIONS } from '../../dist/store/database/sql-schema.js';
import type { Store } from '../../dist/store/store.js';
import { nothing, raise, readEvents } from '../flows/shared-worker.js';
import { eventually, latch } from '../support/harness.js';
import {
  createEventDraft,
  createLocation,
  createRunInfo,
  describeOnEachDatabase,
  openTestStore,
  times,
} from './databases.js';
import { createDeployment } from './deployment.js';

beforeEach(() => {
  const log = vi.spyOn(console, 'error').mockImplementation(nothing);
  return () => log.mockRestore();
});

const createFlow = (name: string) => flow({ name }).start('only', { run: nothing });

/** Starts event delivery for the flow "mine", without a worker. */
function startDelivery(store: Store, options: ProjectOptions, namespaceId = 'here') {
  const worker = { project: project({ flows: [createFlow('mine')], ...options }), store, folder: '', namespaceId };
  const listeners = new EventDelivery(worker);
  const delivering = listeners.run();
  const stop = () => {
    listeners.stop();
    return delivering;
  };
  onTestFinished(stop);
  const emit = async (...drafts) => {
    await store.write(await store.events.buildAppend(createRunInfo(), drafts, true, getAudienceKey(worker, 'mine')));
    listeners.wake();
  };
  /** Makes the retries due at once. Leases are longer than any backoff that a test reaches, so they stay. */
  const skipBackoff = async () => {
    await store.write([['UPDATE deliveries SET due_at = due_at - 4000']]);
    listeners.wake();
  };
  return { emit, skipBackoff, stop };
}

const listQueued = (store: Store) =>
  store.write([['SELECT 1 FROM deliveries UNION ALL SELECT 1 FROM events WHERE due_at IS NOT NULL']]);
const waitUntilDrained = (store: Store) => eventually(async () => (await listQueued(store)).length === 0);

async function isUndelivered(store: Store) {
  await store.write([await store.runs.buildUpsert({ key: 'run', id: 'id', name: 'mine' }, 'here')]);
  for await (const [run] of store.pruning.listRunPages()) return run?.undelivered;
}

it('a failing listener is called again for three days, at least hourly', () => {
  const delays = times(200, (index) => getRetryDelayMs(index + 1) ?? 0);
  expect(delays.slice(0, 3)).toEqual([1000, 2000, 4000]);
  expect(Math.max(...delays)).toBe(3_600_000);
  expect(Math.round(delays.reduce((sum, delay) => sum + delay) / 86_400_000)).toBe(3);
});

describeOnEachDatabase('listeners', (kind) => {
  const createOpenedEvent = (request: string) => ({
    ...createEventDraft(request),
    type: 'request.opened',
    payload: { request },
  });

  it('that throw cause no redelivery to the others, and a closed request is not announced again', async () => {
    const store = await openTestStore(createLocation(kind));
    const [good, bad, announced]: string[][] = [[], [], []];
    let broken = true;
    const { emit, skipBackoff } = startDelivery(store, {
      listeners: [({ source }) => bad.push(source) && broken && raise('Down.'), ({ source }) => good.push(source)],
      onRequest: ({ request: { id } }) => announced.push(id) && id !== 'received' && broken && raise('Down.'),
    });
    for (const id of ['received', 'open', 'closed']) await store.records.put('request', id, 'run', { id } as never);
    const settled = { ...createEventDraft('settled'), type: 'request.settled', payload: { request: 'closed' } };
    await emit(createOpenedEvent('received'), createOpenedEvent('open'), createOpenedEvent('closed'), settled);
    await eventually(() => announced.filter((id) => id === 'open').length > 1 && bad.length > 4);
    expect(await isUndelivered(store)).toBe(true);

    broken = false;
    await skipBackoff();
    await waitUntilDrained(store);
    expect(good).toEqual(['received', 'open', 'closed', 'settled']);
    expect(announced.filter((id) => id !== 'open').sort()).toEqual(['closed', 'received']);
    expect(await isUndelivered(store)).toBe(false);
  });

  it('that hang, on every event or on one, hold up nothing else', async () => {
    const store = await openTestStore(createLocation(kind));
    const released = latch();
    const [stuck, received]: number[][] = [[], []];
    const { emit } = startDelivery(store, {
      listeners: [
        ({ sequence }) => stuck.push(sequence) && released.opened,
        ({ sequence }) => (sequence === 1 ? released.opened : received.push(sequence)),
      ],
    });
    await emit(...times(250, (index) => createEventDraft(`${index}`)));
    await eventually(() => received.length === 249);
    expect(stuck).toHaveLength(100);
    released.open();
    await waitUntilDrained(store);
    for (const list of [stuck, [1, ...received]]) expect(list).toEqual(times(250, (index) => index + 1));
  });

  it('that a deploy has fixed get what they missed, and the unchanged ones do not', async () => {
    const store = await openTestStore(createLocation(kind));
    const received: string[] = [];
    const unchanged = () => received.push('unchanged');
    const before = startDelivery(store, { listeners: [() => raise('A bug.'), unchanged] });
    await before.emit(createEventDraft('a'));
    await before.stop();
    await before.skipBackoff();
    startDelivery(store, { listeners: [unchanged, () => received.push('fixed')] });
    await waitUntilDrained(store);
    expect(received).toEqual(['unchanged', 'fixed']);
  });

  it('that a deploy has removed keep no run from being pruned', async () => {
    const store = await openTestStore(createLocation(kind));
    const before = startDelivery(store, { listeners: [() => raise('A bug.')] });
    await before.emit(createEventDraft('a'));
    await before.stop();
    expect(await isUndelivered(store)).toBe(true);
    await startDelivery(store, {}).stop();
    expect(await isUndelivered(store)).toBe(false);
  });

  it('get the events that were due in format 1, of their own flows and namespace', async () => {
    const location = createLocation(kind);
    const old = await openTestStore(location, { migrations: MIGRATIONS.slice(0, 1) });
    const runs = { a: ['mine', 'here'], b: ['theirs', 'here'], c: ['mine', 'there'] } as const;
    for (const [key, [name, namespace]] of Object.entries(runs)) {
      const addRun = 'INSERT INTO runs (key, family, body, namespace, seen_at) VALUES (?, ?, ?, ?, 0)';
      const add = 'INSERT INTO events VALUES (?, ?, ?, ?, ?)';
      const body = JSON.stringify({ runId: key, type: 'run.cancelled' });
      await old.write([
        [addRun, key, key, JSON.stringify({ id: key, name }), namespace],
        [add, key, 1, `${key} received`, null, body],
        [add, key, 2, `${key} due`, 0, body],
        [add, key, 3, `${key} put off`, Date.now() + 3_600_000, body],
      ]);
    }
    const store = await openTestStore(location);
    const deliverInNamespace = async (namespace: string) => {
      const received: string[] = [];
      await startDelivery(store, { listeners: [({ id }) => received.push(id)] }, namespace).stop();
      return received;
    };
    expect(await deliverInNamespace('here')).toEqual(['a due', 'a put off']);
    expect(await deliverInNamespace('there')).toEqual(['c due', 'c put off']);
    expect(await listQueued(store)).toHaveLength(2);
  });
});

it('projects that share a store each receive the events of their own runs, wherever the work is done', async () => {
  const [location, toolQueue] = [createLocation('SQLite'), randomUUID()];
  const remote = tool({ name: 'remote', description: 'Far.', input: z.object({}), taskQueue: toolQueue, run: nothing });
  const shared = flow({ name: 'shared' }).action('call', { tool: remote });
  const received: Record<string, RunEvent[]> = { first: [], second: [], neighbour: [], tools: [] };
  const createOptions = (name: string, ...flows) => ({
    flows,
    listeners: [(event: RunEvent) => received[name]?.push(event)],
  });
  const [first, second] = [
    await createDeployment(location, createOptions('first', shared)),
    await createDeployment(location, createOptions('second', shared)),
  ];
  await Promise.all([first.startWorker(), second.startWorker()]);
  for (const [taskQueue, options] of [
    [first.place.taskQueue, createOptions('neighbour', createFlow('other'))],
    [toolQueue, createOptions('tools', shared)],
  ] as const) {
    const worker = await createWorker({ ...first.place, taskQueue, project: project(options) });
    void worker.run();
    onTestFinished(() => worker.shutdown());
  }

  const runs = {
    first: await first.client.start('shared'),
    second: await second.client.start('shared'),
    neighbour: await first.client.start('other'),
  };
  for (const run of Object.values(runs)) expect((await run.result()).status).toBe('completed');
  await waitUntilDrained(await openTestStore(location));
  for (const [name, run] of Object.entries(runs))
    expect(received[name]?.sort((a, b) => a.sequence - b.sequence)).toEqual(await readEvents(run));
  expect(received.first?.map(({ type }) => type)).toContain('tool.finished');
  expect(received.tools).toEqual([]);
});
