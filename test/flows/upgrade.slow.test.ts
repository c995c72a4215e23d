import { crew, flow, task } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { expect, it, onTestFinished } from 'vitest';
import { connectTemporalClient } from '../authority/temporal.js';
import { eventually } from '../support/harness.js';
import { createRedeployableWorker, waitUntilBlocked } from './redeployable-worker.js';
import {
  createAgent,
  createPaymentTool,
  hang,
  nothing,
  raise,
  readPayloads,
  readStartedSteps,
  waitForEvent,
  waitForRequests,
} from './shared-worker.js';

it('holds a run whose next step has another trigger, until a rollback or an upgrade', async () => {
  const { pay, paidBy } = createPaymentTool({ approval: true });
  const start = flow({ name: 'order' }).action('deposit', { tool: pay, args: () => ({ to: 'ada' }) });
  const before = start.end('done', { on: 'deposit', output: ({ payload }) => payload });
  const inserted = start
    .listen('price', { on: 'deposit', run: ({ payload }) => ({ total: { text: payload.toUpperCase() } }) })
    .end('done', { on: 'price', output: ({ payload }) => payload.total.text });

  const { client, deploy } = await createRedeployableWorker();
  await deploy(before);
  const runs = await Promise.all([client.start('order'), client.start('order'), client.start('order')]);
  const [rolledBack, blocked, waiting] = runs;
  const requests = await Promise.all(runs.map((run) => run.nextRequest()));
  expect(await client.upgrade(waiting.id)).toEqual({ id: waiting.id, status: 'current', starts: [], withdraws: [] });

  await deploy(inserted);
  await Promise.all([rolledBack.approve(requests[0]), blocked.approve(requests[1])]);
  const reason = 'The run reached step "done" from "deposit", and the deployed step runs on "price". Roll the deploy';
  await Promise.all([waitUntilBlocked(rolledBack, reason), waitUntilBlocked(blocked, reason)]);

  const change = { status: 'upgraded', starts: ['price'], withdraws: ['done'] };
  expect(await client.upgrade(rolledBack.id, { dryRun: true })).toMatchObject(change);
  expect(await client.upgrade(blocked.id)).toMatchObject(change);
  expect((await blocked.result()).output).toBe('PAID ADA');
  expect(await readPayloads(blocked, 'run.upgraded')).toEqual([{ name: 'order', starts: ['price'] }]);
  await expect(client.upgrade(blocked.id)).rejects.toMatchObject({ code: 'run_closed' });

  expect(await client.upgrade(waiting.id)).toMatchObject({ status: 'upgraded', starts: [], withdraws: [] });
  expect(await waiting.nextRequest()).toEqual(requests[2]);
  const temporal = await connectTemporalClient();
  const [continued] = await temporal.history(waiting.id).finally(temporal.close);
  expect(continued.workflowExecutionStartedEventAttributes?.memo?.fields).toHaveProperty('evercrew');
  await waiting.approve(requests[2]);
  expect((await waiting.result()).output).toBe('PAID ADA');
  expect(await readStartedSteps(waiting)).toEqual(['deposit', 'price', 'done']);
  expect(await readPayloads(waiting, 'request.opened')).toHaveLength(1);
  const fork = await client.fork(waiting.id, { from: 'price' });
  expect((await fork.result()).output).toBe('PAID ADA');

  await deploy(before);
  expect((await rolledBack.result()).output).toBe('paid ada');
  expect([...runs, fork].map(paidBy)).toEqual([['ada'], ['ada'], ['ada'], []]);
});

it('holds a run for a new label and for a save that reads another payload, and refuses an upgrade that would pay again', async () => {
  const { pay, paidBy } = createPaymentTool();
  const routed = (...emit: string[]) =>
    emit.reduce(
      (so, label) => so.end(`ended-${label}`, { on: label }),
      flow({ name: 'routed', labels: emit })
        .receive('go')
        .router('pick', { on: 'go', emit, run: () => emit.at(-1)! }),
    );
  const catching = ({ state, ...context }) => (state.from = context.payload);
  const saving = (on: 'a' | 'b', name: string, save) =>
    flow({ name })
      .start('a', { run: () => 'from a' })
      .start('b', { run: () => 'from b' })
      .receive('go', { on, save })
      .end('done', { on: 'go', output: ({ state }) => state.from });
  const savers = (on: 'a' | 'b') => [
    saving(on, 'blind', ({ state, data }) => (state.from = data)),
    saving(on, 'reading', (context) => {
      try {
        catching(context);
      } catch {}
    }),
  ];
  const action = { tool: pay, args: () => ({ to: 'ada' }) };

  const { client, deploy } = await createRedeployableWorker();
  await deploy(
    routed('old'),
    ...savers('a'),
    flow({ name: 'paid' }).action('pay', action).receive('go', { on: 'pay' }),
  );
  const runs = await Promise.all(['routed', 'blind', 'reading', 'paid'].map((name) => client.start(name)));
  const [routing, blind, reading, paid] = runs;
  await Promise.all(runs.map((run) => waitForEvent(run, 'step.started', 'go')));

  await deploy(
    routed('old', 'new'),
    ...savers('b'),
    flow({ name: 'paid' })
      .receive('go')
      .action('pay', { on: 'go', ...action }),
  );
  expect(await client.upgrade(paid.id)).toMatchObject({
    status: 'refused',
    reason: expect.stringContaining('"pay" would run a second time'),
  });
  await Promise.all(runs.map((run) => run.send('go', 'sent')));
  expect((await blind.result()).output).toBe('sent');
  await waitUntilBlocked(reading, 'The run reached step "go" from "a"');
  await waitUntilBlocked(routing, 'Router "pick" chose "new"');
  await client.upgrade(routing.id);
  expect((await routing.result()).outcome).toBe('ended-new');
  expect((await paid.result()).status).toBe('completed');
  expect(paidBy(paid)).toEqual(['ada']);
});

it('upgrades the sub-flows and the crew of a run, which keep their requests and pay for no reply again', async () => {
  const llm = scriptedModel(({ prompt }) => /draft|polish/.exec(prompt)?.[0] ?? '');
  const agent = createAgent(llm);
  const draft = task({
    name: 'draft',
    description: 'Write a draft.',
    expectedOutput: 'Text.',
    agent,
    humanInput: true,
  });
  const polish = task({ name: 'polish', description: 'Now polish it.', expectedOutput: 'Text.', agent });
  const item = flow({ name: 'item' }).receive('go');
  const outer = (tasks, inner) =>
    flow({ name: 'outer' })
      .crew('write', { crew: crew({ name: 'writing', tasks }), save: ({ state, result }) => (state.text = result.raw) })
      .flow('items', {
        flow: inner,
        each: () => [1, 2],
        save: ({ state, results }) => (state.items = results.map(({ output }) => output)),
      })
      .end('done', { on: { and: ['write', 'items'] }, output: ({ state }) => state });

  const { client, deploy } = await createRedeployableWorker();
  await deploy(outer([draft], item.listen('read', { on: 'go', run: ({ payload }) => payload })));
  const run = await client.start('outer');
  const [request] = await waitForRequests(run, 1);
  await eventually(async () => (await run.status()).notices.length === 2);

  const doubled = item.listen('double', { on: 'go', run: ({ payload }) => [payload as string, payload as string] });
  await deploy(
    outer([draft, polish], doubled.listen('read', { on: 'double', run: ({ payload }) => payload.join('') })),
  );
  await run.send('go', 'a');
  await waitUntilBlocked(run, 'The run reached step "read" from "go"');
  expect(await client.upgrade(run.id)).toMatchObject({ status: 'upgraded', starts: ['double'] });
  await eventually(async () => (await run.status()).notices.every(({ kind }) => kind !== 'blocked'));
  expect(await client.upgrade(run.id)).toMatchObject({ status: 'current' });

  await Promise.all([run.send('go', 'b'), run.approve(request)]);
  const { text, items } = (await run.result()).output as { text: string; items: string[] };
  expect([text, items.sort()]).toEqual(['polish', ['aa', 'bb']]);
  expect(llm.requests).toHaveLength(2);
});

it('forks from a step that the earlier run did not have, and gives a failed step its new trigger', async () => {
  const { pay, calls } = createPaymentTool();
  const start = flow({ name: 'order' }).action('pay', { tool: pay, args: () => ({ to: 'ada' }) });
  const note = ({ payload, input }) => (input.fails ? Promise.reject(new Error('No.')) : `noted ${payload}`);

  const { client, deploy } = await createRedeployableWorker();
  await deploy(start.listen('note', { on: 'pay', run: note }));
  const [ended, failed] = await Promise.all([client.kickoff('order'), client.kickoff('order', { fails: true })]);
  expect([ended.status, failed.status]).toEqual(['completed', 'failed']);

  await deploy(
    start
      .listen('check', { on: 'pay', run: ({ payload, state }) => ({ checked: payload, by: state.by ?? 'nobody' }) })
      .listen('note', { on: 'check', run: ({ payload }) => `${payload.checked}, checked by ${payload.by as string}` })
      .listen('never', { on: 'note', run: nothing })
      .end('done', { on: { and: ['note', 'never'] }, output: ({ payload }) => payload.note }),
  );
  const inserted = await client.fork(ended.id, { from: 'check', state: { by: 'bob' } });
  expect(inserted.preview).toEqual({ from: ['check'], repeats: [] });
  expect((await inserted.result()).output).toBe('paid ada, checked by bob');
  const resumed = await client.fork(failed.id);
  expect((await resumed.result()).output).toBe('paid ada, checked by nobody');
  expect(await readStartedSteps(resumed)).toEqual(['check', 'note', 'never', 'done']);

  await deploy(
    start
      .listen('note', { on: 'pay', run: () => 'anew' })
      .end('appended', { on: 'note', output: ({ payload }) => [payload] }),
  );
  expect((await (await client.fork(ended.id, { from: 'appended' })).result()).output).toEqual(['noted paid ada']);
  await expect(client.fork(ended.id, { from: 'nowhere' })).rejects.toThrow('has no step "nowhere"');
  expect(calls).toHaveLength(2);
});

it('goes on where a terminated run stopped, as after a cancel', async () => {
  const { pay, calls } = createPaymentTool();
  const staff = ['a', 'b', 'c', 'd', 'e', 'f'];
  let isStuck = true;
  const payroll = flow({ name: 'payroll' })
    .receive('go')
    .receive('note')
    .action('pay', {
      on: 'go',
      tool: pay,
      each: () => staff,
      concurrency: 1,
      args: (context) => (context.item === 'e' && isStuck ? hang(context) : { to: context.item }),
    })
    .end('done', { on: { and: ['pay', 'note'] }, output: ({ payload }) => [payload.note, payload.pay.length] });

  const { client, deploy } = await createRedeployableWorker();
  const temporal = await connectTemporalClient();
  onTestFinished(temporal.close);
  await deploy(payroll);
  const run = await client.start('payroll');
  await run.send('go');
  await waitForEvent(run, 'item.finished', '[3]');
  await run.send('note', 'June');
  await waitForEvent(run, 'step.finished', 'note');
  await expect(client.fork(run.id)).rejects.toMatchObject({ code: 'bad_fork' });
  await temporal.terminate(run.id);
  isStuck = false;

  const fork = await client.fork(run.id);
  expect(fork.preview.repeats).toEqual([]);
  expect((await fork.result()).output).toEqual(['June', 6]);
  expect(calls.map(({ to }) => to)).toEqual(staff);
});

it('holds a crew whose deployed condition follows another task, or whose prompt needs a new input', async () => {
  const agent = createAgent(scriptedModel(() => 'Text.'));
  const about = { description: 'Write.', expectedOutput: 'Text.', agent };
  const [draft, check] = [task({ name: 'draft', ...about, humanInput: true }), task({ name: 'check', ...about })];
  const sending = (after: string) => task({ name: 'send', ...about, condition: ({ name }) => name === after });
  const asking = (description: string) =>
    crew({ name: 'asking', tasks: [draft, task({ name: 'ask', ...about, description })] });

  const { client, deploy } = await createRedeployableWorker();
  await deploy(crew({ name: 'mailing', tasks: [draft, sending('draft')] }), asking('Ask.'));
  const runs = await Promise.all([client.start('mailing'), client.start('asking')]);
  const requests = await Promise.all(runs.map((run) => run.nextRequest()));

  await deploy(crew({ name: 'mailing', tasks: [draft, check, sending('check')] }), asking('Ask about {topic}.'));
  await Promise.all(runs.map((run, index) => run.approve(requests[index])));
  await waitUntilBlocked(runs[0], 'would get the output of "draft", and the deployed task follows "check"');
  await waitUntilBlocked(runs[1], 'needs the input "topic"');
  expect(await client.upgrade(runs[1].id)).toMatchObject({ status: 'current' });
  await client.upgrade(runs[0].id);
  expect((await runs[0].result()).tasks).toMatchObject(
    ['draft', 'check', 'send'].map((name) => ({ name, skipped: false })),
  );

  await deploy(asking('Ask.'));
  expect((await runs[1].result()).status).toBe('completed');
});

it('never repeats the effect of a step that a deploy has renamed, by an upgrade or by a fork', async () => {
  const charges: string[] = [];
  const charge = ({ input }) => {
    charges.push(input.who);
    if (input.who === 'doubtful') throw Object.assign(new Error('socket hang up'), { code: 'ECONNRESET' });
  };
  const named = (name: string, note) =>
    flow({ name: 'order' }).start(name, { effect: 'once', run: charge }).listen('note', { on: name, run: note });

  const { client, deploy } = await createRedeployableWorker();
  await deploy(named('charge', () => raise('No.')));
  const failed = await client.kickoff('order', { who: 'failed' });
  const doubtful = await client.start('order', { who: 'doubtful' });
  const request = await doubtful.nextRequest();

  await deploy(named('chargeCard', nothing));
  await doubtful.answer(request, 'done');
  await waitUntilBlocked(doubtful, '"charge"');
  expect(await client.upgrade(doubtful.id)).toMatchObject({
    status: 'refused',
    reason: expect.stringContaining('in the middle of "charge"'),
  });
  const refused = await (await client.fork(failed.id, { from: 'note' })).result();
  expect(refused.error?.message).toContain('If "chargeCard" is that work under another name');
  expect(charges).toEqual(['failed', 'doubtful']);
  expect((await (await client.fork(failed.id, { from: 'chargeCard' })).result()).status).toBe('completed');
});

it('takes back a wait for a message whose save expects the result of an inserted step', async () => {
  const start = flow({ name: 'quote' }).start('draft', { run: () => 20 });
  const ending = { on: 'go', output: ({ state }) => state.total } as const;

  const { client, deploy } = await createRedeployableWorker();
  await deploy(start.receive('go', { on: 'draft' }).end('done', ending));
  const run = await client.start('quote');
  await waitForEvent(run, 'step.started', 'go');

  await deploy(
    start
      .listen('price', { on: 'draft', run: ({ payload }) => ({ net: payload * 2 }) })
      .receive('go', { on: 'price', save: ({ state, payload, data }) => (state.total = payload.net + Number(data)) })
      .end('done', ending),
  );
  expect(await client.upgrade(run.id)).toMatchObject({ status: 'upgraded', starts: ['price'], withdraws: ['go'] });
  await run.send('go', 2);
  expect((await run.result()).output).toBe(42);
});

it('upgrades a run that signals keep arriving at', async () => {
  const waiting = (expiresIn: '1h' | '2h') => flow({ name: 'busy' }).receive('go', { expiresIn });
  const { client, deploy } = await createRedeployableWorker();
  const temporal = await connectTemporalClient();
  onTestFinished(temporal.close);
  await deploy(waiting('1h'));
  const run = await client.start('busy');
  await waitForEvent(run, 'step.started');
  await deploy(waiting('2h'));

  const signals: Promise<unknown>[] = [];
  const signalling = setInterval(() => signals.push(temporal.signal(run.id, 'unheard', {}).catch(nothing)), 30);
  const upgrade = await client.upgrade(run.id).finally(() => clearInterval(signalling));
  await Promise.all(signals);
  expect(upgrade.status).toBe('upgraded');
});
