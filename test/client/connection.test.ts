import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, describe, expect, inject, it } from 'vitest';
import { connect } from '../../dist/client.js';
import { startDevServer } from '../../dist/server/dev-server.js';
import { testEnvironment } from '../../dist/testing/index.js';
import { order, shop, writer } from './shop.js';

const base = mkdtempSync(join(tmpdir(), 'evercrew-connection-'));
afterAll(() => rmSync(base, { recursive: true }));
const onProgress = () => {};

describe.concurrent('connecting', () => {
  it('names the remedies when there is no server', async () => {
    await expect(connect({ folder: base })).rejects.toThrow(/evercrew dev.*TEMPORAL_ADDRESS.*project/);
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
    const words = ['--input-type=module', '--eval', script, inject('temporalAddress')];
    expect((await promisify(execFile)(process.execPath, words)).stdout).toBe('[]\n');
  });

  it('starts a server and a worker for a project, and a later client finds the run waiting', async () => {
    const options = { project: shop, folder: join(base, 'embedded'), onProgress };
    const first = await connect(options);
    const { id, url } = await first.start(order, { item: 'tea' });
    const request = await (await first.get(id)).nextRequest();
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

  it('gives a test its own server in one call', async () => {
    const { client, close } = await testEnvironment(shop);
    const { output } = await client.kickoff(writer, { prompt: 'Write about kelp' }).finally(close);
    expect(output).toBe('Notes on kelp');
  });
});
