// The heartbeat timeout is an hour here, so whatever recovers does so without it.
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'libsql';
import { expect, it, onTestFinished } from 'vitest';
import { describeOnEachDatabase, describeOnPostgres } from '../store/databases.js';
import { startProxy } from '../store/postgres-proxy.js';
import { eventually } from '../support/harness.js';
import { createFleet } from './fleet.js';

const PATIENT = { heartbeatTimeout: '1h' };
const COMPLETED = { status: 'completed' };

describeOnEachDatabase('with a spare worker', (kind) => {
  it('a blocked event loop costs other runs nothing but time', async () => {
    const { addWorker, start, release, count, describeActivity } = await createFleet(kind);
    // With the timeout of earlier releases, Temporal gives the activities to the spare, which then reads their receipts.
    await addWorker({ heartbeatTimeout: '3s' }, { BLOCK_MS: '8000' });
    const runs = [await start('asking'), await start('sending'), await start('computing')];
    await addWorker();
    release('compute');
    await eventually(async () => (await describeActivity(runs[1]))?.attempt === 2);
    release('model', 'send');
    for (const run of runs) expect(await run.result()).toMatchObject(COMPLETED);
    expect(['model', 'send', 'compute'].map(count)).toEqual([1, 1, 1]);
  });

  it('the calls of a killed worker are taken over, also by one that starts later', async () => {
    const { addWorker, start, release, count } = await createFleet(kind);
    const first = await addWorker(PATIENT);
    const [asking, sending] = [await start('asking'), await start('sending')];
    const second = await addWorker();
    await first.kill();
    await eventually(() => count('model') === 2);
    expect(await sending.nextRequest()).toMatchObject({ kind: 'outcome_unknown' });
    await second.kill();
    await addWorker();
    release('model');
    expect(await asking.result()).toMatchObject(COMPLETED);
    expect(['model', 'send'].map(count)).toEqual([3, 1]);
  });
});

it('takes over from a frozen worker, whose open polls swallow retries, and accepts its late result', async () => {
  const { addWorker, start, release, count } = await createFleet();
  const first = await addWorker(PATIENT);
  const [asking, sending] = [await start('asking'), await start('sending')];
  await addWorker();
  await first.freeze();
  await eventually(() => count('model') === 2, 8000);
  expect(await sending.nextRequest()).toMatchObject({ kind: 'outcome_unknown' });
  first.thaw();
  release('model', 'send');
  expect(await asking.result()).toMatchObject(COMPLETED);
  await eventually(async () => (await sending.receipts())[0].state === 'done');
  expect(['model', 'send'].map(count)).toEqual([2, 1]);
});

it("takes nobody for dead while SQLite's write lock is held, or when it is given up", async () => {
  const { place, addWorker, start, release, count, describeActivity } = await createFleet();
  await addWorker(PATIENT);
  const runs = [await start('asking'), await start('sending')];
  await addWorker();
  const database = new Sqlite(place.store);
  onTestFinished(() => void database.close());
  database.exec('PRAGMA busy_timeout = 5000; BEGIN IMMEDIATE');
  await sleep(4000);
  database.exec('COMMIT');
  await sleep(1500);
  // Nor has any heartbeat been sent in all this time.
  for (const run of runs) expect(await describeActivity(run)).toMatchObject({ attempt: 1, lastHeartbeatTime: null });
  release('model', 'send');
  for (const run of runs) expect(await run.result()).toMatchObject(COMPLETED);
  expect(['model', 'send'].map(count)).toEqual([1, 1]);
});

it('takes over from a worker whose event loop is blocked beyond its stallTimeout', async () => {
  const { addWorker, start, release, count } = await createFleet();
  await addWorker({ ...PATIENT, stallTimeout: '2s' }, { BLOCK_MS: 'Infinity' });
  const [asking, computing] = [await start('asking'), await start('computing')];
  await addWorker();
  release('compute');
  await eventually(() => count('model') === 2);
  release('model');
  expect(await asking.result()).toMatchObject(COMPLETED);
  expect(await computing.nextRequest()).toMatchObject({ kind: 'outcome_unknown' });
});

it('gets the results of a worker that is cut off from Temporal to their runs, and repeats nothing', async () => {
  const { place, addWorker, start, release, count } = await createFleet();
  const proxy = await startProxy(`tcp://${place.address}`);
  await addWorker({ ...PATIENT, address: new URL(proxy.location).host });
  const runs = [await start('asking'), await start('sending')];
  await addWorker();
  proxy.cut();
  release('model', 'send');
  for (const run of runs) expect(await run.result()).toMatchObject(COMPLETED);
  expect(['model', 'send'].map(count)).toEqual([1, 1]);
});

it('has its own result fetched again if Temporal was away for longer than the SDK tries to report it', async () => {
  const { place, addWorker, start, release, count, describeActivity } = await createFleet();
  const proxy = await startProxy(`tcp://${place.address}`);
  await addWorker({ ...PATIENT, address: new URL(proxy.location).host });
  const run = await start('sending');
  await eventually(async () => (await describeActivity(run))?.lastStartedTime);
  await sleep(500);
  proxy.cut();
  release('send');
  await sleep(20_000);
  proxy.mend();
  expect(await run.result()).toMatchObject(COMPLETED);
  expect(count('send')).toBe(1);
});

describeOnPostgres('an outage of the store', () => {
  it('kills nobody if all workers have it, and hands over the calls of a worker that has it alone', async () => {
    const { place, addWorker, start, release, count, describeActivity } = await createFleet('PostgreSQL');
    const proxies = [await startProxy(place.store), await startProxy(place.store)];
    await addWorker({ ...PATIENT, store: proxies[0].location });
    const run = await start('asking');
    await addWorker({ store: proxies[1].location });
    for (const proxy of proxies) proxy.cut();
    await sleep(3500);
    proxies[1].mend();
    await sleep(1000);
    proxies[0].mend();
    await sleep(2500);
    expect(await describeActivity(run)).toMatchObject({ attempt: 1 });

    proxies[0].cut();
    await eventually(() => count('model') === 2);
    release('model');
    expect(await run.result()).toMatchObject(COMPLETED);
  });
});

it('brings a cancel to a call without waiting for a heartbeat to be due', async () => {
  const { addWorker, start } = await createFleet();
  await addWorker(PATIENT);
  const run = await start('asking');
  await run.cancel();
  expect(await run.result()).toMatchObject({ status: 'cancelled' });
});
