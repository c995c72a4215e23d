import { randomUUID } from 'node:crypto';
import { agent, flow, NoEffectError, OutcomeUnknownError, tool } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
import { describe, expect, it } from 'vitest';
import { z } from 'zod';
import { waitUntilBlocked } from '../flows/redeployable-worker.js';
import { readPayloads, useSharedWorker } from '../flows/shared-worker.js';
import { createPerson } from './people.js';

const input = z.object({ invoice: z.string(), amount: z.number().positive() });
const calls: { run: string; args: object }[] = [];
const callsOf = ({ id }) => calls.filter(({ run }) => run === id).map(({ args }) => args);
const createPay = (options = {}) =>
  tool({
    name: 'pay',
    description: 'Pays.',
    input,
    approval: { editable: ['amount'] },
    run: (args, { run }) => void calls.push({ run: run.id, args }),
    ...options,
  });
const paying = (name: string, options = {}) =>
  flow({ name }).action('pay', { tool: createPay(options), args: ({ input }) => ({ ...input }) });
const bill = { invoice: 'A-1', amount: 900 };

describe('without approvers', () => {
  const beforeToolCall = ({ args }) => {
    if (args.amount === 666) throw new Error('That amount is forbidden.');
    return args.amount === 777 ? { args: { ...args, amount: 700 } } : undefined;
  };
  const worker = useSharedWorker({ hooks: { beforeToolCall } });
  const plain = worker.add(paying('plain'));

  it('makes the call with the edit, and keeps both versions and the claimed name', async () => {
    const run = await worker.client.start(plain, bill);
    const request = await run.nextRequest();
    expect(request).toMatchObject({ editable: ['amount'], schema: { properties: { amount: { type: 'number' } } } });
    await run.approve(request, { args: { invoice: 'A-1', amount: 850 }, by: 'clerk' });
    await run.result();
    expect(callsOf(run)).toEqual([{ invoice: 'A-1', amount: 850 }]);
    expect(await run.receipts()).toMatchObject([
      { args: { amount: 850 }, proposedArgs: bill, approval: { verified: false, by: [], claimedBy: 'clerk' } },
    ]);
    expect(await readPayloads(run, 'request.settled')).toMatchObject([
      { by: [], claimedBy: 'clerk', edited: ['amount'] },
    ]);
  });

  it('refuses each edit that is not allowed or not valid, and the request stays open', async () => {
    const run = await worker.client.start(plain, bill);
    const request = await run.nextRequest();
    const refusals = [
      [{ args: { invoice: 'B-2' } }, '"invoice" cannot be changed. The editable arguments are "amount".'],
      [{ args: { amount: 1, extra: true } }, '"extra" cannot be changed'],
      [{ args: { amount: -5 } }, 'does not accept the edit (amount:'],
      [{ args: { amount: '850' } }, 'does not accept the edit (amount:'],
      [{ args: { amount: 666 } }, 'That amount is forbidden.'],
      [{ args: { amount: 777 } }, 'A beforeToolCall hook would change "amount".'],
      [{ data: { amount: 850 } }, 'Only "args" can change a call'],
    ] as const;
    for (const [options, reason] of refusals) await expect(run.approve(request, options)).rejects.toThrow(reason);
    const signal = { request: request.id, digest: request.digest, decision: 'approve', args: [850] };
    await worker.temporal.workflow.getHandle(run.id).signal('decide', signal);
    await run.approve(request);
    await run.result();
    expect((await readPayloads(run, 'request.ignored')).at(-1)?.reason).toContain('"args" must be an object');
    expect(callsOf(run)).toEqual([bill]);
    expect((await run.receipts())[0]).not.toHaveProperty('proposedArgs');
  });

  const transforming = worker.add(
    paying('transforming', {
      approval: { editable: true },
      input: z.object({
        cents: z.number().transform((dollars) => dollars * 100),
        due: z.iso.datetime().transform((text) => new Date(text)),
        reference: z.string().default(randomUUID),
      }),
    }),
  );
  it('runs exactly the values that were shown, whatever the schema would make of them', async () => {
    const run = await worker.client.start(transforming, { cents: 9, due: '2030-01-01T00:00:00.000Z' });
    const request = await run.nextRequest();
    await expect(run.approve(request, { args: { cents: 850 } })).rejects.toThrow('would give "cents" another value');
    await run.approve(request, { args: { due: '2031-01-01T00:00:00.000Z' } });
    await run.result();
    expect(callsOf(run)).toEqual([{ ...(request.args as object), cents: 900, due: new Date('2031-01-01') }]);
  });

  const llm = scriptedModel(({ turn, last }) =>
    turn < 2 ? { toolCalls: [{ name: 'pay', args: { ...bill, amount: turn ? 850 : 900 } }] } : last,
  );
  const clerk = agent({ role: 'Clerk', goal: 'Pay.', backstory: 'Exact.', llm, tools: [createPay()] });
  const delegated = worker.add(flow({ name: 'delegated' }).agent('settle', { agent: clerk, prompt: 'Pay.' }));
  it('tells an agent what really ran, and its own call with those values is the same effect', async () => {
    const run = await worker.client.start(delegated);
    await run.approve(await run.nextRequest(), { args: { amount: 850 } });
    await run.result();
    expect(JSON.parse(llm.requests[1]!.toolResults[0]!.text)).toMatchObject({
      note: expect.stringContaining('A person changed the arguments'),
      arguments: { invoice: 'A-1', amount: 850 },
    });
    expect(callsOf(run)).toEqual([{ invoice: 'A-1', amount: 850 }]);
  });

  const keyed = worker.add(paying('keyed', { approval: { editable: true }, key: ({ invoice }) => invoice }));
  it('holds an edited call to the business key of its edited arguments', async () => {
    const first = await worker.client.start(keyed, { invoice: 'typo', amount: 900 });
    await first.approve(await first.nextRequest(), { args: { invoice: 'K-1', amount: 850 } });
    await first.result();
    expect(await first.receipts()).toMatchObject([{ resource: 'K-1' }]);
    expect((await worker.client.kickoff(keyed, { invoice: 'K-1', amount: 850 })).status).toBe('completed');
    expect((await worker.client.kickoff(keyed, { invoice: 'K-1', amount: 900 })).error?.code).toBe('key_conflict');
    expect(calls.filter(({ args }) => JSON.stringify(args).includes('K-1'))).toHaveLength(1);
  });

  it('makes an edited call although another run has made the proposed one meanwhile', async () => {
    const proposed = { invoice: 'M-7', amount: 900 };
    const [run, other] = [await worker.client.start(keyed, proposed), await worker.client.start(keyed, proposed)];
    const request = await run.nextRequest();
    await other.approve(await other.nextRequest());
    await other.result();
    await run.approve(request, { args: { invoice: 'M-8' } });
    await run.result();
    expect(callsOf(run)).toEqual([{ invoice: 'M-8', amount: 900 }]);
  });

  it('takes a rejection whatever args it echoes', async () => {
    const run = await worker.client.start(plain, bill);
    const { id: request, digest } = await run.nextRequest();
    const rejection = { request, digest, decision: 'reject', args: { invoice: 'other' } };
    await worker.temporal.workflow.getHandle(run.id).signal('decide', rejection);
    expect((await run.result()).error?.code).toBe('rejected');
  });

  const cutOff = worker.add(
    paying('cut-off', {
      key: ({ invoice }) => invoice,
      run: () => Promise.reject(new OutcomeUnknownError('No answer.')),
    }),
  );
  it('leads a fork to the edited call that may have happened, and not to the proposed one', async () => {
    const run = await worker.client.start(cutOff, { invoice: 'C-1', amount: 900 });
    await run.approve(await run.nextRequest(), { args: { amount: 850 } });
    expect(await run.nextRequest()).toMatchObject({ kind: 'outcome_unknown', args: { amount: 850 } });
    await run.cancel();
    await run.result();
    const fork = await worker.client.fork(run.id);
    const request = await fork.nextRequest();
    expect(request).toMatchObject({ kind: 'approval', args: { amount: 850 } });
    await fork.approve(request);
    await fork.answer(await fork.nextRequest(), 'done');
    expect((await fork.result()).status).toBe('completed');
  });

  const failing = worker.add(
    flow({ name: 'failing', labels: ['failed'] })
      .action('pay', {
        tool: createPay({ run: () => Promise.reject(new NoEffectError('Declined.')) }),
        args: () => bill,
        retry: { attempts: 2, delay: '1ms' },
        onError: 'failed',
      })
      .end('over', { on: 'failed' }),
  );
  it('keeps the edit for a retry of the step', async () => {
    const run = await worker.client.start(failing);
    await run.approve(await run.nextRequest(), { args: { amount: 850 } });
    await run.result();
    expect(await run.receipts()).toMatchObject([{ starts: 2, args: { amount: 850 } }]);
  });
});

describe('with approvers', () => {
  const [first, second, third] = ['first', 'second', 'third'].map((name) =>
    createPerson(name, ['finance'], ['acme', 'globex']),
  );
  const [chief, local] = [createPerson('chief', ['board']), createPerson('local', ['finance'], ['initech'])];
  const worker = useSharedWorker({ approvers: [first, second, third, chief, local].map(({ entry }) => entry) });
  const quorum = ({ amount }) => (amount > 10_000 ? 2 : 1);
  const tiered = worker.add(paying('tiered', { approval: { editable: ['amount'], roles: ['finance'], quorum } }));
  const start = async (amount: number, tenant = 'acme') => {
    const run = await worker.client.start(tiered, { ...bill, amount }, { tenant });
    return { run, request: await run.nextRequest() };
  };

  it('counts only the signatures that agree on the values, and shows each edit to the others', async () => {
    const { run, request } = await start(12_000);
    expect(request.signatures).toMatchObject({ needed: 2, given: [] });
    await run.approve(request, { ...first.signs, args: { amount: 850 }, by: 'somebody else' });
    await run.approve(request, second.signs);
    const edits = [{ by: ['first'], args: { amount: 850 } }];
    expect((await run.status()).pending[0]?.signatures).toMatchObject({ needed: 2, given: ['second'], edits });
    expect((await worker.client.requests()).find(({ id }) => id === request.id)?.signatures?.edits).toEqual(edits);
    expect(callsOf(run)).toEqual([]);
    await run.approve(request, { ...third.signs, args: { ...bill, amount: 850 }, by: 'somebody else' });
    await run.result();
    expect(callsOf(run)).toEqual([{ ...bill, amount: 850 }]);
    const [{ approval }] = await run.receipts();
    expect(approval).toMatchObject({ verified: true, by: ['first', 'third'] });
    expect(approval).not.toHaveProperty('claimedBy');
  });

  it('applies the rule for the edited arguments too', async () => {
    const { run, request } = await start(900);
    await run.approve(request, { ...first.signs, args: { amount: 50_000 } });
    expect((await run.status()).pending[0]?.signatures).toMatchObject({ needed: 2, given: ['first'] });
    await run.approve(request, { ...second.signs, args: { amount: 50_000 } });
    await run.result();
    expect(callsOf(run)).toEqual([{ ...bill, amount: 50_000 }]);
  });

  const roles = ({ amount }) => (amount > 10_000 ? ['board'] : ['finance']);
  const byAmount = worker.add(paying('by-amount', { approval: { editable: ['amount'], roles } }));
  it('takes the roles of the edited call, if roles depend on the arguments', async () => {
    const run = await worker.client.start(byAmount, bill, { tenant: 'acme' });
    const [request, args] = [await run.nextRequest(), { amount: 50_000 }];
    await expect(run.approve(request, { ...first.signs, args })).rejects.toThrow('"board"');
    await run.approve(request, { ...chief.signs, args });
    await run.result();
    expect(await run.receipts()).toMatchObject([{ args, approval: { by: ['chief'] } }]);
  });

  it('refuses an edit that the signature does not cover', async () => {
    const { run, request } = await start(12_000);
    await run.approve(request, { ...first.signs, args: { amount: 850 } });
    const { events } = await worker.temporal.workflow.getHandle(run.id).fetchHistory();
    const sent = events?.find(
      (event) => event.workflowExecutionSignaledEventAttributes,
    )?.workflowExecutionSignaledEventAttributes;
    const { signature } = JSON.parse(Buffer.from(sent!.input!.payloads![0]!.data!).toString());
    for (const args of [{ amount: 8500 }, undefined])
      await expect(run.approve(request, { signature, args })).rejects.toThrow('The signature is not valid');
    await run.cancel();
  });

  it('lets an approver decide only for their tenants, and says when too few could', async () => {
    const { run, request } = await start(900, 'initech');
    await expect(run.approve(request, first.signs)).rejects.toThrow('first may decide only for other tenants.');
    await run.approve(request, local.signs);
    expect((await run.result()).status).toBe('completed');
    const large = await worker.client.start(tiered, { ...bill, amount: 12_000 }, { tenant: 'initech' });
    await waitUntilBlocked(large, "needs 2 of the project's approvers, and 1 may sign it");
    await large.cancel();
  });

  const routed = worker.add(
    paying('routed', { approval: { roles: ({ amount }) => (amount === 1 ? undefined : ['board']) } }),
  );
  it('takes the roles from a function, and fails the call if that returns none', async () => {
    const run = await worker.client.start(routed, bill, { tenant: 'acme' });
    const request = await run.nextRequest();
    await expect(run.approve(request, first.signs)).rejects.toThrow('has none of the roles');
    await run.approve(request, chief.signs);
    expect((await run.result()).status).toBe('completed');
    expect((await worker.client.kickoff(routed, { ...bill, amount: 1 })).error?.code).toBe('bad_approval');
  });
});

it('refuses editable fields that the tool does not have', () => {
  expect(() => createPay({ approval: { editable: ['amont'] } })).toThrow('approval.editable names "amont"');
});
