import { setTimeout as sleep } from 'node:timers/promises';
import { flow, NoEffectError, project, tool } from 'evercrew';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { raise, useSharedWorker, waitForEvent, waitForRequests } from '../flows/shared-worker.js';
import { eventually } from '../support/harness.js';
import { createTargets } from './targets.js';

const { writer, writing, pay, createPay, pause, countPrompts, paidBy } = createTargets();
const guarded = createPay('guarded', { approval: true });
const declined = createPay('declined', { run: () => Promise.reject(new NoEffectError('Declined.', { code: 'card' })) });

describe.concurrent('a step with uses', () => {
  const worker = useSharedWorker();
  const calling = (name: string, uses, run, options = {}, flowOptions = {}) =>
    worker.add(flow({ name, ...flowOptions }).start('work', { uses, run, ...options }));

  let starts = 0;
  const everything = calling('everything', [writing, writer, pay, pause], async ({ call, state }) => {
    starts++;
    const drafts = await Promise.all(['a1', 'a2'].map((name) => call(writing, { topic: `topic-${name}` })));
    const answer = await call(writer, 'Sum up topic-a3 {in braces}.');
    const receipts = [await call(pay, { to: 'x' }), await call(pay, { to: 'x' })];
    state.done = true;
    return { drafts: drafts.map(({ raw }) => raw), answer, receipts, paused: await call(pause) };
  });
  it('calls crews, agents, tools and flows, and runs its function once', async () => {
    const run = await worker.client.start(everything);
    await run.send('go', 7);
    expect(await run.result()).toMatchObject({
      output: {
        drafts: ['On topic-a1.', 'On topic-a2.'],
        answer: { output: 'On topic-a3.', raw: 'On topic-a3.' },
        receipts: ['paid x', 'paid x'],
        paused: { outcome: 'resumed', output: 7 },
      },
      usage: { modelCalls: 3 },
    });
    expect([starts, paidBy(run), (await run.status()).state]).toEqual([1, ['x', 'x'], { done: true }]);
  });

  const catching = calling('catching', [guarded], async ({ call }) => {
    try {
      return await call(guarded, { to: 'x' });
    } catch (error) {
      return `${error.code}: ${error.comment}`;
    }
  });
  it('waits for an approval with no activity, and a catch sees only a real failure', async () => {
    const [approved, rejected] = [await worker.client.start(catching), await worker.client.start(catching)];
    const request = await approved.nextRequest();
    const handle = worker.temporal.workflow.getHandle(approved.id);
    await eventually(async () => !(await handle.describe()).raw.pendingActivities?.length);
    await approved.approve(request);
    await rejected.reject(await rejected.nextRequest(), { comment: 'No.' });
    expect([(await approved.result()).output, (await rejected.result()).output]).toEqual(['paid x', 'rejected: No.']);
  });

  const busy = calling('busy', [guarded, pay], ({ call }) =>
    Promise.all([call(guarded, { to: 'slow' }), sleep(1000).then(() => call(pay, { to: 'quick' }))]),
  );
  it('makes the call of one branch while another waits for a person', async () => {
    const run = await worker.client.start(busy);
    await eventually(() => paidBy(run).includes('quick'));
    await run.approve(await run.nextRequest());
    expect((await run.result()).output).toEqual(['paid slow', 'paid quick']);
  });

  const failing = calling('failing', [guarded, declined], ({ call }) =>
    Promise.all([call(guarded, { to: 'x' }), call(declined, { to: 'x' })]),
  );
  const ignoring = calling('ignoring', [declined], ({ call }) => void call(declined, { to: 'x' }));
  it.for([failing, ignoring])("fails with a call's failure that nothing catches: $name", async (target) => {
    const run = await worker.client.start(target);
    expect((await run.result()).error?.code).toBe('card');
    expect([paidBy(run), (await run.status()).pending]).toEqual([[], []]);
  });

  const spending = calling(
    'spending',
    [writer],
    async ({ call }) => {
      for (let index = 0; index < 5; index++) await call(writer, `topic-b${index}`).catch(() => {});
    },
    {},
    { budget: { modelCalls: 2 } },
  );
  it('cannot catch the end of its budget', async () => {
    expect((await worker.client.kickoff(spending)).error?.code).toBe('budget_exceeded');
    expect(countPrompts('b')).toBe(2);
  });

  const fetchPage = tool({
    name: 'fetch_page',
    description: 'Reads.',
    effect: 'read',
    untrusted: true,
    input: z.object({}),
    run: () => 'stranger',
  });
  const tainted = calling('tainted', [fetchPage, pay], async ({ call }) => {
    await call(pay, { to: 'friend' });
    await call(pay, { to: await call(fetchPage) });
  });
  it('taints the calls that follow an untrusted answer', async () => {
    const run = await worker.client.start(tainted);
    expect(await run.nextRequest()).toMatchObject({ args: { to: 'stranger' }, taint: ['tool fetch_page'] });
    expect(paidBy(run)).toEqual(['friend']);
    await run.cancel();
    expect((await run.result()).status).toBe('cancelled');
  });

  let attempts = 0;
  const retry = { attempts: 2, delay: '1ms' };
  const retried = calling(
    'retried',
    [writing, pay],
    async ({ call }) => {
      await call(pay, { to: (await call(writing, { topic: 'topic-c' })).raw });
      return ++attempts > 1 || raise('Once more.');
    },
    { retry },
  );
  it('reuses its finished calls in a retry', async () => {
    const run = await worker.client.start(retried);
    expect((await run.result()).status).toBe('completed');
    expect([countPrompts('c'), paidBy(run)]).toEqual([1, ['On topic-c.']]);
  });

  let serial = 0;
  const varying = calling(
    'varying',
    [pay],
    ({ call }) => call(pay, { to: `${++serial}` }).then(() => raise('Once more.')),
    { retry, timeout: '4s' },
  );
  it('does not let a retry repeat an effect with other input', async () => {
    const run = await worker.client.start(varying);
    expect((await run.result()).error).toMatchObject({
      code: 'step_diverged',
      message: expect.stringContaining('pay'),
    });
    expect(paidBy(run)).toEqual(['1']);
  });

  const long = calling('long', [pay, guarded], async ({ call }) => {
    const waiting = call(guarded, { to: 'last' });
    for (let index = 0; index < 12; index++) await call(pay, { to: `${index}` });
    return waiting;
  });
  it('goes on across continue-as-new', async () => {
    const run = await worker.startWithShortHistory(long);
    await eventually(() => paidBy(run).length === 12);
    await run.approve((await waitForRequests(run, 1))[0]);
    expect((await run.result()).output).toBe('paid last');
    expect(new Set(paidBy(run)).size).toBe(paidBy(run).length);
    const { events } = await worker.temporal.workflow.getHandle(run.id).fetchHistory();
    expect(events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId).toBeTruthy();
  });

  const undone: string[] = [];
  const reversible = createPay('reversible', { undo: ({ to }) => void undone.push(to) });
  const undoing = calling('undoing', [reversible, pause], async ({ call }) => {
    for (const to of ['first', 'second']) await call(reversible, { to });
    await call(pause);
  });
  it('is cancelled with its children, and its effects can be undone', async () => {
    const run = await worker.client.start(undoing);
    await waitForEvent(run, 'step.started', 'go');
    await run.cancel({ undo: true });
    expect([(await run.result()).status, undone]).toEqual(['cancelled', ['second', 'first']]);
  });

  const stray = calling('stray', [pay], ({ call }) => call(guarded, { to: 'x' }));
  it('refuses a target that it does not list', async () => {
    expect((await worker.client.kickoff(stray)).error).toMatchObject({
      code: 'bad_call',
      message: expect.stringContaining('"guarded"'),
    });
  });
});

it.each([
  [{ uses: [pay], effect: 'once' }, "cannot have both uses and effect: 'once'"],
  [{ uses: [pay, createPay('pay')] }, 'uses two tools named "pay"'],
  [{ uses: ['pay'] }, 'expected the result of crew(), agent(), tool() or flow()'],
])('rejects a mistaken uses: %#', (options, message) => {
  expect(() => project({ flows: [flow({ name: 'bad' }).start('work', { run: () => 1, ...options })] })).toThrow(
    message,
  );
});
