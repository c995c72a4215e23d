import { agent, flow, project, type RunEvent, type TenantLimits, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it } from 'vitest';
import { z } from 'zod';
import { WakeSpreader } from '../../src/activities/agent/spread-wakes.js';
import { getPeriodStart } from '../../src/define/options/tenant-limits.js';
import { waitUntilBlocked } from '../flows/redeployable-worker.js';
import { nothing, raise, readEvents, useSharedWorker, waitForEvent } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';

const limits: Record<string, TenantLimits> = {
  queued: { concurrentRuns: 2 },
  single: { concurrentRuns: 1 },
  slow: { maxRpm: 1 },
  poor: { cost: { limit: 0.000_001, per: 'month' } },
  mistaken: { concurrentRun: 1 } as TenantLimits,
};
const unreachable = new Set(['flaky']);
const events: RunEvent[] = [];
const worker = useSharedWorker({
  context: ({ tenant, input }) =>
    tenant === 'unknown'
      ? Promise.reject(Object.assign(new Error('No token.'), { code: 'ECONNRESET' }))
      : { token: `secret of ${tenant}`, note: input.note },
  tenantLimits: (tenant) => (unreachable.has(tenant) ? raise('No database.') : limits[tenant]),
  prices: { 'scripted/shared': { input: 1, output: 1 } },
  listeners: [(event) => events.push(event)],
});
const asking = (name: string, llm, options = {}) =>
  worker.add(
    flow({ name }).agent('ask', {
      agent: agent({ role: name, goal: 'Help.', backstory: 'Brief.', llm, ...options }),
      prompt: 'Hello.',
    }),
  );
const shared = scriptedModel(() => 'Hello.', { name: 'shared' });
const plain = asking('plain', shared);
const waitUntilPaused = (run) =>
  eventually(async () => (await run.status()).notices.some(({ reason }) => reason.includes('maxRpm')));

const tokens: string[] = [];
const call = tool({
  name: 'call',
  description: 'Calls.',
  input: z.object({}),
  run: (_args, { context }) => void tokens.push(context.token),
});
const contextual = worker.add(
  flow({ name: 'contextual' })
    .start('read', { effect: 'once', run: ({ context }) => void tokens.push(context.token) })
    .action('call', { on: 'read', tool: call }),
);
it("gives steps and tools the project's context and listeners the tenant, and keeps the context out of history", async () => {
  const { id } = await worker.client.kickoff(contextual, {}, { tenant: 'acme' });
  expect(tokens).toEqual(['secret of acme', 'secret of acme']);
  const history = await worker.temporal.workflow.getHandle(id).fetchHistory();
  const decoded = JSON.stringify(history, (_key, value) =>
    typeof value === 'string' ? Buffer.from(value, 'base64').toString() : value,
  );
  expect(decoded).toContain('acme');
  expect(decoded).not.toContain('secret of');
  expect(history.events?.[0]?.workflowExecutionStartedEventAttributes?.priority?.fairnessKey).toBe('acme');
  await eventually(() => events.some(({ runId, type }) => runId === id && type === 'run.completed'));
  expect(new Set(events.filter(({ runId }) => runId === id).map(({ tenant }) => tenant))).toEqual(new Set(['acme']));
});

it('does not take an error of the context function for an unknown outcome', async () => {
  const run = await worker.client.start(contextual, {}, { tenant: 'unknown' });
  expect((await run.result()).error?.message).toBe('Step "read" failed: No token.');
  expect(await run.receipts()).toEqual([]);
});

const noting = worker.add(
  flow({ name: 'noting', untrusted: ['note'] }).action('call', {
    tool: call,
    args: ({ context }) => ({ note: context.note }),
  }),
);
it('taints what a step takes from a context that was built from untrusted input', async () => {
  const run = await worker.client.start(noting, { note: 'anything' });
  expect((await run.nextRequest()).taint).toEqual(['input note']);
  await run.cancel();
});

const own = asking(
  'own',
  ({ run, context }) => (run.tenant ? scriptedModel([context.token], { name: run.tenant }) : undefined),
  { maxRpm: 1 },
);
it("calls each tenant's own model, under a maxRpm of its own", async () => {
  for (const tenant of ['north', 'south'])
    expect((await worker.client.kickoff(own, {}, { tenant })).output).toMatchObject({ raw: `secret of ${tenant}` });
  expect((await worker.client.kickoff(own)).error?.message).toContain('The llm function of own must return a model');
  expect((await worker.client.usage({ tenant: 'north', by: 'model' })).groups).toMatchObject([
    { model: 'scripted/north' },
  ]);
});

const limited = asking('limited', shared, { maxRpm: 2 });
it.each([
  ['its own maxRpm', plain, 'slow'],
  ["its share of the agent's maxRpm", limited, 'busy'],
])('holds a tenant to %s, and lets another pass', async (_case, target, tenant) => {
  await worker.client.kickoff(target, {}, { tenant });
  const flood = await worker.client.start(target, {}, { tenant });
  await waitUntilPaused(flood);
  const other = await worker.client.start(target, {}, { tenant: 'quiet' });
  expect((await other.result()).status).toBe('completed');
  expect((await flood.status()).status).toBe('running');
  await flood.cancel();
});

it("stops a tenant's model calls at its cost limit, and adds up usage", async () => {
  const first = await worker.client.kickoff(plain, {}, { tenant: 'poor' });
  const second = await worker.client.kickoff(plain, {}, { tenant: 'poor' });
  expect(second.error).toMatchObject({
    code: 'budget_exceeded',
    message: expect.stringContaining("The tenant's cost limit of 0.000001 per month"),
  });
  const spend = { usage: first.usage, cost: first.cost };
  expect(await worker.client.usage({ tenant: 'poor', since: '1h', by: ['tenant', 'name', 'day'] })).toEqual({
    ...spend,
    groups: [{ ...spend, tenant: 'poor', name: 'plain', day: expect.stringMatching(/^\d{4}-\d\d-\d\d$/) }],
  });
  expect((await worker.client.usage({ until: '2020-01-01' })).usage.modelCalls).toBe(0);
  await expect(worker.client.usage({ since: 'yesterday' })).rejects.toThrow('since: expected a date');
  expect((await worker.client.kickoff(own, {}, { tenant: 'poor' })).error?.code).toBe('price_unknown');
});

it.each([
  ['hour', '2031-03-15T10:00:00.000Z'],
  ['day', '2031-03-15T00:00:00.000Z'],
  ['month', '2031-03-01T00:00:00.000Z'],
  ['7d', '2031-03-08T10:20:30.000Z'],
])('begins a period of %s at %s', (per, start) => {
  expect(new Date(getPeriodStart(per, Date.parse('2031-03-15T10:20:30Z'))).toISOString()).toBe(start);
});

const waiting = worker.add(flow({ name: 'waiting' }).receive('go'));
const quick = worker.add(flow({ name: 'quick' }).start('work', { run: nothing }));
async function startInLine(tenant: string, count: number, limit: number) {
  const runs = [];
  for (let index = 0; index < count; index++) {
    runs.push(await worker.client.start(waiting, {}, { tenant }));
    await waitForEvent(runs[index], index < limit ? 'step.started' : 'run.queued');
  }
  return runs;
}
const hasBegun = async (run) => (await readEvents(run, false)).some(({ type }) => type === 'step.started');

it("queues a tenant's further runs in order, and begins each as an earlier one ends", async () => {
  const runs = await startInLine('queued', 5, 2);
  expect(await runs[2].status()).toMatchObject({ status: 'waiting', notices: [{ kind: 'queued' }] });
  expect((await worker.client.upgrade(runs[2].id)).reason).toContain("waits in its tenant's queue");
  expect((await worker.client.kickoff(quick, {}, { tenant: 'other' })).status).toBe('completed');
  await runs[2].cancel();
  await runs[2].result();
  await runs[0].send('go');
  await waitForEvent(runs[3], 'step.started');
  expect(await Promise.all(runs.map(hasBegun))).toEqual([true, true, false, true, false]);
  await runs[1].cancel();
  await runs[4].send('go');
  await runs[3].send('go');
  expect((await runs[4].result()).status).toBe('completed');
});

it('frees the place of a run that was terminated', async () => {
  const [holder, next] = await startInLine('single', 2, 1);
  await worker.temporal.workflow.getHandle(holder.id).terminate();
  await next.send('go');
  expect((await next.result()).status).toBe('completed');
});

it('names a mistake in the limits, and in the options', async () => {
  expect((await worker.client.kickoff(quick, {}, { tenant: 'mistaken' })).error?.message).toContain(
    'unknown option "concurrentRun"',
  );
  expect(() => project({ tenantLimits: {} as never })).toThrow('tenantLimits: expected a function');
});

it('waits while tenantLimits throws, and says why', async () => {
  const run = await worker.client.start(plain, {}, { tenant: 'flaky' });
  await waitUntilBlocked(run, 'No database.');
  unreachable.delete('flaky');
  expect((await run.result()).status).toBe('completed');
});

const echo = tool({
  name: 'echo',
  description: 'Reads.',
  effect: 'read',
  input: z.object({}),
  run: (_args, { context }) => context.note,
});
const post = tool({ name: 'post', description: 'Posts.', input: z.object({ text: z.string() }), run: nothing });
const echoing = worker.add(
  flow({ name: 'echoing', untrusted: ['note'] })
    .action('echo', { tool: echo })
    .action('post', { on: 'echo', tool: post, args: ({ payload }) => ({ text: payload }) }),
);
it('taints the result of a tool that reads a context which was built from untrusted input', async () => {
  const run = await worker.client.start(echoing, { note: 'From outside.' });
  expect(await run.nextRequest()).toMatchObject({ tool: 'post', taint: [expect.stringContaining('note')] });
  await run.cancel();
});

it('wakes only as many paused calls together as the next minute has room for', () => {
  const spreader = new WakeSpreader();
  const pauses = Array.from({ length: 500 }, () => spreader.getPauseMs('busy', 10, 1000, 0));
  expect(pauses.slice(8, 12)).toEqual([1000, 1000, 61_000, 67_000]);
  expect(pauses.filter((ms) => ms < 61_000)).toHaveLength(10);
  expect(Math.max(...pauses)).toBeLessThanOrEqual(301_000);
  expect([spreader.getPauseMs('other', 10, 1000, 0), spreader.getPauseMs('busy', 10, 1000, 301_000)]).toEqual([
    1000, 1000,
  ]);
});
