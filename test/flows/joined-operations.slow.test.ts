// The operations of one step share an activity, and empty ones are skipped, with no change to what a run does.
import { setTimeout as sleep } from 'node:timers/promises';
import { and, crew, flow, or, type ProjectOptions, project, task, tool } from 'evercrew';
import { connect } from 'evercrew/client';
import { scriptedModel } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { z } from 'zod';
import { eventually, IS_TASK_GRANULARITY, latch, newPlace } from '../support/harness.js';
import { readTimeline } from '../support/timeline.js';
import { createRedeployableWorker } from './redeployable-worker.js';
import {
  createAgent,
  createPaymentTool,
  createSoloCrew,
  hang,
  nothing,
  raise,
  readEvents,
  useSharedWorker,
} from './shared-worker.js';

const sharedWorker = useSharedWorker();
const readRows = (id: string) => readTimeline(sharedWorker.temporal.workflow, id);
const keepResult = ({ state, result }) => void (state.kept = result);
const readKept = ({ state }) => state.kept;

describe.skipIf(IS_TASK_GRANULARITY)('the timeline', () => {
  const { pay } = createPaymentTool({ approval: { expiresIn: '600000ms' } });
  const order = sharedWorker.add(
    flow({ name: 'order' })
      .crew('draft', {
        crew: createSoloCrew(
          'drafting',
          scriptedModel(() => 'Hello. '.repeat(1000)),
        ),
        inputs: () => ({ topic: 'tea' }),
        save: ({ state, result }) => void (state.length = result.raw.length),
      })
      .action('bill', { on: 'draft', tool: pay, args: () => ({ to: 'ada' }), save: keepResult })
      .end('done', { on: 'bill', output: readKept }),
  );

  // A stall of the machine hands a local activity over, which adds a row, so the test takes the first run without one.
  it('has no row for bookkeeping, and a turn shows the start of its reply', () =>
    vi.waitFor(
      async () => {
        const run = await sharedWorker.client.start(order);
        await run.approve(await run.nextRequest());
        expect(await run.result()).toMatchObject({ output: 'paid ada' });
        const { rows, children } = await readRows(run.id);
        expect(rows.join(' ')).toBe(
          'order.plan draft.inputs (child) bill.args (timer) (signal) approval.settle pay done.output order.result',
        );
        const child = await readRows(children[0]);
        expect(child.rows.join(' ')).toBe('drafting.plan drafting.kickoff prompt turn drafting.done draft.save');
        expect(child.results[0].said).toMatch(/^Hello\. Hello\..{150,190}$/);
      },
      { timeout: 50_000 },
    ));

  it('keeps every event, once and in order', async () => {
    const run = await sharedWorker.client.start(order);
    await run.approve(await run.nextRequest());
    expect((await readEvents(run)).map(({ type }) => type).join(' ')).toBe(
      'run.started flow.started step.started crew.started task.started agent.started agent.turn agent.finished ' +
        'task.finished crew.finished step.finished step.started request.opened request.settled tool.started ' +
        'tool.finished step.finished step.started step.finished flow.finished run.completed',
    );
  });

  const slow = sharedWorker.add(
    flow({ name: 'slow', labels: ['again', 'enough'] })
      .start('begin', { run: nothing })
      .router('think', {
        on: or('begin', 'again'),
        emit: ['again', 'enough'],
        maxAttempts: 3,
        run: ({ attempt }) => new Promise((done) => setTimeout(done, 260, attempt < 3 ? 'again' : 'enough')),
      })
      .end('done', { on: 'enough' }),
  );

  it('has one row for a step that is known to be slow, in that run and the next', async () => {
    const countRows = async () => {
      const { id } = await sharedWorker.client.kickoff(slow);
      return (await readRows(id)).rows.filter((row) => row === 'think').length;
    };
    expect([await countRows(), await countRows()]).toEqual([4, 3]);
  });
});

describe('a save', () => {
  const { pay, paidBy } = createPaymentTool();
  const payAda = { tool: pay, args: () => ({ to: 'ada' }) };
  const retried = sharedWorker.add(
    flow({ name: 'retried' })
      .action('bill', {
        ...payAda,
        retry: { attempts: 2, delay: '1ms' },
        save: (context) => (++saves === 1 ? raise('Not now.') : keepResult(context)),
      })
      .end('done', { on: 'bill', output: readKept }),
  );
  let saves = 0;

  it('that fails runs once for each attempt, and the effect before it is not repeated', async () => {
    const run = await sharedWorker.client.start(retried);
    expect(await run.result()).toMatchObject({ output: 'paid ada' });
    expect({ saves, paid: paidBy(run) }).toEqual({ saves: 2, paid: ['ada'] });
  });

  const written = latch();
  const wait = tool({
    name: 'wait',
    description: 'Waits.',
    input: z.object({}),
    effect: 'read',
    run: () => written.opened,
  });
  const beside = sharedWorker.add(
    flow({ name: 'beside' })
      .action('long', { tool: wait, args: () => ({}), save: ({ state }) => void (state.kept = state.note) })
      .sleep('pause', { for: '50ms' })
      .listen('write', { on: 'pause', run: ({ state }) => void (state.note = 'new') })
      .listen('release', { on: 'write', run: () => written.open() })
      .end('done', { on: and('long', 'release'), output: readKept }),
  );

  it('sees what a parallel step wrote during the work', async () => {
    expect(await sharedWorker.client.kickoff(beside)).toMatchObject({ output: 'new' });
  });

  const signals = new Map<string, AbortSignal>();
  const save = ({ run, signal }) => (signals.set(run.id, signal), hang({ signal }));
  const stuckCrew = createSoloCrew(
    'stuck',
    scriptedModel(() => 'Done.'),
  );
  it.concurrent.for([
    sharedWorker.add(flow({ name: 'after-tool' }).action('work', { ...payAda, save })),
    sharedWorker.add(
      flow({ name: 'after-crew' }).crew('work', { crew: stuckCrew, inputs: () => ({ topic: 'a' }), save }),
    ),
  ])('is aborted by a cancel, $name', async ({ name }) => {
    const run = await sharedWorker.client.start(name, {});
    const signal = await eventually(() => signals.get(run.id));
    await run.cancel();
    expect(await run.result()).toMatchObject({ status: 'cancelled' });
    await eventually(() => signal.aborted);
  });

  const [began, released] = [latch(), latch()];
  const hold = tool({
    name: 'hold',
    description: 'Waits.',
    input: z.object({}),
    effect: 'read',
    run: async () => (began.open(), await sleep(300), await released.opened, 1),
  });
  const counted = sharedWorker.add(
    flow({ name: 'counted' })
      .action('count', { tool: hold, args: () => ({}), save: ({ state }) => void (state.kept = (state.kept ?? 0) + 1) })
      .end('done', { on: 'count', output: readKept }),
  );

  it('does not begin after a cancel that no heartbeat has brought yet, so a fork saves to its own state', async () => {
    const run = await sharedWorker.client.start(counted);
    await began.opened;
    await run.cancel();
    released.open();
    expect(await run.result()).toMatchObject({ status: 'cancelled' });
    const fork = await sharedWorker.client.fork(run.id, { state: { kept: 100 } });
    expect(await fork.result()).toMatchObject({ output: 101 });
  });
});

describe('a checkpoint', () => {
  const looped = latch();
  let isArmed = false;
  // The first check after `begin` is that of `slow`, whose operation has the loop's first checkpoint yet to commit.
  const holdOnce = async () => (isArmed && ((isArmed = false), await Promise.race([looped.opened, sleep(1000)])), true);
  const attempts: number[] = [];
  const looping = sharedWorker.add(
    flow({ name: 'looping', labels: ['again', 'enough'], state: z.object({}).refine(holdOnce) })
      .start('begin', { run: () => void (isArmed = true) })
      .listen('slow', { on: 'begin', run: nothing })
      .router('loop', {
        on: or('begin', 'again'),
        emit: ['again', 'enough'],
        maxAttempts: 2,
        run: ({ attempt }) => (attempts.push(attempt), attempt < 2 ? 'again' : (looped.open(), 'enough')),
      })
      .end('done', { on: and('slow', 'enough') }),
  );

  it('is not overwritten by an older one that a parallel operation carries', async () => {
    const { id } = await sharedWorker.client.kickoff(looping);
    await (await sharedWorker.client.fork(id, { from: 'loop' })).result();
    expect(attempts).toEqual([1, 2, 2]);
  });
});

describe('a deploy', () => {
  it('that makes a tool ask for approval is obeyed by a run whose plan has none', async () => {
    const { client, deploy } = await createRedeployableWorker();
    const [lax, strict] = [createPaymentTool(), createPaymentTool({ approval: true })];
    const build = ({ pay }) =>
      flow({ name: 'bill' })
        .receive('go')
        .action('bill', { on: 'go', tool: pay, args: () => ({ to: 'ada' }), save: keepResult });
    await deploy(build(lax));
    const run = await client.start('bill', {});
    await eventually(async () => (await run.status()).status === 'waiting');
    await deploy(build(strict));
    await run.send('go', {});
    const request = await run.nextRequest();
    expect(strict.calls).toEqual([]);
    await run.approve(request);
    expect(await run.result()).toMatchObject({ status: 'completed' });
    expect(strict.paidBy(run)).toEqual(['ada']);
  });

  /** Starts `work`, and replaces its worker while the call that awaits `hold` is in flight on the old one. */
  async function deployDuringCall(build: (isNew: boolean, hold: () => Promise<string>) => ProjectOptions) {
    const place = await newPlace();
    const [began, released] = [latch(), latch<string>()];
    const hold = () => (began.open(), released.opened);
    const client = await connect({ ...place, onProgress: nothing });
    const old = await createWorker({ ...place, project: project(build(false, hold)) });
    void old.run();
    const run = await client.start('work', {});
    await began.opened;
    const drained = old.shutdown();
    const next = await createWorker({ ...place, project: project(build(true, hold)) });
    onTestFinished(() => client.close().then(() => next.shutdown()));
    released.open('Done.');
    await drained;
    void next.run();
    return run.result();
  }

  it('that adds a callback during the last turn has it called', async () => {
    const callback = vi.fn();
    await deployDuringCall((isNew, hold) => {
      const options = { description: 'Work.', expectedOutput: 'Text.', agent: createAgent(scriptedModel(hold)) };
      return {
        crews: [crew({ name: 'work', tasks: [task({ name: 'only', ...options, ...(isNew && { callback }) })] })],
      };
    });
    expect(callback).toHaveBeenCalledOnce();
  });

  it('that turns the gate on during the last turn has the answer screened', async () => {
    const result = await deployDuringCall((isNew, hold) => ({
      flows: [flow({ name: 'work' }).agent('ask', { agent: createAgent(scriptedModel(hold)), prompt: () => 'Hi.' })],
      gate: isNew ? { policy: 'block', detect: () => ['anything'] } : { policy: 'off' },
    }));
    expect(result.error).toMatchObject({ code: 'handoff_blocked' });
  });

  it('that changes a save during the tool call has the new one called', async () => {
    const result = await deployDuringCall((isNew, hold) => {
      const slow = tool({ name: 'slow', description: 'Waits.', input: z.object({}), run: hold });
      const action = { tool: slow, args: () => ({}), save: ({ state }) => void (state.kept = isNew) };
      return { flows: [flow({ name: 'work' }).action('call', action).end('done', { on: 'call', output: readKept })] };
    });
    expect(result.output).toBe(true);
  });
});
