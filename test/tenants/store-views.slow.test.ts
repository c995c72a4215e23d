// What a client reads across runs, and what `forget` removes. Each database runs the same project, encrypted.
import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { Connection, Client as Temporal } from '@temporalio/client';
import { agent, file, flow, project, tool } from 'evercrew';
import { connect, createEncryptionKey } from 'evercrew/client';
import { scriptedModel } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { openClientContext } from '../../dist/embedded/connect.js';
import { forgetTenant } from '../../dist/embedded/forget-tenant.js';
import { resolveCodecs } from '../../dist/security/encryption/payload-codecs.js';
import { createPerson } from '../authority/people.js';
import {
  createLocation,
  describeOnEachDatabase,
  dumpContents,
  getSchema,
  openTestStore,
  runSql,
} from '../store/databases.js';
import { eventually, newPlace } from '../support/harness.js';

const [clerk, chief] = [createPerson('clerk', ['finance']), createPerson('chief', ['board'])];
const createPay = (options) =>
  tool({
    name: 'pay',
    description: 'Pays.',
    input: z.looseObject({}),
    run: () => randomBytes(5000).toString('hex'),
    ...options,
  });
const asking = (name: string, approval) =>
  flow({ name }).action('pay', { tool: createPay({ approval }), args: ({ input }) => ({ ...input }) });
const reader = agent({
  role: 'Reader',
  goal: 'Read.',
  backstory: 'Quick.',
  memory: true,
  llm: scriptedModel(() => 'Read.'),
});
const shop = project({
  approvers: [clerk.entry, chief.entry],
  tenantLimits: () => ({ concurrentRuns: 10 }),
  flows: [
    asking('finance', { roles: ['finance'] }),
    asking('urgent', { roles: ['board'], expiresIn: '1h' }),
    flow({ name: 'review', labels: ['ok'] })
      .humanFeedback('ask', { message: 'Fine?', emit: ['ok'] })
      .end('done', { on: 'ok' }),
    flow({ name: 'intake', input: z.object({ scan: file() }) })
      .agent('read', { agent: reader, prompt: 'Read it.', inputFiles: ({ input }) => input.scan })
      .action('pay', { on: 'read', tool: createPay({ key: () => 'invoice', undo() {} }) }),
  ],
});

describeOnEachDatabase('across runs', (kind) => {
  async function deploy() {
    const settings = { ...(await newPlace()), store: createLocation(kind), encryptionKeys: [createEncryptionKey()] };
    const worker = await createWorker({ ...settings, project: shop });
    void worker.run();
    const client = await connect(settings);
    const connection = Connection.lazy({ address: settings.address });
    onTestFinished(async () => {
      await Promise.all([client.close(), connection.close()]);
      await worker.shutdown();
    });
    return { client, settings, worker, temporal: new Temporal({ connection }) };
  }

  it('lists open requests by deadline, filtered and paged, and drops each that closes', async () => {
    const { client, settings, temporal, worker } = await deploy();
    const note = 'long '.repeat(3000);
    const runs = [];
    for (const [name, tenant] of [
      ['finance', 'tenant-acme'],
      ['finance', 'globex'],
      ['review', 'tenant-acme'],
      ['urgent', 'tenant-acme'],
      ['review', 'globex'],
    ]) {
      runs.push(await client.start(name, { note }, { tenant }));
      await eventually(async () => (await client.requests()).length === runs.length);
    }
    const list = async (options = {}) =>
      (await client.requests(options)).map(({ runId }) => runs.findIndex(({ id }) => id === runId));
    expect(await list()).toEqual([3, 0, 1, 2, 4]);
    expect(await list({ tenant: 'tenant-acme', role: 'finance' })).toEqual([0, 2]);
    expect(await list({ kind: 'feedback' })).toEqual([2, 4]);
    const first = await client.requests({ limit: 2 });
    const second = await client.requests({ limit: 3, cursor: first.next });
    expect([first.length, second.length, second.next]).toEqual([2, 3, undefined]);
    await expect(client.requests({ cursor: 'nonsense' })).rejects.toThrow('The cursor is not');
    expect(await dumpContents(settings.store)).not.toMatch(/tenant-acme|finance/);

    const remote = await connect({ ...settings, store: undefined });
    onTestFinished(() => remote.close());
    const [, request] = await remote.requests();
    expect(request).toMatchObject({ name: 'finance', tenant: 'tenant-acme', args: { note } });
    await runs[0].approve(request, clerk.signs);
    await runs[1].cancel();
    await runs[1].result();
    await temporal.workflow.getHandle(runs[2].id).terminate();
    await eventually(async () => (await list()).join() === '3,4');

    await runs[0].result();
    await eventually(async () => (await client.list({ status: 'completed' })).length === 1);
    const pages = [await client.list({ limit: 1 })];
    while (pages.at(-1).next) pages.push(await client.list({ limit: 2, cursor: pages.at(-1).next }));
    expect(pages.flat()).toEqual(await client.list());
    expect(pages.map(({ length }) => length)).toEqual([1, 2, 2]);

    await worker.shutdown();
    expect(await list()).toEqual([3, 4]);
  });

  it('forgets all of one tenant and nothing of another, but not while a run is open', async () => {
    const { client, settings } = await deploy();
    const context = await openClientContext(settings);
    onTestFinished(() => context.close());
    const bytes = randomBytes(20_000);
    async function pay(tenant: string) {
      const run = await client.start(
        'intake',
        { scan: await client.upload(bytes, { name: 'a.pdf', tenant }) },
        { tenant },
      );
      await run.result();
      return run;
    }
    const tables = [
      'runs',
      'receipts',
      'records',
      'events',
      'artifacts',
      'holds',
      'ledgers',
      'memories',
      'inbox',
      'model_usage',
      'uploads',
      'tenant_queue',
    ];
    async function countRows() {
      const prefix = kind === 'SQLite' ? '' : `${getSchema(settings.store)}.`;
      const sql = `SELECT ${tables.map((table) => `(SELECT COUNT(*) FROM ${prefix}${table}) AS ${table}`).join(', ')}`;
      if (kind === 'PostgreSQL') return runSql(settings.store, sql);
      // Closing a second connection in this process would release the worker's locks on the file.
      return execFileSync(
        process.execPath,
        [
          '-p',
          `JSON.stringify(new (require('libsql'))(${JSON.stringify(settings.store)}).prepare(${JSON.stringify(sql)}).all())`,
        ],
        { encoding: 'utf8' },
      );
    }

    const kept = await pay('kept');
    const before = await countRows();
    await (await (await pay('gone')).undo()).result();
    await pay('gone');
    const open = await client.start('review', {}, { tenant: 'gone' });
    await open.nextRequest();
    await expect(forgetTenant(context, 'gone')).rejects.toThrow(`open runs, such as "${open.id}"`);
    await open.cancel();
    await open.result();

    const counts = { runs: 4, uploads: 1, businessKeys: 2 };
    expect((await forgetTenant(context, 'gone', { dryRun: true })).removed).toEqual(counts);
    expect(await forgetTenant(context, 'gone')).toMatchObject({
      removed: counts,
      inTemporal: expect.arrayContaining([open.id]),
    });
    expect(await countRows()).toEqual(before);
    expect((await client.usage({ by: 'tenant' })).groups.map(({ tenant }) => tenant)).toEqual(['kept']);

    const store = await openTestStore(settings.store, { codecs: resolveCodecs(settings).storeCodecs });
    const unused = await client.upload(Buffer.from('unused'), { name: 'b.txt' });
    expect(await store.pruning.removeUnusedUploads(-1000)).toBe(1);
    expect(await store.uploads.find(unused.id, undefined)).toBeUndefined();
    expect(await countRows()).toEqual(before);
    expect(await (await pay('kept')).receipts()).toEqual([]);
    expect(await kept.receipts()).toHaveLength(1);
  });
});
