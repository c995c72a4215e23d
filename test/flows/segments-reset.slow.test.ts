// A segment has a receipt of its own, which stands after a reset. It must hold no more than its calls' receipts do.
import { randomUUID } from 'node:crypto';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { agent, crew, flow, type Project, project, task } from 'evercrew';
import { connect } from 'evercrew/client';
import { type Script, scriptedModel, testEnvironment } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { afterAll, describe, expect, inject, it, onTestFinished } from 'vitest';
import { connectTemporalClient } from '../authority/temporal.js';
import { eventually, latch, newPlace } from '../support/harness.js';
import { createPaymentTool, nothing, raise } from './shared-worker.js';

const temporal = await connectTemporalClient();
afterAll(temporal.close);

const createClerk = (script: Script, tools = []) =>
  agent({ name: 'clerk', role: 'Clerk', goal: 'Help.', backstory: 'Keen.', tools, llm: scriptedModel(script) });

async function openClient(deployed: Project, worker = {}) {
  const environment = await testEnvironment(deployed, {
    address: inject('temporalAddress'),
    onProgress: nothing,
    worker,
  });
  onTestFinished(environment.close);
  return environment.client;
}

describe.each(['call', 'task'] as const)('after a reset, with the granularity %s', (granularity) => {
  it('a model call that had failed is made again, and no other', async () => {
    const turns: number[] = [];
    const { pay, calls } = createPaymentTool();
    const script: Script = ({ turn }) => {
      if (turns.push(turn) === 2) raise('The key is wrong.');
      return turn === 0 ? { toolCalls: [{ name: 'pay', args: { to: 'ada' } }] } : 'Paid.';
    };
    const client = await openClient(project({ agents: [createClerk(script, [pay])], granularity }));
    const { id } = await client.start('clerk', { prompt: 'Go.' });
    expect(await (await client.get(id)).result()).toMatchObject({ status: 'failed' });
    await temporal.reset(id);
    expect(await (await client.get(id)).result()).toMatchObject({ status: 'completed' });
    expect([turns, calls.length]).toEqual([[0, 1, 1], 1]);
  });

  it('an approval is not asked for again', async () => {
    const { pay, calls } = createPaymentTool({ approval: true });
    const clerk = createClerk([{ toolCalls: [{ name: 'pay', args: { to: 'ada' } }] }, 'Paid.'], [pay]);
    const client = await openClient(project({ agents: [clerk], granularity }));
    const run = await client.start('clerk', { prompt: 'Go.' });
    await run.approve(await run.nextRequest());
    await run.result();
    await temporal.reset(run.id);
    expect(await (await client.get(run.id)).result()).toMatchObject({ status: 'completed', usage: { modelCalls: 2 } });
    expect(calls).toHaveLength(1);
  });

  it('a callback that has been deployed since is called', async () => {
    const outputs: string[] = [];
    const clerk = createClerk(['Done.']);
    const createProject = (options = {}) => {
      const work = task({ name: 'work', description: 'Work.', expectedOutput: 'Text.', agent: clerk, ...options });
      return project({ crews: [crew({ name: 'desk', tasks: [work] })], granularity });
    };
    const place = await newPlace();
    const client = await connect({ ...place, onProgress: nothing });
    onTestFinished(() => client.close());
    const runOn = async (deployed: Project, begin: () => Promise<unknown>) => {
      const worker = await createWorker({ ...place, project: deployed });
      void worker.run();
      await begin();
      await (await client.get(place.taskQueue)).result().finally(() => worker.shutdown());
    };
    await runOn(createProject(), () => client.start('desk', {}, { id: place.taskQueue }));
    await runOn(createProject({ callback: ({ raw }) => void outputs.push(raw) }), () =>
      temporal.reset(place.taskQueue),
    );
    expect(outputs).toEqual(['Done.']);
  });
});

it('a loop that a reset has abandoned begins no further call', async () => {
  const { pay, calls } = createPaymentTool();
  const [thinking, abandoned] = [latch(), latch()];
  const clerk = createClerk(
    async ({ turn }) => {
      thinking.open();
      await abandoned.opened;
      return turn === 0 ? { toolCalls: [{ name: 'pay', args: { to: 'ada' } }] } : 'Paid.';
    },
    [pay],
  );
  // The message is not applied again, so after the reset the run waits for another.
  const guarded = flow({ name: 'guarded' })
    .receive('go')
    .agent('work', { on: 'go', agent: clerk, prompt: () => 'Go.' });
  const [noticed, ended] = [latch(), latch()];
  const watchLoop: ActivityInterceptorsFactory = ({ info, cancellationSignal }) => {
    if (info.activityType !== 'turns') return {};
    cancellationSignal.addEventListener('abort', () => noticed.open());
    return { inbound: { execute: (input, next) => next(input).finally(() => ended.open()) } };
  };
  const client = await openClient(project({ flows: [guarded], granularity: 'task' }), {
    interceptors: { activity: [watchLoop] },
  });
  const run = await client.start(guarded);
  await eventually(async () => (await run.status()).notices.length > 0);
  await run.send('go');
  await thinking.opened;
  const firstTask = (await temporal.history(run.id)).find((event) => event.workflowTaskCompletedEventAttributes);
  await temporal.workflow.workflowService.resetWorkflowExecution({
    namespace: 'default',
    workflowExecution: { workflowId: run.id },
    workflowTaskFinishEventId: firstTask?.eventId,
    requestId: randomUUID(),
    reason: 'test',
    // Signals.
    resetReapplyExcludeTypes: [1],
  });
  await noticed.opened;
  abandoned.open();
  await ended.opened;
  expect(calls).toEqual([]);
});
