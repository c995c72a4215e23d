import { randomBytes, randomUUID } from 'node:crypto';
import { Connection, Client as Temporal } from '@temporalio/client';
import { agent, and, flow, project, tool } from 'evercrew';
import { connect } from 'evercrew/client';
import { scriptedModel } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { expect, inject, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { FIRE_TIMER_SIGNAL } from '../../src/testing/workflow-timers.js';
import { latch, newPlace } from '../support/harness.js';
import { open } from './support.js';

const DAY_MS = 86_400_000;
const createTool = (name, options = {}) =>
  tool({ name, description: 'Acts.', input: z.object({}), run: () => name, ...options });
const nap = flow({ name: 'nap' }).sleep('rest', { for: '3d' });

async function connectTemporal() {
  const connection = await Connection.connect({ address: inject('temporalAddress') });
  onTestFinished(() => connection.close());
  return new Temporal({ connection });
}

it('passes the reminders, the escalation and the expiry of 30 days, each at its time', async () => {
  const approval = { expiresIn: '30d', remindEvery: '7d', escalate: { after: '10d', roles: ['boss'] } };
  const purchase = flow({ name: 'purchase', labels: ['late'] })
    .action('pay', { tool: createTool('pay', { approval }), onExpired: 'late' })
    .end('lapsed', { on: 'late' });
  const heard: string[] = [];
  const days = () => Math.round((env.clock.now().getTime() - Date.now()) / DAY_MS);
  const onRequest = ({ reason = 'opened' }) => void heard.push(`${reason} ${days()}`);
  const encryptionKeys = [randomBytes(32).toString('hex')];
  const env = await open({ flows: [purchase], onRequest }, { encryptionKeys });
  const run = await env.client.start(purchase);

  await env.clock.advance('29d');
  expect(heard).toEqual(['opened 0', 'reminder 7', 'escalation 10', 'reminder 14', 'reminder 21', 'reminder 28']);
  const request = await run.nextRequest();
  await env.clock.advance('1d');
  expect((await run.status()).status).toBe('completed');
  expect((await run.result()).outcome).toBe('lapsed');
  await expect(run.approve(request)).rejects.toThrow();
});

it('orders the timers of children, joins and retries, within one advance', async () => {
  const log: string[] = [];
  const note = (text) => () =>
    void log.push(`${text} ${Math.round((env.clock.now().getTime() - Date.now()) / DAY_MS)}`);
  const child = flow({ name: 'child' })
    .sleep('one', { for: '1d' })
    .listen('first', { on: 'one', run: note('child') })
    .sleep('two', { on: 'first', for: '4d' });
  const parent = flow({ name: 'parent', labels: ['alone'] })
    .flow('child', { flow: child })
    .start('flaky', {
      retry: { attempts: 2, delay: '2d', maxDelay: '2d' },
      run: vi.fn(note('retry')).mockRejectedValueOnce(new Error('Not yet.')),
    })
    .receive('never')
    .listen('join', { on: and('child', 'never'), joinTimeout: '2d', onJoinTimeout: 'alone', run: note('joined') })
    .listen('after', { on: 'child', run: note('parent') })
    .end('over', { on: 'alone', output: note('timeout') });
  const env = await open({ flows: [parent] });
  const result = env.client.kickoff(parent);
  await env.clock.advance('7d');
  expect(log).toEqual(['child 1', 'retry 2', 'parent 5', 'timeout 7']);
  expect((await result).outcome).toBe('over');
});

it('accepts an approval late in a run, and lets a partly passed timer end by itself', async () => {
  const late = flow({ name: 'late' })
    .sleep('rest', { for: '20d' })
    .action('pay', { on: 'rest', tool: createTool('pay', { approval: { expiresIn: '3d' } }) })
    .sleep('settle', { on: 'pay', for: '1h' });
  const env = await open({ flows: [late] });
  const run = await env.client.start(late);
  await env.clock.advance('22d');
  const request = await run.nextRequest();
  expect((Date.parse(request.expiresAt!) - env.clock.now().getTime()) / DAY_MS).toBeCloseTo(1, 2);
  await run.approve(request);
  await env.clock.advance('3598s');
  expect((await run.result()).status).toBe('completed');
  expect((Date.parse((await run.receipts())[0]!.startedAt) - Date.now()) / DAY_MS).toBeCloseTo(22, 2);
});

it('spends a time budget, which cancels a waiting child', async () => {
  const limited = flow({ name: 'limited', budget: { time: '2d' } }).flow('nap', { flow: nap });
  const env = await open({ flows: [limited] });
  const run = await env.client.start(limited);
  await env.clock.advance('47h');
  expect((await run.status()).error).toBeUndefined();
  await env.clock.advance('1h');
  expect((await run.status()).error?.code).toBe('budget_exceeded');
});

it('names the call that holds it up, and passes a budget during that call when told to', async () => {
  const started = latch();
  const run = () => (started.open(), new Promise(() => {}));
  const stuck = flow({ name: 'stuck', budget: { time: '5m' } }).action('hang', {
    tool: createTool('hang', { effect: 'read', run }),
  });
  const env = await open({ flows: [stuck] });
  const hanging = await env.client.start(stuck);
  await started.opened;
  await expect(env.clock.advance('5m', { timeout: '2s' })).rejects.toThrow(/is calling hang.*waitForCalls/);
  await env.clock.advance('5m', { waitForCalls: false });
  expect((await hanging.status()).error?.code).toBe('budget_exceeded');
});

it("moves the store's rate windows, a tool's cache, a listener's retry and the date in a prompt", async () => {
  const llm = scriptedModel(() => 'Done.');
  const slow = agent({ name: 'slow', role: 'Slow', goal: 'Wait.', backstory: '', llm, maxRpm: 1, injectDate: true });
  const read = vi.fn(() => 'fresh');
  const cached = flow({ name: 'cached' }).action('read', {
    tool: createTool('read', { effect: 'read', cache: '1d', run: read }),
  });
  const listener = vi.fn().mockRejectedValueOnce(new Error('Down.'));
  const listeners = [(event) => event.type === 'run.started' && event.source === 'cached' && listener()];
  const { client, clock } = await open({ agents: [slow], flows: [cached], listeners });

  await client.kickoff(cached);
  await client.kickoff(cached);
  await clock.advance('400d');
  expect(listener).toHaveBeenCalledTimes(3);
  await client.kickoff(cached);
  expect(read).toHaveBeenCalledTimes(2);

  await Promise.all(['a', 'b', 'c'].map((prompt) => client.start(slow, { prompt })));
  await clock.advance('61s');
  expect(llm.requests).toHaveLength(2);
  await clock.advance('61s');
  expect(llm.requests).toHaveLength(3);
  expect(llm.requests[0]?.prompt).toContain(String(clock.now().getUTCFullYear()));
  expect((await client.usage({ since: '1h' })).usage.modelCalls).toBe(3);
  await clock.advance('2h');
  expect((await client.usage({ since: '1h' })).usage.modelCalls).toBe(0);
});

it("does not stop for each poll of a run in its tenant's queue", async () => {
  const env = await open({ flows: [nap], tenantLimits: () => ({ concurrentRuns: 1 }) });
  const runs = [await env.client.start(nap, {}, { tenant: 'a' }), await env.client.start(nap, {}, { tenant: 'a' })];
  await env.clock.advance('6d');
  const temporal = await connectTemporal();
  for (const run of runs) {
    expect((await run.status()).status).toBe('completed');
    expect((await temporal.workflow.getHandle(run.id).describe()).historyLength).toBeLessThan(150);
  }
});

it('goes on across continue-as-new', async () => {
  const tick = vi.fn(() => (tick.mock.calls.length < 10 ? 'more' : 'enough'));
  const daily = flow({ name: 'daily', labels: ['more', 'enough'] })
    .start('begin', { run: () => {} })
    .router('first', { on: 'begin', emit: ['more'], run: () => 'more' })
    .sleep('rest', { on: 'more', for: '1d', maxAttempts: 'unlimited' })
    .router('tick', { on: 'rest', emit: ['more', 'enough'], run: tick, maxAttempts: 'unlimited' })
    .end('done', { on: 'enough' });
  const env = await open({ flows: [daily] });
  const [workflowId, args] = [randomUUID(), [{}, { version: 1, historyLimit: 30 }]];
  const handle = await (await connectTemporal()).workflow.start('daily', {
    workflowId,
    taskQueue: env.taskQueue,
    args,
  });
  await handle.query('status');
  await env.clock.advance('9d');
  expect(tick).toHaveBeenCalledTimes(9);
  await env.clock.advance('1d');
  expect((await (await env.client.get(workflowId)).status()).status).toBe('completed');
  expect((await handle.describe()).runId).not.toBe(handle.firstExecutionRunId);
});

it('belongs to one environment, and checks its arguments', async () => {
  const [moved, still] = [await open({ flows: [nap] }), await open({ flows: [nap] })];
  const [first, second] = [await moved.client.start(nap), await still.client.start(nap)];
  await Promise.all([moved.clock.advance('1d'), moved.clock.advance('2d'), still.clock.advance('1s')]);
  expect([(await first.status()).status, (await second.status()).status]).toEqual(['completed', 'waiting']);
  expect(still.clock.now().getTime() - Date.now()).toBeLessThanOrEqual(1000);

  for (const duration of [3000, '-1d', '3 sleeps', undefined])
    await expect(moved.clock.advance(duration as never)).rejects.toThrow('duration');
  await moved.close();
  await expect(moved.clock.advance('1d')).rejects.toThrow('was closed');
});

it('cannot be imitated on a deployed worker', async () => {
  const place = await newPlace();
  const guarded = flow({ name: 'guarded' }).sleep('rest', { for: '3d' }).receive('ping');
  const worker = await createWorker({ ...place, project: project({ flows: [guarded] }) });
  void worker.run();
  const client = await connect(place);
  onTestFinished(() => worker.shutdown().then(() => client.close()));
  const run = await client.start(guarded);
  await vi.waitFor(async () => expect(JSON.stringify((await run.status()).notices)).toContain('sleeps'), 30_000);
  const handle = (await connectTemporal()).workflow.getHandle(run.id);
  for (let seq = 1; seq <= 5; seq++) await handle.signal(`${FIRE_TIMER_SIGNAL}${seq}`);
  await run.send('ping');
  expect((await run.status()).stage).toContain('rest');
});
