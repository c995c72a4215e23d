import { connect } from 'evercrew/client';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, newPlace, workerProcess } from '../support/harness.js';
import { startRecordingService } from './service.js';

const config = new URL('effects.config.ts', import.meta.url);

/** Starts a run for each order, and returns once every one of them is in mid-call. */
async function startCallsInFlight<Order extends string>(flows: Record<Order, string>, workerOptions = {}) {
  const [place, service] = await Promise.all([newPlace(), startRecordingService()]);
  const first = await workerProcess(config, { ...place, ...workerOptions }, { SERVICE: service.url });
  const client = await connect({ ...place, onProgress: () => {} });
  onTestFinished(() => client.close());
  const started = Object.entries<string>(flows).map(async ([order, name]) => [
    order,
    await client.start(name, { order }),
  ]);
  const runs: Record<Order, Awaited<ReturnType<typeof client.get>>> = Object.fromEntries(await Promise.all(started));
  await eventually(() => service.calls.length === started.length);
  const next = () => workerProcess(config, place, { SERVICE: service.url, NEXT: '1' });
  return { service, client, first, runs, next };
}

it('after a SIGKILL in mid-call, makes a call again only as its effect class or a person allows', async () => {
  const { service, client, first, runs, next } = await startCallsInFlight({
    read: 'read',
    idempotent: 'idempotent',
    done: 'once',
    retry: 'once',
    found: 'reconciled',
    unseen: 'reconciled',
    unseenPastDeadline: 'deadline',
    givenUp: 'keyed',
    keyAdded: 'keyAdded',
    keyRemoved: 'keyRemoved',
    loosened: 'loosened',
    tightened: 'tightened',
    step: 'step',
  });
  await first.kill();
  await next();

  for (const order of ['read', 'idempotent', 'unseenPastDeadline'] as const) {
    expect(await runs[order].result()).toMatchObject({ output: `paid ${order}` });
    const [before, after, ...more] = service.callsFor(order);
    expect([after?.key, more]).toEqual([before?.key, []]);
  }
  expect(await runs.found.result()).toMatchObject({ output: 'found found' });
  expect(await runs.found.receipts()).toMatchObject([{ state: 'done', starts: 1, settledBy: 'reconcile' }]);
  expect((await runs.unseen.nextRequest()).message).toContain('only frozen');

  for (const order of ['done', 'unseen', 'keyAdded', 'keyRemoved', 'loosened', 'tightened', 'step'] as const) {
    const request = await runs[order].nextRequest();
    expect(request).toMatchObject({ kind: 'outcome_unknown', options: ['done', 'retry', 'fail'] });
    expect(await runs[order].receipts()).toMatchObject([
      { state: 'unknown', idempotencyKey: service.callsFor(order)[0]?.key },
    ]);
    await runs[order].answer(request, 'done', { data: 'checked' });
    expect(await runs[order].result()).toMatchObject({ output: 'checked' });
    expect(service.callsFor(order)).toHaveLength(1);
  }

  await runs.retry.answer(await runs.retry.nextRequest(), 'retry');
  expect(await runs.retry.result()).toMatchObject({ output: 'paid retry' });
  expect(await runs.retry.receipts()).toMatchObject([{ state: 'done', starts: 2 }]);

  // Giving up does not make the outcome known, so the next run with that business key has to ask too.
  await runs.givenUp.answer(await runs.givenUp.nextRequest(), 'fail', { comment: 'No trace.' });
  expect((await runs.givenUp.result()).error).toMatchObject({
    code: 'given_up',
    message: expect.stringContaining('No trace.'),
  });
  const later = await client.start('keyed', { order: 'givenUp' });
  const request = await later.nextRequest();
  expect(service.callsFor('givenUp')).toHaveLength(1);
  await later.answer(request, 'retry');
  expect(await later.result()).toMatchObject({ output: 'paid givenUp' });
});

it('lets a frozen worker finish late, which settles the open request and corrects a person who gave up', async () => {
  const { service, first, runs, next } = await startCallsInFlight({ unseen: 'reconciled', givenUp: 'once' });
  await first.freeze();
  await next();
  expect(await runs.unseen.nextRequest()).toMatchObject({ kind: 'outcome_unknown' });
  await runs.givenUp.answer(await runs.givenUp.nextRequest(), 'fail');
  expect(await runs.givenUp.result()).toMatchObject({ status: 'failed' });
  service.release();
  first.thaw();

  expect(await runs.unseen.result()).toMatchObject({ output: 'paid unseen' });
  await eventually(async () => (await runs.givenUp.receipts())[0]?.state === 'done');
  await eventually(async () => {
    for await (const { type } of runs.givenUp.events({ follow: false })) if (type === 'tool.late') return true;
    return false;
  });
  expect(service.calls).toHaveLength(2);
});

it('on SIGTERM, waits for a once tool beyond the time to drain, and hands an idempotent one over', async () => {
  const { service, first, runs, next } = await startCallsInFlight(
    { once: 'once', again: 'idempotent' },
    { drainFor: '100ms' },
  );
  const stopped = first.kill('SIGTERM');
  await next();
  expect(await runs.again.result()).toMatchObject({ output: 'paid again' });
  expect(await runs.once.receipts()).toMatchObject([{ state: 'running' }]);
  service.release();
  await stopped;
  expect(await runs.once.result()).toMatchObject({ output: 'paid once' });
  expect(service.callsFor('once')).toHaveLength(1);
});
