// Holds an event stream open for each of many waiting runs, and measures what they cost and how soon an event arrives.
// The HTTP handler has a process of its own, which is this file with the argument "server".
//
//   npm run bench:http -- [streams]

import { fork } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { availableParallelism, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client as GrpcClient } from '@grpc/grpc-js';
import { getRequestListener } from '@hono/node-server';
import { flow, project } from 'evercrew';
import { connect, type Run, type RunEvent } from 'evercrew/client';
import { createHandler } from 'evercrew/http';

const IDLE_SECONDS = 10;
const SAMPLED_RUNS = 100;
const START_BATCH = 25;

const waiter = flow({ name: 'waiter' })
  .receive('first')
  .receive('second', { on: 'first' })
  .end('done', { on: 'second' });
const served = project({ flows: [waiter], http: { authenticate: () => ({ name: 'bench', roles: ['read'] }) } });

interface ServerReport {
  port: number;
  temporalRequests: number;
  cpuMs: number;
  megabytes: number;
}

async function serve(location: string): Promise<void> {
  let temporalRequests = 0;
  GrpcClient.prototype.makeUnaryRequest = new Proxy(Reflect.get(GrpcClient.prototype, 'makeUnaryRequest'), {
    apply(method, client, args) {
      temporalRequests++;
      return Reflect.apply(method, client, args);
    },
  });
  const handler = createHandler({ client: await connect(JSON.parse(location)), project: served });
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  process.on('disconnect', () => process.exit());
  process.on('message', () => {
    const { user, system } = process.cpuUsage();
    process.send?.({
      port,
      temporalRequests,
      cpuMs: (user + system) / 1000,
      megabytes: process.memoryUsage.rss() / 2 ** 20,
    });
  });
  process.send?.('ready');
}

async function readEvents({ body }: Response, onEvent: (event: RunEvent) => void): Promise<void> {
  let rest = '';
  for await (const text of body?.pipeThrough(new TextDecoderStream()) ?? []) {
    const lines = (rest + text).split('\n');
    rest = lines.pop() ?? '';
    for (const line of lines) if (line.startsWith('data: ')) onEvent(JSON.parse(line.slice(6)));
  }
}

async function measure(streams: number): Promise<void> {
  const { testEnvironment } = await import('evercrew/testing');
  const { client, address, taskQueue, store, close } = await testEnvironment(served);
  const jiti = fileURLToPath(new URL('../node_modules/jiti/lib/jiti-cli.mjs', import.meta.url));
  const child = fork(jiti, [fileURLToPath(import.meta.url), 'server', JSON.stringify({ address, taskQueue, store })]);
  const askServer = async (): Promise<ServerReport> => {
    child.send('report');
    return (await once(child, 'message'))[0];
  };
  const stop = new AbortController();
  try {
    await once(child, 'message');
    const empty = await askServer();
    const runs: Run[] = [];
    const delays: number[] = [];
    let openStreams = 0;
    let measuredSince = Number.POSITIVE_INFINITY;
    const openStream = async (): Promise<void> => {
      const run = await client.start('waiter');
      runs.push(run);
      const response = await fetch(`http://127.0.0.1:${empty.port}/v1/runs/${run.id}/events`, { signal: stop.signal });
      if (!response.ok) throw new Error(`A stream was refused: ${await response.text()}`);
      openStreams++;
      await new Promise<void>((resolve, reject) => {
        readEvents(response, ({ time }) => {
          resolve();
          if (Date.parse(time) >= measuredSince) delays.push(Date.now() - Date.parse(time));
        })
          .catch(reject)
          .finally(() => openStreams--);
      });
    };
    while (runs.length < streams)
      await Promise.all(Array.from({ length: Math.min(START_BATCH, streams - runs.length) }, openStream));

    await sleep(3000);
    const before = await askServer();
    await sleep(IDLE_SECONDS * 1000);
    const after = await askServer();
    measuredSince = Date.now();
    for (const run of runs.slice(0, SAMPLED_RUNS)) {
      await run.send('first');
      await sleep(50);
    }
    await sleep(2000);
    delays.sort((a, b) => a - b);
    console.table({
      'Open streams': openStreams,
      'Events measured': delays.length,
      'Median delay (ms)': delays[Math.floor(delays.length * 0.5)],
      '99th percentile (ms)': delays[Math.floor(delays.length * 0.99)],
      'Memory without streams (MB)': Math.round(empty.megabytes),
      'Memory with streams (MB)': Math.round(after.megabytes),
      [`Requests to Temporal in ${IDLE_SECONDS} idle seconds`]: after.temporalRequests - before.temporalRequests,
      'Idle CPU (% of a core)': Math.round((after.cpuMs - before.cpuMs) / IDLE_SECONDS / 10),
      [`Load average on ${availableParallelism()} cores`]: Number(loadavg()[0]?.toFixed(1)),
    });
  } finally {
    stop.abort();
    child.kill();
    await close();
  }
}

const [mode = '1000', location = ''] = process.argv.slice(2);
await (mode === 'server' ? serve(location) : measure(Number(mode)));
