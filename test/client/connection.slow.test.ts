import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, inject, it } from 'vitest';
import { connect } from '../../dist/client.js';
import { startDevServer } from '../../dist/temporal/embedded/dev-server.js';
import { testEnvironment } from '../../dist/testing/index.js';
import { createWorker, type Worker } from '../../dist/worker.js';
import { eventually } from '../support/harness.js';
import { collect, order, shop, writer } from './shop.js';

const base = mkdtempSync(join(tmpdir(), 'evercrew-connection-'));
afterAll(() => rmSync(base, { recursive: true }));
const onProgress = () => {};

describe.concurrent('connecting', () => {
  it('names the remedies when there is no server', async () => {
    await expect(connect({ folder: base })).rejects.toThrow(/evercrew dev.*TEMPORAL_ADDRESS.*project/);
  });

  it('takes an API key as an option, and never sends it to the embedded server', async () => {
    await expect(connect({ folder: base, apiKey: 'k' })).rejects.toMatchObject({ code: 'connection_settings_invalid' });
  });

  it('refuses a misspelt option of a test environment', async () => {
    await expect(testEnvironment(shop, { adress: 'x' } as never)).rejects.toThrow('unknown option "adress"');
  });

  it('gives up on an address where no Temporal answers', async () => {
    const listener = createServer((socket) => socket.destroy());
    await new Promise<void>((resolve) => listener.listen(0, '127.0.0.1', resolve));
    const address = `127.0.0.1:${(listener.address() as { port: number }).port}`;
    await expect(connect({ address })).rejects.toMatchObject({ code: 'server_unreachable' });
    listener.close();
  });

  it('lets a script end without close', async () => {
    const script = `import { connect } from ${JSON.stringify(new URL('../../dist/client.js', import.meta.url))};
      const client = await connect({ address: process.argv[1], taskQueue: 'unused' });
      console.log(await client.list());`;
    const nodeArguments = ['--input-type=module', '--eval', script, inject('temporalAddress')];
    expect((await promisify(execFile)(process.execPath, nodeArguments)).stdout).toBe('[]\n');
  });

  it('starts a server and a worker for a project, and other clients find the run waiting', async () => {
    const options = { project: shop, folder: join(base, 'embedded'), onProgress };
    const first = await connect(options);
    const { id, url } = await first.start(order, { item: 'tea' });
    const request = await (await first.get(id)).nextRequest();
    const withoutProject = await connect({ folder: options.folder, onProgress });
    expect(await (await withoutProject.get(id)).nextRequest()).toEqual(request);
    await withoutProject.close();
    await first.close();
    expect(url).toContain(`/workflows/${id}`);

    const second = await connect(options);
    const run = await second.get(id);
    await run.approve(request);
    expect((await run.result()).outcome).toBe('shipped');
    await second.close();
  });

  it('keeps waiting through a restart of the server', async () => {
    const home = join(base, 'restarted');
    let server = await startDevServer({ home, port: 0, ui: false });
    const { client, close } = await testEnvironment(shop, { address: server.address, onProgress });
    try {
      const run = await client.start(order, { item: 'tea' });
      const request = await run.nextRequest();
      const result = run.result();
      process.kill(server.pid, 'SIGKILL');
      await server.exited;
      server = await startDevServer({ home, port: Number(server.address.split(':')[1]), ui: false });

      await run.approve(request);
      expect((await result).outcome).toBe('shipped');
    } finally {
      await close();
      await server.stop();
    }
  });

  it('keeps waiting for a request and for events through an outage that outlasts the gRPC retries', async () => {
    const home = join(base, 'outage');
    let server = await startDevServer({ home, port: 0, ui: false });
    const { address } = server;
    const options = { address, taskQueue: randomUUID(), store: join(home, 'store.db') };
    // A client reports an outage once, so each wait has a client of its own.
    const retrying = new Set<string>();
    const connectAs = (name: string) =>
      connect({ ...options, onProgress: (message) => message.includes('Still trying') && retrying.add(name) });
    const [asking, following] = await Promise.all([connectAs('nextRequest'), connectAs('events')]);
    let worker: Worker | undefined;
    try {
      const run = await asking.start(order, { item: 'tea' });
      const sameRun = await following.get(run.id);
      process.kill(server.pid, 'SIGKILL');
      await server.exited;
      const waits = Promise.all([run.nextRequest().then((request) => run.approve(request)), collect(sameRun.events())]);
      await Promise.race([waits, eventually(async () => retrying.size === 2)]);

      server = await startDevServer({ home, port: Number(address.split(':')[1]), ui: false });
      worker = await createWorker({ ...options, project: shop });
      void worker.run();
      const [, events] = await waits;
      expect(events.at(-1)?.type).toBe('run.completed');
    } finally {
      await Promise.all([asking.close(), following.close(), worker?.shutdown()]);
      await server.stop();
    }
  });

  it('closes cleanly while it is retrying a server that has gone', async () => {
    const server = await startDevServer({ home: join(base, 'gone'), port: 0, ui: false });
    const script = `import { connect } from ${JSON.stringify(new URL('../../dist/client.js', import.meta.url))};
      const client = await connect({ address: process.argv[1] });
      process.kill(Number(process.argv[2]), 'SIGKILL');
      await new Promise((resolve) => setTimeout(resolve, 200));
      const listing = client.list().catch((error) => error.code);
      await new Promise((resolve) => setTimeout(resolve, 300));
      await client.close();
      console.log(await listing);`;
    const nodeArguments = ['--input-type=module', '--eval', script, server.address, String(server.pid)];
    const { stdout } = await promisify(execFile)(process.execPath, nodeArguments).finally(() => server.stop());
    expect(stdout).toBe('client_closed\n');
  });

  it('delivers a decision while no worker runs, and the next worker takes it', async () => {
    const options = { address: inject('temporalAddress'), taskQueue: randomUUID(), store: join(base, 'gap.db') };
    const client = await connect({ ...options, onProgress });
    const run = await client.start(order, { item: 'tea' });
    const withWorker = async <Result>(wait: () => Promise<Result>) => {
      const worker = await createWorker({ ...options, project: shop });
      void worker.run();
      return wait().finally(() => worker.shutdown());
    };

    const request = await withWorker(() => run.nextRequest());
    const [status, delivery] = await Promise.all([run.status(), run.approve(request)]);
    expect(status).toMatchObject({ status: 'waiting', pending: [{ id: request.id }], notices: [{ kind: 'blocked' }] });
    expect(delivery).toEqual({ confirmed: false });
    expect((await withWorker(() => run.result())).outcome).toBe('shipped');
    await client.close();
  });

  it('compares, lists and reads through a payload codec', async () => {
    const flip = async (payloads) =>
      payloads.map((payload) => ({ ...payload, data: payload.data?.map((byte) => byte ^ 0x5a) }));
    const dataConverter = { payloadCodecs: [{ encode: flip, decode: flip }] };
    const { client, close } = await testEnvironment(shop, { address: inject('temporalAddress'), dataConverter });
    try {
      const { id } = await client.kickoff(writer, { prompt: 'Write about kelp' }, { tenant: 'north' });
      const again = await client.start(writer, { prompt: 'Write about kelp' }, { id, tenant: 'north' });
      expect((await again.transcripts())[0]?.entries.at(-1)?.text).toBe('Notes on kelp');
      await expect(client.start(writer, { prompt: 'Other' }, { id, tenant: 'north' })).rejects.toThrow(
        'different input',
      );
      await eventually(async () => (await client.list({ tenant: 'north' })).length > 0);
      expect(await client.list({ tenant: 'north' })).toMatchObject([{ id }]);
    } finally {
      await close();
    }
  });

  it('gives a test its own server in one call', async () => {
    const { client, close } = await testEnvironment(shop);
    const { output } = await client.kickoff(writer, { prompt: 'Write about kelp' }).finally(close);
    expect(output).toBe('Notes on kelp');
  });
});
