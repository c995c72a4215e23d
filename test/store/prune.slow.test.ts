import { randomUUID } from 'node:crypto';
import { flow, tool } from 'evercrew';
import { expect, inject, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import type { ClientContext } from '../../dist/client/client-context.js';
import { fetchNamespaceId } from '../../dist/client/retention.js';
import { openClientContext } from '../../dist/embedded/connect.js';
import { pruneRuns } from '../../dist/embedded/prune-runs.js';
import { sha256Hex } from '../../dist/security/hash.js';
import { createShop } from '../cli/shop-cli.js';
import { eventually, type Place } from '../support/harness.js';
import {
  createClaim,
  createEventDraft,
  createLocation,
  createRunInfo,
  describeOnEachDatabase,
  openTestStore,
  times,
} from './databases.js';
import { createDeployment } from './deployment.js';

const createLongText = (word: string) => `${word} `.repeat(2000);

async function linkTo(place: Partial<Place> & { namespace?: string }) {
  const link = await openClientContext({ address: inject('temporalAddress'), ...place });
  onTestFinished(() => link.close());
  return link;
}

/** Deletes runs from Temporal, as the end of retention does. */
async function deleteExecutions({ temporal }: ClientContext, ...runs: { id: string }[]) {
  for (const { id: workflowId } of runs)
    await temporal.workflowService.deleteWorkflowExecution({ namespace: 'default', workflowExecution: { workflowId } });
  for (const { id } of runs)
    await eventually(() =>
      temporal.workflow
        .getHandle(id)
        .describe()
        .then(
          () => false,
          () => true,
        ),
    );
}

function createOrderFlow() {
  const calls: string[] = [];
  const createToolOptions = (name: string) => ({
    name,
    description: name,
    input: z.object({}),
    run: () => {
      calls.push(name);
      return createLongText(name);
    },
  });
  const [lookUp, refund] = [
    tool({ ...createToolOptions('look_up'), effect: 'read', cache: '1d' }),
    tool({ ...createToolOptions('refund'), key: () => 'order 1' }),
  ];
  const state = z.object({
    found: z.string().default(''),
    refund: z.string().default(''),
    own: z.string().default(''),
  });
  const order = flow({ name: `order-${randomUUID()}`, state })
    .action('find', { tool: lookUp, args: () => ({}), save: ({ state, result }) => void (state.found = result) })
    .action('refund', {
      on: 'find',
      tool: refund,
      args: () => ({}),
      save: ({ state, result }) => void (state.refund = result),
    })
    .listen('note', { on: 'refund', run: ({ state, run }) => void (state.own = createLongText(run.id)) })
    .receive('go', { on: 'note' })
    .end('done', { on: 'go', output: ({ state }) => state });
  return { calls, order };
}

describeOnEachDatabase('prune', (kind) => {
  it('removes a run that Temporal has deleted, and nothing that other runs, its forks or a business key need', async () => {
    const { calls, order } = createOrderFlow();
    const { client, startWorker, place } = await createDeployment(createLocation(kind), { flows: [order] });
    const link = await linkTo(place);
    const finish = async (run: Awaited<ReturnType<typeof client.get>>) => {
      await run.send('go', {});
      return (await run.result()).output;
    };
    const getExpectedState = ({ id }: { id: string }) => ({
      found: createLongText('look_up'),
      refund: createLongText('refund'),
      own: createLongText(id),
    });
    const worker = await startWorker();
    const first = await client.start(order, {});
    await finish(first);
    const origin = await client.start(order, {});
    await finish(origin);
    await worker.shutdown();
    // No worker has begun this fork, so the store knows nothing of it.
    const fork = await client.fork(origin.id, { from: 'go' });
    await eventually(async () => (await client.list()).some(({ id }) => id === fork.id));
    expect(await pruneRuns(link)).toMatchObject({ removed: [], kept: { retained: 2 } });

    await deleteExecutions(link, first, origin);
    expect(await pruneRuns(link, { olderThanMs: 3_600_000 })).toMatchObject({ removed: [], kept: { recent: 2 } });
    expect(await pruneRuns(link, { dryRun: true })).toMatchObject({ removed: [first.id], kept: { related: 1 } });
    expect(await pruneRuns(link)).toMatchObject({ removed: [first.id], kept: { related: 1 } });

    // A new worker has nothing in its cache.
    await startWorker();
    await eventually(async () => (await fork.status()).stage.includes('go'));
    expect(await pruneRuns(link)).toMatchObject({ removed: [], kept: { related: 1, retained: 1 } });
    expect(await finish(fork)).toEqual(getExpectedState(origin));
    await deleteExecutions(link, fork);
    expect((await pruneRuns(link)).removed.sort()).toEqual([origin.id, fork.id].sort());
    const { write } = await openTestStore(place.store);
    const tables = ['runs', 'records', 'events', 'ledgers', 'receipts', 'holds', 'artifacts'];
    const counts = tables.map((table) => `(SELECT count(*) FROM ${table}) AS ${table}`).join(', ');
    expect(await write([[`SELECT ${counts}`]])).toEqual([
      { runs: 0, records: 0, events: 0, ledgers: 0, receipts: 1, holds: 1, artifacts: 1 },
    ]);

    // This worker has the pruned artifacts in its cache, and must store them again all the same.
    const last = await client.start(order, {});
    expect(await finish(last)).toEqual(getExpectedState(last));
    expect(calls).toEqual(['look_up', 'refund', 'look_up']);
    const digest = sha256Hex(JSON.stringify(createLongText('look_up')));
    expect(await (await openTestStore(place.store)).artifacts.get(digest)).toBe(createLongText('look_up'));
  });

  it('keeps what it cannot be sure of, and a family that has just grown', async () => {
    const location = createLocation(kind);
    const [store, link] = [await openTestStore(location), await linkTo({ store: location })];
    const here = await fetchNamespaceId(link);
    const registerRun = async (id: string, namespace: string | undefined) => {
      const key = randomUUID();
      await store.write([await store.runs.buildUpsert({ key, id, name: "it's gone" }, namespace)]);
      return key;
    };
    await registerRun('of another server', randomUUID());
    await registerRun('of no known server', undefined);
    await store.receipts.claim(createClaim('a', { run: await registerRun('cut off', here) }));
    await store.write(
      await store.events.buildAppend(
        { ...createRunInfo(), key: await registerRun('undelivered', here) },
        [createEventDraft('a')],
        true,
      ),
    );
    const plain = times(30, () => randomUUID());
    for (const id of plain) await registerRun(id, here);

    const { removed, ...rest } = await pruneRuns(link);
    expect(removed.sort()).toEqual(plain.sort());
    expect(rest).toMatchObject({ kept: { elsewhere: 2, undelivered: 1 }, unknownOutcomes: ['cut off'] });
    await expect(pruneRuns(await linkTo({ store: location, namespace: 'absent' }))).rejects.toThrow('absent');
    expect((await pruneRuns(link, { unknownOutcomes: true })).removed).toEqual(['cut off']);

    const [origin, fork] = [await registerRun('origin', here), await registerRun('fork', here)];
    await store.usedBy({ run: fork } as never).runs.joinFamily(origin);
    expect(await store.pruning.removeRuns([origin])).toEqual([]);
  });
});

it('prunes from the command line a run whose id a later run has taken', async () => {
  const location = createLocation('SQLite');
  const [store, link] = [await openTestStore(location), await linkTo({ store: location })];
  const id = `it's \\ "taken" ${randomUUID()}`;
  const later = await link.temporal.workflow.start('other', { workflowId: id, taskQueue: randomUUID() });
  onTestFinished(() => later.terminate().then(() => {}));
  for (const key of [randomUUID(), later.firstExecutionRunId])
    await store.write([await store.runs.buildUpsert({ key, id, name: 'gone' }, await fetchNamespaceId(link))]);

  const cli = createShop({ TEMPORAL_ADDRESS: inject('temporalAddress'), EVERCREW_STORE: location });
  onTestFinished(() => cli.remove());
  expect(await cli.run('prune')).toMatchObject({
    code: 0,
    stdout: `Removed 1 run: ${id}.\nKept 1 run that Temporal still has.\n`,
  });
});
