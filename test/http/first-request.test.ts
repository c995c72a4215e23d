// A run can announce a request during its first workflow task, before the server has the memo with its tenant and store.
import { randomUUID } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createApproverKey } from 'evercrew/client';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { createCaller, createPayment } from './bank.js';
import { type Served, serve } from './served.js';

const { publicKey, privateKey: approverKey } = createApproverKey();
const payment = createPayment();
const announcements = new EventEmitter();
let served: Served;

beforeAll(async () => {
  served = await serve({
    flows: [payment],
    approvers: [{ name: 'treasurer', publicKey }],
    onRequest: ({ runId, request }) => announcements.emit(runId, request),
  });
});
afterAll(() => served.close());

/** Resolves at the moment of the announcement. */
async function startPayment() {
  const id = randomUUID();
  const [[request], run] = await Promise.all([
    once(announcements, id),
    served.client.start(payment, {}, { id, tenant: 'acme' }),
  ]);
  return { run, request };
}

it("signs a tenant's request as soon as it is announced", async () => {
  for (let round = 0; round < 5; round++) {
    const { run, request } = await startPayment();
    await run.approve(request, { approverKey });
    expect(await run.result()).toMatchObject({ outcome: 'paid' });
  }
});

it("refuses to sign a tenant's request that was altered after its announcement", async () => {
  const { run, request } = await startPayment();
  const approving = run.approve({ ...request, args: { amount: 1 } }, { approverKey });
  await expect(approving).rejects.toMatchObject({ code: 'digest_mismatch' });
});

it('serves a request as soon as it is announced, to its tenant alone', async () => {
  const logIn = (tenant: string) => createCaller(served, { name: 'clerk', tenant, roles: ['decide'] });
  const callers = [await logIn('acme'), await logIn('globex')];
  for (let round = 0; round < 5; round++) {
    const { run, request } = await startPayment();
    const path = { id: run.id, request: request.id };
    const replies = await Promise.all(callers.map(({ get }) => get('/v1/runs/{id}/requests/{request}', { path })));
    expect(replies).toMatchObject([{ status: 200, body: { digest: request.digest, tenant: 'acme' } }, { status: 404 }]);
  }
});
