import { and, flow, or, tool } from 'evercrew';
import type { Run } from 'evercrew/client';
import { scriptedModel } from 'evercrew/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { eventually } from '../support/harness.js';
import {
  eventsOf,
  nothing,
  payloadsOf,
  payment,
  raise,
  requestsOf,
  soloCrew,
  trailOf,
  worker,
  workshop,
} from './workshop.js';

const shop = workshop();
const { pay, paidBy } = payment();
const guarded = payment({ approval: true });

describe.concurrent('forks', () => {
  const llm = scriptedModel(() => 'text');
  const broken = z.array(z.string()).default([]);
  const check =
    (step: string) =>
    ({ state }: { state: { broken: string[] } }) =>
      state.broken.includes(step) && raise(`${step} is broken.`);
  const order = shop.add(
    flow({ name: 'order', input: z.object({ broken }), state: z.object({ broken, to: z.string().default('ann') }) })
      .start('begin', { run: ({ input, state }) => void (state.broken = input.broken) })
      .action('deposit', { on: 'begin', tool: pay, args: ({ state }) => ({ to: state.to }) })
      .listen('pack', { on: 'deposit', run: check('pack') })
      .action('balance', { on: 'pack', tool: pay, args: ({ state }) => ({ to: `${state.to} again` }) })
      .crew('write', { on: 'begin', crew: soloCrew('copy', llm), inputs: () => ({ topic: 'it' }) })
      .action('fee', { on: 'write', tool: pay, args: () => ({ to: 'writer' }) })
      .listen('ship', { on: and('balance', 'fee'), run: check('ship') })
      .end('done', { on: 'ship', output: ({ state }) => state.to }),
  );
  const ended = async <Started extends Run>(starting: Promise<Started>) => {
    const run = await starting;
    return Object.assign(run, { end: await run.result() });
  };

  it('go on from a failed step, and from that of a fork, without repeating an effect', async () => {
    const first = await ended(shop.client.start(order, { broken: ['pack', 'ship'] }));
    const second = await ended(shop.client.fork(first.id, { state: { broken: ['ship'] } }));
    const third = await ended(shop.client.fork(second.id, { state: { broken: [] } }));
    const runs = [first, second, third];
    expect(runs.map(({ end }) => end.error?.message)).toEqual([
      'Step "pack" failed: pack is broken.',
      'Step "ship" failed: ship is broken.',
      undefined,
    ]);
    expect(runs.flatMap(paidBy).sort()).toEqual(['ann', 'ann again', 'writer']);
    expect(await trailOf(third)).toEqual(['ship', 'done']);

    // This step ran two forks ago, and its sibling branch in either of the earlier runs.
    const fourth = await ended(shop.client.fork(third.id, { from: 'deposit', state: { broken: [], to: 'bob' } }));
    expect(fourth.preview.repeats.map(({ source }) => source)).toEqual(['order/deposit', 'order/balance']);
    expect([paidBy(fourth), fourth.end.usage.modelCalls]).toEqual([['bob', 'bob again'], 0]);
  });

  it('from a step do what follows it anew, say so beforehand, and keep the sibling branch', async () => {
    const first = await ended(shop.client.start(order));
    const { repeats } = await shop.client.previewFork(first.id, { from: 'pack' });
    expect(repeats.map(({ args }) => args)).toEqual([{ to: 'ann again' }]);
    const second = await ended(shop.client.fork(first.id, { from: 'pack', state: { to: 'bob' } }));
    expect(second.end).toMatchObject({ output: 'bob', usage: { modelCalls: 0 } });
    const third = await ended(shop.client.fork(second.id, { from: 'balance' }));
    expect([paidBy(second), paidBy(third)]).toEqual([['bob again'], ['bob again']]);

    await expect(shop.client.fork(first.id)).rejects.toThrow('did not stop in the middle of a step');
    await expect(shop.client.fork(first.id, { from: 'pak' })).rejects.toThrow('has no step "pak"');
    await expect(shop.client.fork('no-such-run')).rejects.toMatchObject({ code: 'unknown_run' });
    expect((await ended(shop.client.fork(first.id, { from: 'ship', state: { to: 7 } }))).end.error?.code).toBe(
      'bad_state',
    );
  });

  let outage = true;
  const siblings = shop.add(
    flow({ name: 'siblings' })
      .start('a', { run: nothing })
      .start('b', { run: () => outage && raise('Down.') }),
  );
  it('from a step try a sibling again that had failed', async () => {
    const first = await ended(shop.client.start(siblings));
    outage = false;
    expect([first.end.status, (await ended(shop.client.fork(first.id, { from: 'a' }))).end.status]).toEqual([
      'failed',
      'completed',
    ]);
  });

  const batch = shop.add(
    flow({ name: 'batch', state: z.object({ fixed: z.boolean().default(false) }) }).action('all', {
      each: () => ['a', 'b', 'c'],
      concurrency: 1,
      tool: pay,
      args: ({ item, state }) => (item === 'b' && !state.fixed ? raise('No address.') : { to: item }),
    }),
  );
  it('go on with the items of a fan-out that had not succeeded', async () => {
    const first = await ended(shop.client.start(batch));
    const second = await ended(shop.client.fork(first.id, { state: { fixed: true } }));
    expect([paidBy(first), paidBy(second), second.end.output]).toEqual([
      ['a'],
      ['b', 'c'],
      ['paid a', 'paid b', 'paid c'],
    ]);
  });
});

describe.concurrent('continuing as new', () => {
  const executionOf = async (run: Run) => (await shop.temporal.workflow.getHandle(run.id).describe()).runId;
  /** Lengthens the history with signals that mean nothing, until the run has moved to another execution. */
  async function renew(run: Run) {
    const before = await executionOf(run);
    await eventually(async () => {
      await shop.temporal.workflow.getHandle(run.id).signal('noise');
      return (await executionOf(run)) !== before;
    });
  }
  async function expectWholeRecord(run: Run) {
    const events = await eventsOf(run);
    expect(events.map(({ sequence }) => sequence)).toEqual(events.map((_event, index) => index + 1));
    const count = (type: string) => events.filter((event) => event.type === type).length;
    expect(count('step.started')).toBe(count('step.finished') + count('step.failed') + count('step.withdrawn'));
    expect([count('run.started'), count('request.opened')]).toEqual([1, count('request.settled')]);
  }

  const part = flow({ name: 'part', input: z.object({ to: z.string() }) })
    .agent('think', { agent: worker(scriptedModel(() => 'ok')), prompt: 'Think.' })
    .action('send', { on: 'think', tool: guarded.pay, args: ({ input }) => input });
  const busy = shop.add(
    flow({ name: 'busy', labels: ['yes'] })
      .flow('parts', { each: () => ['a', 'b', 'c'], concurrency: 2, flow: part, inputs: ({ item }) => ({ to: item }) })
      .humanFeedback('ask', { message: 'Well?', emit: ['yes'], expiresIn: '1h' })
      .receive('mail', { on: 'yes' })
      .sleep('nap', { for: '2s' })
      .end('done', {
        on: and('parts', 'mail', 'nap'),
        output: ({ payload }) => [payload.mail, ...payload.parts.map(({ output }) => output)],
      }),
  );
  it('keeps open requests, buffered messages, timers, and the children of a fan-out', async () => {
    const run = await shop.startRestless(busy);
    await run.send('mail', 'early');
    const before = await requestsOf(run, 3);
    await renew(run);
    expect(await requestsOf(run, 3)).toEqual(before);
    for (const request of before) await run.answer(request, request.kind === 'approval' ? 'approve' : 'yes');
    await run.approve(await run.nextRequest());
    expect(await run.result()).toMatchObject({
      output: ['early', 'paid a', 'paid b', 'paid c'],
      usage: { modelCalls: 3 },
    });
    expect(guarded.paidBy(run).sort()).toEqual(['a', 'b', 'c']);
    await expectWholeRecord(run);
  });

  const counter = shop.add(
    flow({ name: 'counter', state: z.object({ got: z.array(z.number()).default([]) }), labels: ['more', 'full'] })
      .start('begin', { run: nothing })
      .receive('entry', {
        on: or('begin', 'more'),
        maxAttempts: 25,
        onExhausted: 'full',
        schema: z.number(),
        save: ({ state, data }) => state.got.push(data),
      })
      .router('loop', { on: 'entry', emit: ['more'], run: () => 'more' })
      .end('done', { on: 'full', output: ({ state }) => state.got }),
  );
  it('loses no message that arrives meanwhile, and takes none twice', async () => {
    const run = await shop.startRestless(counter);
    const first = await executionOf(run);
    const numbers = Array.from({ length: 25 }, (_unused, index) => index);
    for (const data of numbers) {
      for (const id of [data, 0])
        if (data < 24 || id > 0)
          await shop.temporal.workflow.getHandle(run.id).signal('send', { name: 'entry', id: `${id}`, data });
    }
    expect((await run.result()).output).toEqual(numbers);
    expect(await executionOf(run)).not.toBe(first);
    await expectWholeRecord(run);
  });

  const echo = tool({
    name: 'echo',
    description: 'Echoes.',
    input: z.object({ n: z.number() }),
    effect: 'read',
    run: ({ n }) => n,
  });
  const spender = shop.add(
    flow({ name: 'spender', labels: ['more', 'broke'], budget: { modelCalls: 8, onExceeded: 'broke' } })
      .action('wide', {
        each: () => Array.from({ length: 30 }, (_unused, n) => ({ n })),
        concurrency: 3,
        tool: echo,
        args: ({ item }) => item,
      })
      .agent('ask', {
        on: or('wide', 'more'),
        maxAttempts: 'unlimited',
        agent: worker(scriptedModel(() => 'ok')),
        prompt: 'Hi.',
      })
      .router('loop', { on: 'ask', emit: ['more'], run: () => 'more' })
      .end('done', { on: and('wide', 'broke'), output: ({ payload }) => payload.wide }),
  );
  it('keeps its place in a fan-out, a half-met join and what it has spent', async () => {
    const run = await shop.startRestless(spender);
    const first = await executionOf(run);
    expect(await run.result()).toMatchObject({
      output: Array.from({ length: 30 }, (_unused, n) => n),
      usage: { modelCalls: 8 },
    });
    expect(await payloadsOf(run, 'item.finished')).toHaveLength(30);
    expect(await executionOf(run)).not.toBe(first);
    await expectWholeRecord(run);
  });
});
