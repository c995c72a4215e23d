import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker } from '@temporalio/worker';
import { flow } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { connectTemporalClient } from '../authority/temporal.js';
import { eventually } from '../support/harness.js';
import { createRedeployableWorker, waitUntilBlocked } from './redeployable-worker.js';
import { createAgent, nothing, readPayloads, readStartedSteps, waitForEvent } from './shared-worker.js';

it('keeps the graph that a run began with, takes new prompts, and waits for what no worker has', async () => {
  const agent = createAgent(scriptedModel(({ prompt }) => /old|new/.exec(prompt)?.[0] ?? ''));
  const step = { run: nothing };
  const letter = flow({ name: 'letter' }).receive('go');
  const before = letter
    .agent('write', { on: 'go', agent, prompt: 'old' })
    .listen('file', { on: 'write', run: ({ payload }) => payload.raw });
  const reordered = letter
    .listen('added', { on: 'go', ...step })
    .listen('file', { on: 'added', run: ({ payload }) => (payload as { raw: string } | undefined)?.raw })
    .agent('write', { on: 'file', agent, prompt: 'new' });
  const removed = letter.agent('write', { on: 'go', agent, prompt: 'new' });

  const account = flow({ name: 'account', state: z.object({ name: z.string().default('Ada Lovelace') }) }).receive(
    'go',
  );
  const first = account.end('done', { on: 'go', output: ({ state }) => state });
  const second = (migrations = {}) =>
    flow({ name: 'account', state: z.object({ names: z.array(z.string()).default([]) }), stateVersion: 2, migrations })
      .receive('go')
      .end('done', { on: 'go', output: ({ state }) => state });

  const poller = flow({ name: 'poller' }).receive('go', { save: ({ state, data }) => (state.kept = data) });
  const polling = poller.end('anew', { on: 'go', restart: true });
  const retiring = poller
    .end('anew', { on: 'go', restart: true })
    .end('retired', { output: ({ state }) => state.kept });

  const { client, deploy } = await createRedeployableWorker();
  await deploy(before, first, polling);
  const runs = await Promise.all([client.start('letter'), client.start('account'), client.start('poller')]);
  const [writing, migrating, restarting] = runs;
  await Promise.all(runs.map((run) => waitForEvent(run, 'step.started', 'go')));

  await deploy(removed, second(), retiring);
  await Promise.all(runs.map((run) => run.send('go', 'carried')));
  await waitUntilBlocked(writing, 'No worker has the step "file" of flow "letter"');
  await waitUntilBlocked(migrating, 'Deploy the flow with migrations[2]');
  expect(await restarting.result()).toMatchObject({ outcome: 'retired', output: 'carried' });

  await deploy(reordered, second({ 2: ({ name }: { name: string }) => ({ names: name.split(' ') }) }));
  await waitUntilBlocked(writing, 'The run reached step "file" from "write", and the deployed step runs on "added".');
  expect((await migrating.result()).output).toEqual({ names: ['Ada', 'Lovelace'] });
  const fresh = await client.start('letter');
  await fresh.send('go');
  expect(await readStartedSteps(fresh)).toEqual(['go', 'added', 'file', 'write']);

  await deploy(before);
  expect((await writing.result()).output).toBe('new');
  expect(await readStartedSteps(writing)).toEqual(['go', 'write', 'file']);
  expect(await readPayloads(migrating, 'flow.migrated')).toEqual([{ flow: 'account', from: 1, to: 2 }]);
});

it('takes a message for a step that a sub-flow gained after the run began', async () => {
  const outer = (name: string) =>
    flow({ name: 'outer' })
      .receive('go')
      .flow('inner', { on: 'go', flow: flow({ name: 'inner' }).receive(name) });
  const { client, deploy } = await createRedeployableWorker();
  await deploy(outer('old'));
  const run = await client.start('outer');
  await eventually(async () => (await run.status()).status === 'waiting');
  await deploy(outer('new'));
  await run.send('go');
  await eventually(async () => (await run.status()).receives?.includes('new'));
  await run.send('new', 7);
  expect(await run.result()).toMatchObject({ output: { output: 7 } });
});

it('migrates again when the task that migrated the state is lost', async () => {
  const { client, deploy } = await createRedeployableWorker();
  const temporal = await connectTemporalClient();
  onTestFinished(temporal.close);
  const old = flow({ name: 'tally', state: z.object({ count: z.number().default(1) }) }).receive('go');
  await deploy(old.listen('add', { on: 'go', run: nothing }));
  const run = await client.start('tally');
  await waitForEvent(run, 'step.started', 'go');
  await eventually(async () => (await run.status()).status === 'waiting');

  const migrations = { 2: ({ count }) => ({ counts: [count] }) };
  await deploy(
    flow({ name: 'tally', state: z.object({ counts: z.array(z.number()).default([]) }), stateVersion: 2, migrations })
      .receive('go')
      .listen('add', { on: 'go', run: ({ state }) => (state.counts = [...state.counts, 2]) }),
  );
  await run.send('go');
  await run.result();
  await temporal.reset(run.id, 'signal');
  expect(await run.result()).toMatchObject({ status: 'completed', output: [1, 2] });
});

it('keeps its input when signals have made its history long before any worker ran', async () => {
  const { client, deploy, taskQueue } = await createRedeployableWorker();
  const { workflow, close } = await connectTemporalClient();
  onTestFinished(close);
  const args = [{ name: 'Ada' }, { version: 1, historyLimit: 10 }];
  const handle = await workflow.start('greet', { workflowId: taskQueue, taskQueue, args });
  for (let sent = 0; sent < 12; sent++) await handle.signal('send', { name: 'go', id: `${sent}` });
  const greet = flow({ name: 'greet', input: z.object({ name: z.string() }) }).receive('go');
  await deploy(greet.end('done', { on: 'go', output: ({ input }) => input.name }));
  expect(await (await client.get(taskQueue)).result()).toMatchObject({ output: 'Ada' });
});

it('waits, and says why, while a worker answers with an outcome that it does not know', async () => {
  const { client, deploy, stop, address, taskQueue } = await createRedeployableWorker();
  const echo = flow({ name: 'echo' }).receive('go');
  await deploy(echo);
  const run = await client.start(echo);
  await eventually(async () => (await run.status()).status === 'waiting');
  await stop();

  const connection = await NativeConnection.connect({ address });
  const newer = await Worker.create({
    connection,
    taskQueue,
    workflowBundle: { codePath: fileURLToPath(new URL('../../dist/workflow-bundle.js', import.meta.url)) },
    activities: {
      default: async ({ operation }) => (operation === 'settleWait' ? { novel: true } : { result: null }),
      'evercrew:indexing': async () => 'none',
    },
  });
  await newer.runUntil(async () => {
    const temporal = await connectTemporalClient();
    await temporal.signal(run.id, 'send', { name: 'go', id: '1', data: 'Hello.' }).finally(temporal.close);
    await waitUntilBlocked(run, 'an answer that this Evercrew does not know');
  });
  await connection.close();

  await deploy(echo);
  expect(await run.result()).toMatchObject({ output: 'Hello.' });
});
