// The options of Temporal's SDK that `createWorker` passes through.
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { flow, project } from 'evercrew';
import { connect, createEncryptionKey } from 'evercrew/client';
import { createWorker, type WorkerOptions } from 'evercrew/worker';
import { describe, expect, it, onTestFinished } from 'vitest';
import { eventually, newPlace, type Place } from '../support/harness.js';

const hello = flow({ name: 'hello' }).start('greet', { run: () => 'hello' });
const broken = flow({ name: 'broken' }).start('fail', { run: () => Promise.reject(new Error('a private reason')) });
const greeter = project({ flows: [hello, broken] });

async function startWorker(place: Place, options: Partial<WorkerOptions>) {
  const worker = await createWorker({ project: greeter, ...place, ...options });
  void worker.run();
  onTestFinished(() => worker.shutdown());
}

async function connectClients(place: Place, encryptionKeys?: string[]) {
  const client = await connect({ ...place, encryptionKeys });
  const connection = await Connection.connect({ address: place.address });
  onTestFinished(() => client.close().then(() => connection.close()));
  return { client, temporal: new Client({ connection }) };
}

describe('interceptors', () => {
  const workflowModules = [fileURLToPath(new URL('workflow-interceptor.ts', import.meta.url))];

  it('wrap activities, and workflows through a bundle made at start', async () => {
    const place = await newPlace();
    const headers: string[][] = [];
    await startWorker(place, {
      interceptors: {
        workflowModules,
        activity: [
          () => ({
            inbound: {
              execute(input, next) {
                headers.push(Object.keys(input.headers));
                return next(input);
              },
            },
          }),
        ],
      },
    });
    const { client } = await connectClients(place);
    expect(await client.kickoff(hello)).toMatchObject({ output: 'hello' });
    expect(headers).toContainEqual(['from-hello']);
  });

  it('keep failure messages encrypted in a bundle made at start', async () => {
    const place = await newPlace();
    const encryptionKeys = [createEncryptionKey()];
    await startWorker(place, { encryptionKeys, interceptors: { workflowModules } });
    const { client, temporal } = await connectClients(place, encryptionKeys);
    const id = randomUUID();
    expect((await client.kickoff(broken, {}, { id })).error?.message).toContain('a private reason');
    const { events } = await temporal.workflow.getHandle(id).fetchHistory();
    expect(events?.at(-1)?.workflowExecutionFailedEventAttributes?.failure?.message).toBe('Encoded failure');
  });

  it('fail the start when a workflow module cannot be bundled', async () => {
    const place = await newPlace();
    const module = join(place.folder, 'interceptor.js');
    await writeFile(module, `import './not-there.js';`);
    await expect(startWorker(place, { interceptors: { workflowModules: [module] } })).rejects.toMatchObject({
      code: 'workflow_bundle_failed',
      message: expect.stringContaining('not-there.js'),
    });
  });
});

describe('workerDeploymentOptions', () => {
  const BEHAVIORS = { PINNED: 1, AUTO_UPGRADE: 2 };

  it.each([
    ['PINNED', 'v1'],
    ['AUTO_UPGRADE', 'v2'],
  ] as const)('with %s, a run that began on v1 ends on %s', async (defaultVersioningBehavior, expected) => {
    const place = await newPlace();
    const { client, temporal } = await connectClients(place);
    const deploymentName = `test-${randomUUID()}`;
    const defineFlow = (buildId: string) =>
      flow({ name: 'versioned' })
        .receive('resume', {})
        .listen('report', { on: 'resume', run: () => buildId });
    const deploy = async (buildId: string) => {
      const version = { deploymentName, buildId };
      await startWorker(place, {
        project: project({ flows: [defineFlow(buildId)] }),
        workerDeploymentOptions: { version, useWorkerVersioning: true, defaultVersioningBehavior },
      });
      // The server learns of a version from its first polls, and then passes the routing on to the task queue.
      const { workflowService } = temporal;
      const namespace = 'default';
      await eventually(() => workflowService.setWorkerDeploymentCurrentVersion({ namespace, ...version }));
      for (const taskQueueType of [1, 2]) {
        await eventually(async () => {
          const request = { namespace, taskQueue: { name: place.taskQueue }, taskQueueType };
          const { versioningInfo } = await workflowService.describeTaskQueue(request);
          return versioningInfo?.currentDeploymentVersion?.buildId === buildId;
        });
      }
    };

    await deploy('v1');
    const run = await client.start(defineFlow('v1'));
    const readVersioning = async () =>
      (await temporal.workflow.getHandle(run.id).describe()).raw.workflowExecutionInfo?.versioningInfo;
    await eventually(async () => (await readVersioning())?.deploymentVersion?.buildId === 'v1');
    await deploy('v2');
    await run.send('resume', 'go');
    expect(await run.result()).toMatchObject({ output: expected });
    expect(await readVersioning()).toMatchObject({ behavior: BEHAVIORS[defaultVersioningBehavior] });
  });

  it('need a default behaviour when versioning is on', async () => {
    const workerDeploymentOptions = { version: { deploymentName: 'shop', buildId: 'v1' }, useWorkerVersioning: true };
    await expect(createWorker({ project: greeter, workerDeploymentOptions } as never)).rejects.toThrow(
      /workerDeploymentOptions\.defaultVersioningBehavior.*PINNED/,
    );
  });
});

describe('logger', () => {
  /** Runs `body` in a process of its own, since the logger belongs to the process. `lines` is what `logger` got. */
  async function runProgram(body: string) {
    const program = `
      const { DefaultLogger, Runtime } = await import('@temporalio/worker');
      const { flow, project } = await import('evercrew');
      const { connect } = await import('evercrew/client');
      const { createWorker } = await import('evercrew/worker');
      const place = ${JSON.stringify(await newPlace())};
      const hello = flow({ name: 'hello' }).start('greet', { run: () => 'hello' });
      const create = (options) => createWorker({ project: project({ flows: [hello] }), ...place, ...options });
      const runHello = async (worker) => {
        void worker.run();
        const client = await connect(place);
        await client.kickoff(hello);
        await client.close();
        await worker.shutdown();
      };
      const [lines, errors] = [[], []];
      const logger = new DefaultLogger('INFO', ({ level, message }) => lines.push(level + ' ' + message));
      ${body}
      console.log(JSON.stringify({ lines, errors }));`;
    // The SDK's worker thread would inherit `--input-type`, so the program is an async function and not a module.
    const { stdout, stderr } = await promisify(execFile)(process.execPath, ['--eval', `(async () => {${program}})()`]);
    return { ...(JSON.parse(stdout) as { lines: string[]; errors: string[] }), stderr };
  }

  it("gets the SDK's lines and Evercrew's, instead of stderr", async () => {
    const { lines, stderr } = await runProgram('await runHello(await create({ logger }));');
    expect(lines).toEqual(
      expect.arrayContaining([
        'INFO Worker state changed',
        'INFO worker.started',
        'INFO run.completed',
        'INFO worker.stopped',
      ]),
    );
    expect(stderr).toBe('');
  });

  it('works beside the JSON log, and when an earlier worker has none', async () => {
    const { lines, stderr } = await runProgram(`
      const earlier = await create({ taskQueue: place.taskQueue + '-earlier', log: 'info' });
      await runHello(await create({ logger }));
      await earlier.shutdown();`);
    expect(lines).toEqual(expect.arrayContaining(['INFO Worker state changed', 'INFO run.completed']));
    expect(stderr).toContain('"message":"run.completed"');
    expect(stderr).not.toContain('Worker state changed');
  });

  it('can be shared by two workers, and replaced only after both have stopped', async () => {
    const { errors } = await runProgram(`
      const other = { logger: new DefaultLogger('ERROR') };
      for (const worker of [await create({ logger }), await create({ logger, taskQueue: place.taskQueue + '-2' })]) {
        await create(other).catch(({ code }) => errors.push(code));
        await worker.shutdown();
      }
      await runHello(await create(other));`);
    expect(errors).toEqual(['logger_unavailable', 'logger_unavailable']);
  });

  it('must be the logger of a Runtime that the program installed', async () => {
    const { lines, errors } = await runProgram(`
      Runtime.install({ logger });
      await create({ logger: new DefaultLogger('ERROR') }).catch(({ code }) => errors.push(code));
      await runHello(await create({ logger }));`);
    expect(errors).toEqual(['logger_unavailable']);
    expect(lines.filter((line) => line === 'INFO run.completed')).toHaveLength(1);
  });

  it('fails no run by throwing', async () => {
    const { stderr } = await runProgram(`
      await runHello(await create({ logger: new DefaultLogger('INFO', () => { throw new Error('faulty'); }) }));`);
    expect(stderr).toContain('"message":"run.completed"');
  });
});

it('leaves nothing behind that slows every later promise of the process', async () => {
  // Before Node 24, each enabled AsyncLocalStorage puts a symbol on every promise.
  const countAfterWorker = async () => {
    const worker = await createWorker({ project: greeter, ...(await newPlace()) });
    void worker.run();
    await worker.shutdown();
    return Object.getOwnPropertySymbols(Promise.resolve()).length;
  };
  const first = await countAfterWorker();
  await countAfterWorker();
  expect(await countAfterWorker()).toBeLessThanOrEqual(first);
});
