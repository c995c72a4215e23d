// Evercrew: a worker and a client in one process, or with `--client` the client alone.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'evercrew/client';
import { createWorker } from 'evercrew/worker';
import Sqlite from 'libsql';
import { createProject, providerClock } from './evercrew-project.mjs';
import { fillInbox } from './fill-inbox.mjs';
import { measureSize, runConcurrently, serve } from './serve.mjs';

const { TEMPORAL_ADDRESS: address, BENCH_STORE: store, BENCH_GRANULARITY: granularity } = process.env;
// Both granularities may share a server, and each must get only its own runs.
const place = { address, store, taskQueue: granularity };
if (!process.argv.includes('--client')) {
  const limitsByTenant = process.env.BENCH_TENANT_LIMITS && JSON.parse(process.env.BENCH_TENANT_LIMITS);
  const worker = await createWorker({ project: createProject(granularity, limitsByTenant), ...place });
  void worker.run();
}
const client = await connect(place);

async function complete(name, given, options) {
  const { id, error } = await client.kickoff(name, given, options);
  assert.equal(error, undefined);
  return { id };
}

let load;

await serve({
  agent: ({ prompt, tenant }) => complete('solo', { prompt }, { tenant }),
  async crew({ prompt, runs, apartMs = 0 }) {
    let last;
    await runConcurrently(runs, async (_unused, index) => {
      if (apartMs > 0) await sleep(index * apartMs);
      last = await complete('trio', { prompt });
    });
    return last;
  },
  /** Keeps this many runs of the crew open until `stopLoad`. They begin one by one, so that they are not in step. */
  startLoad({ prompt, runs }) {
    load = { isOn: true, completed: 0 };
    load.ended = runConcurrently(runs, async (_unused, index) => {
      await sleep((3000 * index) / runs);
      for (; load.isOn; load.completed++) await complete('trio', { prompt });
    });
  },
  async stopLoad() {
    load.isOn = false;
    await load.ended;
    return { completed: load.completed };
  },
  steps: ({ steps }) => complete('steps', { steps }),
  reads: () => complete('reads'),
  fanout: ({ rows }) => complete('fanout', { rows }),
  append: ({ rows }) => complete('append', { rows }),
  async timed({ prompt }) {
    providerClock.ms = 0;
    return { ...(await complete('timed', { prompt })), providerMs: providerClock.ms };
  },
  stored() {
    new Sqlite(place.store).exec('PRAGMA busy_timeout = 5000; PRAGMA wal_checkpoint(TRUNCATE)');
    return { storeBytes: measureSize(place.store, `${place.store}-wal`) };
  },
  async wait({ runs }) {
    let started = 0;
    await runConcurrently(16, async () => {
      while (started < runs) {
        const run = await client.start('waiting', {}, { id: `waiting-${started++}` });
        await run.nextRequest();
      }
    });
  },
  idle: ({ ms }) => sleep(ms).then(() => ({ residentBytes: process.memoryUsage.rss() })),
  async resume({ index }) {
    const run = await client.get(`waiting-${index}`);
    await run.approve(await run.nextRequest());
    assert.equal((await run.result()).outcome, 'sent');
  },
  fillInbox: ({ requests }) => fillInbox(client, place, requests),
  async listInbox({ limit }) {
    assert.equal((await client.requests({ limit })).length, limit);
  },
  async flood({ prompt, tenant, runs }) {
    let started = 0;
    await runConcurrently(16, async () => {
      while (started++ < runs) await client.start('solo', { prompt }, { tenant });
    });
  },
  async countOpen({ tenant }) {
    const runs = await client.list({ tenant, limit: 1000 });
    return { open: runs.filter(({ status }) => status === 'running' || status === 'waiting').length };
  },
});
