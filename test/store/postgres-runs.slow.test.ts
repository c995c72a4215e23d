import { agent, crew, flow, task, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { readEvents } from '../flows/shared-worker.js';
import { eventually, latch } from '../support/harness.js';
import { createLocation, describeOnPostgres } from './databases.js';
import { createDeployment } from './deployment.js';
import { startProxy } from './postgres-proxy.js';

const HARD_TO_QUOTE = `It's \\ ? \0 ${'plum '.repeat(1000)}`;

function createOrderFlow(onCall: (what: string) => unknown = () => {}) {
  const calls: string[] = [];
  const recordCall = (what: string) => onCall((calls[calls.length] = what));
  const file = tool({
    name: 'file',
    description: 'Files the order.',
    input: z.object({}),
    approval: true,
    run: async () => {
      await recordCall('file');
      return HARD_TO_QUOTE;
    },
  });
  const llm = scriptedModel(async ({ turn }) => {
    await recordCall(`turn ${turn}`);
    return turn === 0 ? { toolCalls: [{ name: 'file' }] } : 'The plums are filed.';
  });
  const clerk = agent({ role: 'Clerk', goal: 'File.', backstory: 'Tidy.', llm, tools: [file], memory: true });
  const filing = crew({
    name: 'filing',
    tasks: [task({ name: 'work', description: 'File the plums.', expectedOutput: 'A note.', agent: clerk })],
  });
  const order = flow({ name: 'order' }).crew('file', { crew: filing }).end('filed', { on: 'file' });
  return { calls, order, llm };
}

describeOnPostgres('runs on PostgreSQL', () => {
  it('go from one worker to another, with their events, transcript, receipts and memory', async () => {
    const { calls, order, llm } = createOrderFlow();
    const { client, startWorker } = await createDeployment(createLocation('PostgreSQL'), { flows: [order] });
    const first = await startWorker();
    const run = await client.start(order, {}, { stream: true });
    const request = await run.nextRequest();
    await first.shutdown();
    await startWorker();
    await run.approve(request);

    expect(await run.result()).toMatchObject({ outcome: 'filed', usage: { modelCalls: 2 } });
    expect(calls).toEqual(['turn 0', 'file', 'turn 1']);
    expect(JSON.stringify(llm.requests.at(-1))).toContain('plum '.repeat(1000));
    const events = await readEvents(run);
    expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_event, index) => index + 1));
    expect(await run.receipts()).toMatchObject([{ tool: 'file', state: 'done', starts: 1 }]);
    expect(await client.memory.search('plum')).toMatchObject([{ text: 'The plums are filed.' }]);
  });

  it('wait out outages, say why, and neither pay nor ask again', async () => {
    const proxy = await startProxy(createLocation('PostgreSQL'));
    const outages = { 'turn 0': latch(), file: latch() };
    const { calls, order } = createOrderFlow((what) => {
      if (what !== 'turn 0' && what !== 'file') return;
      proxy.cut();
      outages[what].open();
    });
    const { client, startWorker } = await createDeployment(proxy.location, { flows: [order] });
    await startWorker();
    proxy.cut();
    const run = await client.start(order, {});
    await eventually(async () =>
      (await run.status()).notices.some(({ reason }) => /store at .* cannot be used/.test(reason)),
    );
    proxy.mend();

    const endOutage = async ({ opened }: { opened: Promise<void> }) => {
      await opened;
      await proxy.waitForConnections(3);
      proxy.mend();
    };
    await endOutage(outages['turn 0']);
    const events = readEvents(run);
    await run.approve(await run.nextRequest());
    await endOutage(outages.file);

    expect(await run.result()).toMatchObject({ outcome: 'filed', usage: { modelCalls: 2 } });
    expect(calls).toEqual(['turn 0', 'file', 'turn 1']);
    expect((await events).filter(({ type }) => type === 'request.opened')).toHaveLength(1);
  });
});
