import { expect, test } from 'vitest';
import { RequestMeter, recordWithClaim } from '../../dist/activities/agent/request-meter.js';
import { createClaim, createLocation, describeOnEachDatabase, openTestStore } from '../store/databases.js';

async function createCall(kind) {
  const store = await openTestStore(createLocation(kind));
  const run = { key: 'run', ledgers: [{ key: 'run', limits: {} }] };
  const deferred = [];
  const project = { prices: { 'a/b': { input: 1e6, output: 1e6 } } };
  const context = {
    store,
    call: { run, source: 'flow' },
    project,
    deferWrites: (statements) => deferred.push(...statements),
  } as never;
  const attempt = async (number: number, { withClaim = false } = {}) => {
    if (withClaim) {
      expect(await recordWithClaim(context, 'call', 'a/b')).toBe(true);
      await store.write(deferred.splice(0));
      await store.receipts.claim(createClaim('owner', { key: 'call' }));
    }
    const meter = new RequestMeter(context, 'call', number, withClaim);
    await meter.chargeEarlierStart(async () => 70);
    return meter;
  };
  return { store, run, attempt, spend: () => store.spendCounters.getSpend('run') };
}

/** The first attempt at a model call, with its request in flight, and a way to start later ones. */
async function startRequest(kind) {
  const { store, run, attempt, spend } = await createCall(kind);
  const first = await attempt(1);
  await store.spendCounters.admitRequest(run as never);
  await first.recordSending({ model: 'a/b', inputTokens: 100 });
  const reply = () =>
    store.write(store.spendCounters.buildCharge(run as never, { inputTokens: 90, outputTokens: 5 }, 95));
  return { first, attempt, reply, spend };
}

describeOnEachDatabase('the meter of requests', (kind) => {
  test('a request that lost its worker is charged once, however many attempts follow', async () => {
    const { first, attempt, spend } = await startRequest(kind);
    await attempt(2);
    await attempt(3);
    await first.failed(true);
    expect(await spend()).toEqual({ usage: { modelCalls: 1, inputTokens: 100, outputTokens: 0 }, cost: 100 });
  });

  test('a refused request is not charged by the next attempt', async () => {
    const { first, attempt, spend } = await startRequest(kind);
    await first.failed(false);
    await attempt(2);
    expect((await spend()).usage.modelCalls).toBe(0);
  });

  test('a request that was recorded with its claim is charged once, at the size of the next prompt', async () => {
    const { attempt, spend } = await createCall(kind);
    for (const number of [1, 2, 3]) await attempt(number, { withClaim: true });
    expect(await spend()).toEqual({ usage: { modelCalls: 1, inputTokens: 70, outputTokens: 0 }, cost: 70 });
  });

  test('a request that was recorded with its claim and never sent is not charged', async () => {
    const { attempt, spend } = await createCall(kind);
    await (await attempt(1, { withClaim: true })).clearUnsent();
    await attempt(2, { withClaim: true });
    expect((await spend()).usage.modelCalls).toBe(0);
  });

  test.each([true, false])('a reply counts once, at its own figures, with its worker frozen: %s', async (frozen) => {
    const { first, attempt, reply, spend } = await startRequest(kind);
    if (frozen) await attempt(2);
    first.markAnswered();
    await reply();
    await first.refundEstimate();
    expect(await spend()).toEqual({ usage: { modelCalls: 1, inputTokens: 90, outputTokens: 5 }, cost: 95 });
  });
});
