import { join } from 'node:path';
import { flow, project } from 'evercrew';
import { connect } from 'evercrew/client';
import { createWorker } from 'evercrew/worker';
import { expect, it, onTestFinished } from 'vitest';
import { createLocation, describeOnPostgres } from '../store/databases.js';
import { startProxy } from '../store/postgres-proxy.js';
import { eventually, latch, newPlace, type Place } from '../support/harness.js';
import { createBooks } from '../undo/books.js';
import { waitUntilBlocked } from './redeployable-worker.js';
import { hang, nothing, waitForEvent } from './shared-worker.js';

async function serve(place: Place, ...flows) {
  const worker = await createWorker({ ...place, project: project({ flows }), drainFor: '1ms' });
  void worker.run();
  const client = await connect({ ...place, onProgress: nothing });
  const close = () => Promise.all([worker.shutdown(), client.close()]).then(nothing);
  onTestFinished(close);
  return { client, close };
}

it('cancels a run whose store has been replaced by an empty one', async () => {
  const inner = flow({ name: 'inner' }).receive('go');
  const waiting = flow({ name: 'waiting' }).flow('inner', { flow: inner }).receive('other');
  const place = await newPlace();
  const first = await serve(place, waiting);
  const started = await first.client.start(waiting);
  await eventually(async () => (await started.status()).notices.length === 2);
  await first.close();

  const { client } = await serve({ ...place, store: join(place.folder, 'empty.db') }, waiting);
  const run = await client.get(started.id);
  await run.cancel();
  expect(await run.result()).toMatchObject({ status: 'cancelled', error: { code: 'cancelled' } });
});

describeOnPostgres('during an outage of the store', () => {
  it('a run in mid-call says why it waits, and can be cancelled', async () => {
    const relay = await startProxy(createLocation('PostgreSQL'));
    const [finish, aborted] = [latch(), latch()];
    const slow = flow({ name: 'slow' }).start('work', {
      effect: 'once',
      run: ({ publish }) => (publish('began'), finish.opened),
    });
    const endless = flow({ name: 'endless' }).start('work', {
      run: (context) => (context.publish('began'), hang(context).finally(aborted.open)),
    });
    const { client } = await serve({ ...(await newPlace()), store: relay.location }, slow, endless);
    const [patient, cancelled] = await Promise.all([client.start(slow), client.start(endless)]);
    await Promise.all([waitForEvent(patient, 'step.published'), waitForEvent(cancelled, 'step.published')]);

    relay.cut();
    finish.open();
    await waitUntilBlocked(patient, 'cannot be used');
    await cancelled.cancel();
    expect(await cancelled.result()).toMatchObject({ status: 'cancelled' });
    await aborted.opened;

    relay.mend();
    expect(await patient.result()).toMatchObject({ status: 'completed' });
    expect((await client.previewFork(cancelled.id)).from).toEqual(['work']);
  });

  it('a cancelled run that has to undo or clean up waits for the store, and then does so', async () => {
    const relay = await startProxy(createLocation('PostgreSQL'));
    const { createTool, linesOf } = createBooks();
    const [ship, release] = [createTool('ship'), createTool('release', { undo: undefined })];
    const shipping = (options) => flow(options).action('ship', { tool: ship }).receive('wait', { on: 'ship' });
    const plain = shipping({ name: 'plain' });
    const undoing = shipping({ name: 'undoing', undoOn: ['cancelled'] });
    const cleaning = shipping({ name: 'cleaning', labels: ['stop'], onCancelled: 'stop' }).action('release', {
      on: 'stop',
      tool: release,
    });
    const parent = flow({ name: 'parent' }).flow('child', { flow: undoing });
    const { client } = await serve({ ...(await newPlace()), store: relay.location }, plain, undoing, cleaning, parent);
    const runs = await Promise.all([plain, undoing, cleaning, parent, plain, plain].map((each) => client.start(each)));
    for (const run of runs) await eventually(async () => (await run.status()).status === 'waiting');
    const [compensating, others] = [runs.slice(0, 4), runs.slice(4)];

    relay.cut();
    await Promise.all(compensating.map((run, index) => run.cancel({ undo: index === 0 })));
    // The outage lasts twice as long as a run with nothing to undo waits for the store.
    for (const run of others) {
      await run.cancel();
      expect((await run.result()).error?.message).toContain('Its store could not be used');
    }
    relay.mend();

    for (const run of compensating) expect(await run.result()).toMatchObject({ status: 'cancelled' });
    const undone = ['ship', 'undo ship'];
    expect(compensating.map(linesOf)).toEqual([undone, undone, ['ship', 'release'], undone]);
  });
});
