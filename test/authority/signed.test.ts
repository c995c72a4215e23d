import { createPrivateKey, sign } from 'node:crypto';
import { agent, crew, flow, OutcomeUnknownError, project, task, tool } from 'evercrew';
import { connect, createApproverKey } from 'evercrew/client';
import { scriptedModel, testEnvironment } from 'evercrew/testing';
import { createWorker } from 'evercrew/worker';
import { afterAll, describe, expect, inject, it, onTestFinished } from 'vitest';
import { z } from 'zod';
import { eventually, newPlace } from '../support/harness.js';

const person = (name: string, ...roles: string[]) => {
  const { publicKey, privateKey: key } = createApproverKey();
  return { key, publicKey, entry: { name, publicKey, roles } };
};
const [first, second, support, stranger] = [
  person('first', 'finance'),
  person('second', 'finance'),
  person('support'),
  person('stranger', 'finance'),
];
const approvers = [first.entry, second.entry, support.entry];

/** Written from docs/concepts/approvals.md, as another program would sign. */
function signature({ key, publicKey }, statement) {
  const text = `evercrew-decision-v1\n${JSON.stringify(statement, Object.keys(statement).sort())}`;
  return `${publicKey}.${sign(null, Buffer.from(text), createPrivateKey(key)).toString('base64url')}`;
}

const paid: string[] = [];
const timesPaid = ({ id }) => paid.filter((run) => run === id).length;
const input = z.object({ to: z.string().default('supplier') });
const pay = (options) =>
  tool({ name: 'pay', description: 'Pays.', input, run: (_args, { run }) => void paid.push(run.id), ...options });
const paying = (name, options) =>
  flow({ name, input }).action('pay', { tool: pay(options), args: ({ input }) => ({ ...input }) });
const byFinance = { approval: { roles: ['finance'] } };

const answerOr = (call) => scriptedModel(({ turn, last }) => (turn === 0 ? { toolCalls: [call] } : last));
const clerk = agent({
  role: 'Clerk',
  goal: 'Pay.',
  backstory: 'Exact.',
  tools: [pay(byFinance)],
  llm: answerOr({ name: 'pay' }),
});
const managerLlm = scriptedModel(({ turn, last, tools }) =>
  turn === 0
    ? { toolCalls: [{ name: tools[0] as string, args: { coworker: 'Clerk', task: 'Pay.', context: 'Due.' } }] }
    : last,
);
const office = crew({
  name: 'office',
  process: 'hierarchical',
  managerLlm,
  agents: [clerk],
  tasks: [task({ name: 'settle', description: 'Settle the bill.', expectedOutput: 'A report.' })],
});

const environment = await testEnvironment(
  project({
    approvers,
    flows: [
      paying('one', byFinance),
      paying('two', { approval: { roles: ['finance'], quorum: 2 } }),
      paying('unsure', { run: () => Promise.reject(new OutcomeUnknownError('No answer.')) }),
      flow({ name: 'twice' })
        .action('a', { tool: pay(byFinance) })
        .action('b', { on: 'a', tool: pay(byFinance) }),
      flow({ name: 'lapsing', labels: ['lapsed'] })
        .action('pay', { tool: pay({ approval: { expiresIn: '2s' } }), onExpired: 'lapsed' })
        .receive('wait', { on: 'lapsed' }),
      flow({ name: 'delegated' }).crew('office', { crew: office }),
      flow({ name: 'asking', labels: ['yes', 'no'] })
        .humanFeedback('ask', {
          message: () => 'Well?',
          emit: ['yes', 'no'],
          llm: scriptedModel(() => ({ json: { label: null } })),
        })
        .end('agreed', { on: 'yes' })
        .end('refused', { on: 'no' }),
    ],
    onRequest: ({ runId, request }) => void announced.set(runId, request),
  }),
  { address: inject('temporalAddress') },
);
const announced = new Map();
afterAll(() => environment.close());

async function waiting(name: string, given = {}, client = environment.client) {
  const run = await client.start(name, given, { tenant: 'acme' });
  const request = await run.nextRequest();
  return { run, request, statement: { run: run.id, request: request.id, digest: request.digest, decision: 'approve' } };
}

describe.concurrent('with approvers listed', () => {
  it('refuses an unsigned, forged, wrong-role, wrong-run or altered approval, and then takes a good one', async () => {
    const { run, request, statement } = await waiting('one');
    const signed = (changes) => ({ signature: signature(first, { ...statement, ...changes }) });
    const refusals = [
      [{}, 'must be signed'],
      [{ signature: 'nonsense' }, 'not valid'],
      [{ approverKey: stranger.key }, "not that of any of the project's approvers"],
      [{ signature: signature({ ...stranger, publicKey: first.publicKey }, statement) }, 'not valid'],
      [{ approverKey: support.key }, 'none of the roles'],
      [signed({ run: 'another' }), 'not valid'],
      [signed({ digest: '0'.repeat(64) }), 'not valid'],
      [signed({ decision: 'reject' }), 'not valid'],
      [{ ...signed({ comment: 'Once.' }), comment: 'Always.' }, 'not valid'],
      [{ ...signed({}), data: 1 }, 'not valid'],
    ] as const;
    for (const [options, reason] of refusals) await expect(run.approve(request, options)).rejects.toThrow(reason);
    await expect(run.reject(request, { approverKey: support.key })).rejects.toThrow('none of the roles');
    expect(timesPaid(run)).toBe(0);

    await run.approve(request, signed({}));
    await run.result();
    const approval = { verified: true, by: ['first'], signatures: [signed({}).signature] };
    expect(await run.receipts()).toMatchObject([{ state: 'done', approval }]);
  });

  it('refuses an approval that is replayed for an equal call', async () => {
    const { run, request, statement } = await waiting('twice');
    const used = { signature: signature(first, statement) };
    await run.approve(request, used);
    const next = await run.nextRequest();
    expect(next.digest).toBe(request.digest);
    await expect(run.approve(request, used)).rejects.toThrow('already been decided');
    await expect(run.approve(next, used)).rejects.toThrow('not valid');
    expect(timesPaid(run)).toBe(1);
  });

  it('refuses a good signature after expiry', async () => {
    const run = await environment.client.start('lapsing');
    const request = await eventually(() => announced.get(run.id));
    await eventually(async () => (await run.status()).notices.some(({ kind }) => kind === 'message'));
    await expect(run.approve(request, { approverKey: first.key })).rejects.toThrow('expired');
    expect(timesPaid(run)).toBe(0);
  });

  it('signs the whole of long arguments, and nothing but what was shown', async () => {
    const { run, request } = await waiting('one', { to: 'x'.repeat(20_000) });
    const disguised = { ...request, args: { to: 'charity' } };
    await expect(run.approve(disguised, { approverKey: first.key })).rejects.toMatchObject({ code: 'digest_mismatch' });
    await run.approve(request, { approverKey: first.key });
    expect(await run.result()).toMatchObject({ status: 'completed' });
  });

  it('counts each key once towards a quorum', async () => {
    const { run, request } = await waiting('two');
    for (const comment of ['Yes.', 'Yes again.']) await run.approve(request, { approverKey: first.key, comment });
    expect((await run.nextRequest()).signatures).toEqual({ needed: 2, roles: ['finance'], given: ['first'] });
    expect(timesPaid(run)).toBe(0);
    await run.approve(request, { approverKey: second.key });
    await run.result();
    expect(await run.receipts()).toMatchObject([{ approval: { by: ['first', 'second'] } }]);
  });

  it('lets one rejection outweigh a part of a quorum', async () => {
    const { run, request } = await waiting('two');
    await run.approve(request, { approverKey: first.key });
    await run.reject(request, { approverKey: second.key });
    expect([(await run.result()).error?.code, timesPaid(run)]).toEqual(['rejected', 0]);
  });

  it('wants a signature on feedback, also when it asks again, and on an unknown outcome', async () => {
    const asking = await waiting('asking');
    await expect(asking.run.answer(asking.request, 'yes')).rejects.toThrow('must be signed');
    await asking.run.answer(asking.request, 'Hard to say.', { approverKey: support.key });
    await asking.run.answer(await asking.run.nextRequest(), ' YES ', { approverKey: support.key });
    expect(await asking.run.result()).toMatchObject({ outcome: 'agreed' });

    const { run, request } = await waiting('unsure');
    await expect(run.answer(request, 'retry')).rejects.toThrow('must be signed');
    await run.answer(request, 'done', { approverKey: support.key, data: { b: 1, a: 2 } });
    expect(await run.result()).toMatchObject({ output: { a: 2, b: 1 } });
  });

  it('guards a tool deep inside a delegated task, whose agent hears of a rejection', async () => {
    const [yes, no] = await Promise.all([waiting('delegated'), waiting('delegated')]);
    await expect(yes.run.approve(yes.request)).rejects.toThrow('must be signed');
    await yes.run.approve(yes.request, { approverKey: first.key });
    await no.run.reject(no.request, { approverKey: first.key, comment: 'Paid last week.' });
    await Promise.all([yes.run.result(), no.run.result()]);
    expect([timesPaid(yes.run), timesPaid(no.run)]).toEqual([1, 0]);
    const heard = (await no.run.transcripts()).find(({ agent }) => agent === 'Clerk')?.entries;
    expect(heard?.find(({ role }) => role === 'tool')?.text).toContain('Paid last week.');
  });
});

it('holds a run to the stricter of its own policy and the deployed one, and asks again when a key is revoked', async () => {
  const place = await newPlace();
  const client = await connect({ ...place, onProgress: () => {} });
  onTestFinished(() => client.close());
  const deploy = async (options, tools, taskQueue = place.taskQueue) => {
    const flows = Object.entries(tools).map(([name, more]) =>
      flow({ name })
        .receive('go', {})
        .action('pay', { on: 'go', tool: pay(more) }),
    );
    const worker = await createWorker({ ...place, taskQueue, project: project({ flows, ...options }) });
    void worker.run();
    onTestFinished(() => worker.shutdown());
    return worker;
  };
  const elsewhere = { approval: true, taskQueue: `${place.taskQueue}-payments` };
  const before = await deploy(
    { approvers, approvalDefaults: byFinance.approval },
    { stale: { approval: true }, free: {} },
  );
  const [stale, free] = await Promise.all([client.start('stale'), client.start('free')]);
  await eventually(async () =>
    (await Promise.all([stale.status(), free.status()])).every(({ status }) => status === 'waiting'),
  );
  await before.shutdown();

  // This worker lists nobody, has dropped one approval and has added another.
  const after = await deploy({}, { stale: {}, free: { approval: true } });
  for (const run of [stale, free]) {
    await run.send('go');
    const request = await run.nextRequest();
    await expect(run.approve(request)).rejects.toThrow('must be signed');
    await expect(run.approve(request, { approverKey: support.key })).rejects.toThrow('none of the roles');
    expect(timesPaid(run)).toBe(0);
    await run.approve(request, { approverKey: first.key });
    await run.result();
  }
  await after.shutdown();

  // The worker that takes the decision still lists a key that the one with the tool has revoked.
  await deploy({ approvers }, { revoked: elsewhere });
  await deploy({ approvers: [second.entry] }, { revoked: elsewhere }, elsewhere.taskQueue);
  const run = await client.start('revoked');
  await run.send('go');
  await run.approve(await run.nextRequest(), { approverKey: first.key });
  const again = await run.nextRequest();
  expect(timesPaid(run)).toBe(0);
  await run.approve(again, { approverKey: second.key });
  await run.result();
  expect(await run.receipts()).toMatchObject([{ approval: { by: ['second'] } }]);
});

it.each([
  [{ flows: [paying('a', byFinance)] }, 'need project({ approvers })'],
  [{ crews: [office] }, 'need project({ approvers })'],
  [{ approvalDefaults: { quorum: 2 } }, 'need project({ approvers })'],
  [{ approvers, approvalDefaults: { quorum: 3 }, flows: [paying('a', byFinance)] }, 'the quorum is 3'],
  [{ approvers, flows: [paying('a', { approval: { roles: ['legal'] } })] }, '"legal" is 0'],
  [{ approvers: [first.entry, { ...first.entry, name: 'twin' }] }, 'a key of their own'],
  [{ approvers: [{ name: 'careless', publicKey: first.key }] }, 'expected the public key'],
  [{ approvers: [] }, 'at least one approver'],
])('refuses a policy that cannot work: %#', (options, problem) => {
  expect(() => project(options)).toThrow(problem);
});
