import { connect, createApproverKey } from 'evercrew/client';
import { createHandler } from 'evercrew/http';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { createCaller, createPayment } from './bank.js';
import { listen } from './listen.js';
import { type Served, serve } from './served.js';

const [serverKey, treasurerKey] = [createApproverKey(), createApproverKey()];
let served: Served;
let operator;

beforeAll(async () => {
  const approvers = [
    { name: 'api', publicKey: serverKey.publicKey, roles: ['finance'], signsForCallers: true },
    { name: 'treasurer', publicKey: treasurerKey.publicKey, roles: ['finance'] },
  ];
  const flows = [createPayment({ roles: ['finance'], quorum: 2 })];
  served = await serve({ flows, approvers }, { signingKey: serverKey.privateKey });
  operator = await createCaller(served);
});
afterAll(() => served.close());

const logIn = (name: string, server = served, roles = ['decide', 'finance']) => createCaller(server, { name, roles });

async function startPayment() {
  const id = await operator.start('payment');
  return { id, request: await operator.nextRequest(id) };
}
const listSigners = async (id: string) => (await operator.nextRequest(id)).signatures.given;

it('meets a quorum with people who have logged in, and counts each once', async () => {
  const { id, request } = await startPayment();
  expect(await operator.decide(id, request)).toMatchObject({ status: 403 });
  expect(await (await logIn('intern', served, ['decide'])).decide(id, request, 'reject')).toMatchObject({
    status: 403,
  });
  const controller = await logIn('controller');
  expect(await controller.decide(id, request)).toMatchObject({ status: 200 });
  await controller.decide(id, request);
  expect(await listSigners(id)).toEqual(['controller']);
  expect(await (await logIn('auditor')).decide(id, request)).toMatchObject({ status: 200 });
  expect(await operator.result(id)).toMatchObject({ outcome: 'paid' });
  const { body } = await operator.get('/v1/runs/{id}/receipts', { path: { id } });
  expect(body).toMatchObject([{ approval: { verified: true, by: ['controller', 'auditor'] } }]);
});

it('counts a person with both a key and a login once, and takes one rejection', async () => {
  const { id, request } = await startPayment();
  await (await served.client.get(id)).approve(request, { approverKey: treasurerKey.privateKey });
  await (await logIn('treasurer')).decide(id, request);
  expect(await listSigners(id)).toEqual(['treasurer']);
  await (await logIn('controller')).decide(id, request, 'reject');
  expect(await operator.result(id)).toMatchObject({ outcome: 'dropped' });
});

it("does not count the server's key as a person", async () => {
  const { id, request } = await startPayment();
  const approval = (await served.client.get(id)).approve(request, { approverKey: serverKey.privateKey });
  await expect(approval).rejects.toMatchObject({ code: 'decision_ignored' });
});

it.each([
  ["no key, even if its client has an approver's", undefined, 403],
  ['a key without signsForCallers', treasurerKey.privateKey, 409],
  ['a key that the project does not list', createApproverKey().privateKey, 409],
])('counts nothing from a server with %s', async (_, signingKey, status) => {
  const { address, taskQueue, project } = served;
  const client = await connect({ address, taskQueue, approverKey: treasurerKey.privateKey });
  const server = await listen(createHandler({ client, project, signingKey }));
  onTestFinished(() => client.close().then(server.close));
  const { id, request } = await startPayment();
  const treasurer = await logIn('treasurer', server);
  expect(await treasurer.decide(id, request)).toMatchObject({ status });
  expect(await treasurer.decide(id, request, 'approve', { signature: 'a.b.c' })).toMatchObject({ status: 409 });
  expect(await listSigners(id)).toEqual([]);
});
