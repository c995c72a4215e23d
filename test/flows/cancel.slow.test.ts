import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect, type Run } from 'evercrew/client';
import { expect, it, onTestFinished } from 'vitest';
import { connectTemporalClient } from '../authority/temporal.js';
import { eventually, newPlace, workerProcess } from '../support/harness.js';
import { nothing, waitForEvent } from './shared-worker.js';

const config = new URL('abortable.config.ts', import.meta.url);

async function startTwoWorkers() {
  const place = await newPlace();
  const log = join(place.folder, 'work.log');
  const [client, temporal] = await Promise.all([connect({ ...place, onProgress: nothing }), connectTemporalClient()]);
  onTestFinished(() => Promise.all([client.close(), temporal.close()]).then(nothing));
  const count = ({ id }: Run, what: string) =>
    (existsSync(log) ? readFileSync(log, 'utf8').split('\n') : []).filter((line) => line === `${id} ${what}`).length;
  return { client, temporal, count, addWorker: () => workerProcess(config, place, { WORK_LOG: log }) };
}

it('aborts steps on whichever worker they run: on a cancel, a terminate and a time limit, but not on a reset', async () => {
  const { client, temporal, count, addWorker } = await startTwoWorkers();
  await Promise.all([addWorker(), addWorker()]);
  const start = async (name: string) => {
    const run = await client.start(name);
    await eventually(() => count(run, 'began') >= 10);
    return run;
  };
  const isHandedOver = (id: string) =>
    eventually(
      async () => (await temporal.describe(id)).raw.pendingActivities?.filter(({ state }) => state === 2).length === 10,
    );

  const reset = await start('wide');
  await isHandedOver(reset.id);
  await temporal.reset(reset.id);

  for (const name of ['wide', 'nested']) {
    const cancelled = await start(name);
    if (name === 'wide') await isHandedOver(cancelled.id);
    await cancelled.cancel();
    expect(await cancelled.result()).toMatchObject({ status: 'cancelled' });
    // The run is not reported as cancelled while any of its work goes on.
    expect(count(cancelled, 'aborted')).toBe(count(cancelled, 'began'));

    const terminated = await start(name);
    await temporal.terminate(terminated.id);
    await eventually(() => count(terminated, 'aborted') === count(terminated, 'began'));
  }

  const limited = await start('limited');
  await waitForEvent(limited, 'step.started', 'go');
  expect(count(limited, 'aborted')).toBe(count(limited, 'began'));
  await limited.cancel();

  expect(count(reset, 'aborted')).toBe(0);
  await reset.cancel();
  await reset.result();
  await eventually(() => count(reset, 'aborted') === count(reset, 'began'));
}, 180_000);

it('aborts a once call whose worker stalled, after the run has asked a person about it', async () => {
  const { client, count, addWorker } = await startTwoWorkers();
  const first = await addWorker();
  const run = await client.start('sending');
  await eventually(() => count(run, 'began') === 1);
  await first.freeze();
  await addWorker();
  expect(await run.nextRequest()).toMatchObject({ kind: 'outcome_unknown' });
  first.thaw();

  await run.cancel();
  expect(await run.result()).toMatchObject({ status: 'cancelled' });
  await eventually(() => count(run, 'aborted') === 1);
  expect(count(run, 'began')).toBe(1);
});
