import { randomUUID } from 'node:crypto';
import { connect } from 'evercrew/client';
import { createHandler } from 'evercrew/http';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ADMIN, bank, createCaller, eventually } from './bank.js';
import { as, type Served, serve } from './served.js';

const ROLES = ['start', 'read', 'decide', 'admin'];
const owner = { name: 'owner', tenant: 'acme', roles: ['admin'] };
const stranger = { name: 'owner', tenant: 'globex', roles: ['admin'] };
const tenantless = { name: 'owner', roles: ['start', 'read', 'decide'] };
const chatId = randomUUID();
const say = (text: string) => ({ id: chatId, messages: [{ id: text, role: 'user', parts: [{ type: 'text', text }] }] });

let served: Served;
let acme, globex, runId, request, span, operations;

/** For each route: the roles that open it, a valid body, and what a caller outside the tenant gets. */
const listCases = () => ({
  getIdentity: { roles: ['start', 'read', 'decide'], outsider: 200 },
  listDefinitions: { roles: ['start', 'read'], outsider: 200 },
  startRun: { roles: ['start'], body: { name: 'waiter' }, outsider: 201 },
  listRuns: { roles: ['read'], outsider: 200 },
  cancelRun: { roles: ['start'], body: {} },
  undoRun: { roles: [] },
  previewFork: { roles: [] },
  forkRun: { roles: [], body: {} },
  sendMessage: { roles: ['start'], body: {} },
  getRun: { roles: ['read'] },
  getTranscripts: { roles: ['read'] },
  getThread: { roles: ['read'] },
  getReceipts: { roles: ['read'] },
  getFiles: { roles: ['read'] },
  getResult: { roles: ['read'] },
  followEvents: { roles: ['read'] },
  followParts: { roles: ['read'] },
  getInput: { roles: ['read'] },
  getSpan: { roles: ['read'] },
  getGraph: { roles: ['read'] },
  getRequest: { roles: ['decide', 'read'] },
  listRequests: { roles: ['decide'], outsider: 200 },
  decide: { roles: ['decide'], body: { decision: 'approve', digest: request.digest } },
  uploadFile: { roles: ['start'], query: '?name=a.json', body: {}, outsider: 201 },
  getUsage: { roles: [], outsider: 200 },
  crewaiInputs: { roles: ['start', 'read'], outsider: 200 },
  crewaiKickoff: { roles: ['start'], body: {}, outsider: 200 },
  crewaiStatus: { roles: ['read'] },
  crewaiResume: { roles: ['decide'], body: { execution_id: runId, task_id: request.id, is_approve: true } },
  // The same chat id gives another tenant a chat of its own, so the routes that would create one come last.
  'GET /v1/chat/{name}/{id}': { roles: ['start'] },
  'GET /v1/chat/{name}/{id}/stream': { roles: ['start'], outsider: [204, 404] },
  'POST /v1/chat/{name}/{id}/stop': { roles: ['start'] },
  'POST /v1/chat/{name}': { roles: ['start'], body: say('hello'), outsider: 200 },
  'POST /v1/ag-ui/{name}': {
    roles: ['start'],
    body: { threadId: chatId, runId: 'one', messages: [{ id: 'hi', role: 'user', content: 'hi' }] },
    outsider: 200,
  },
});

const isChat = (path: string) => /^\/v1\/(chat|ag-ui)\//.test(path);

async function send(key: string, identity, id?: string) {
  const { method, path } = operations.get(key);
  const { body, query = '' } = listCases()[key];
  const values = isChat(path)
    ? { name: 'clerk', id: chatId }
    : { name: 'payment', id: runId, request: request.id, span };
  const filled = path.replace(/\{(\w+)\}/g, (_, name) => (name === 'id' && id) || values[name]);
  const response = await fetch(served.url + filled + query, {
    method,
    headers: { 'content-type': 'application/json', ...(identity && as(identity)) },
    body: JSON.stringify(body),
  });
  return { status: response.status, text: await response.text() };
}

beforeAll(async () => {
  served = await serve(bank);
  [acme, globex] = await Promise.all([createCaller(served, owner), createCaller(served, stranger)]);
  const { paths } = await (await fetch(`${served.url}/openapi.json`)).json();
  operations = new Map(
    Object.entries(paths).flatMap(([path, methods]) =>
      Object.entries(methods).map(([name, { operationId }]) => {
        const method = name.toUpperCase();
        return [isChat(path) ? `${method} ${path}` : operationId, { method, path }];
      }),
    ),
  );
  runId = await acme.start('payment');
  await acme.post('/v1/chat/{name}', { path: { name: 'clerk' }, body: say('the secret'), parseAs: 'text' });
  request = await acme.nextRequest(runId);
  for await (const event of (await served.client.get(runId)).events({ follow: false }))
    if (event.type === 'step.started') span = event.span;
  expect((await send('getSpan', owner)).status).toBe(200);
});
afterAll(() => served.close());

it('refuses every route to a caller with no identity, a wrong role or another tenant', async () => {
  expect(new Set(Object.keys(listCases()))).toEqual(new Set(operations.keys()));
  expect((await send('GET /v1/chat/{name}/{id}', owner)).text).toContain('the secret');
  for (const [key, { roles, outsider = 404 }] of Object.entries(listCases())) {
    expect.soft((await send(key, undefined)).status, key).toBe(401);
    const wrongRoles = ROLES.filter((role) => role !== 'admin' && !roles.includes(role));
    expect.soft((await send(key, { ...owner, roles: [...wrongRoles, 'finance'] })).status, key).toBe(403);
    for (const caller of roles.length > 0 ? [stranger, tenantless] : [stranger]) {
      const { status, text } = await send(key, caller);
      expect.soft([outsider].flat(), `${key} ${text}`).toContain(status);
      expect.soft(text, key).not.toMatch(new RegExp(`acme|the secret|${request.digest}`));
      if (status !== 404) expect.soft(text, key).not.toContain(runId);
      // The answer for an id that exists elsewhere must be the answer for an id that does not exist.
      else if (operations.get(key).path.startsWith('/v1/runs/'))
        expect.soft((await send(key, caller, 'absent')).text, key).toBe(text.replace(runId, 'absent'));
    }
  }
  expect(await acme.nextRequest(runId)).toMatchObject({ id: request.id });
});

it('gives two tenants that choose the same id or key a run each', async () => {
  const id = randomUUID();
  const mine = await acme.start('echo', { id, input: { text: 'mine' } });
  const theirs = await globex.start('echo', { id, input: { text: 'theirs' } });
  expect(await acme.result(id)).toMatchObject({ id: mine, output: 'mine' });
  expect(await globex.result(id)).toMatchObject({ id: theirs, output: 'theirs' });
  expect(await globex.result(mine)).toMatchObject({ error: { code: 'unknown_run' } });
  expect(await globex.post('/v1/runs', { body: { name: 'waiter', id: mine } })).toMatchObject({ status: 400 });
  const keyed = { body: { name: 'waiter' }, headers: { 'Idempotency-Key': id } };
  expect((await acme.post('/v1/runs', keyed)).body.id).not.toBe((await globex.post('/v1/runs', keyed)).body.id);
});

it("tells a caller without a tenant nothing about a tenant's run whose id it chooses", async () => {
  const { status, body } = await (await createCaller(served, tenantless)).post('/v1/runs', {
    body: { name: 'waiter', id: runId },
  });
  expect([status, body.error.message]).toEqual([409, 'The id is in use. Choose another.']);
});

it('takes the tenant from the identity alone', async () => {
  expect(await globex.post('/v1/runs', { body: { name: 'waiter', tenant: 'acme' } })).toMatchObject({ status: 400 });
  const operator = await createCaller(served, ADMIN);
  for (const route of ['/v1/runs', '/v1/requests', '/v1/usage']) {
    expect(await globex.get(route, { query: { tenant: 'acme' } })).toMatchObject({ status: 403 });
    expect(await operator.get(route, { query: { tenant: 'acme' } })).toMatchObject({ status: 200 });
  }
  await eventually(async () => expect(JSON.stringify((await acme.get('/v1/runs')).body)).toContain(runId));
  expect(await operator.get('/v1/runs/{id}', { path: { id: runId } })).toMatchObject({ body: { tenant: 'acme' } });
});

it('knows the tenant of a run that no worker has begun, and hides other task queues', async () => {
  const client = await connect({ address: served.address, taskQueue: randomUUID() });
  const handler = createHandler({ client, project: served.project });
  try {
    const { id } = await client.start('waiter', {}, { tenant: 'acme' });
    const ask = async (identity) =>
      (await handler(new Request(`http://localhost/v1/runs/${id}/result`, { headers: as(identity) }))).status;
    expect(await Promise.all([owner, stranger, tenantless, ADMIN].map(ask))).toEqual([202, 404, 404, 202]);
    expect((await send('getResult', ADMIN, id)).status).toBe(404);
    const elsewhere = await client.start('waiter');
    const repeated = await (await createCaller(served)).post('/v1/runs', {
      body: { name: 'waiter', id: elsewhere.id },
    });
    expect(repeated).toMatchObject({ status: 409, code: 'id_in_use' });
  } finally {
    await client.close();
  }
});

it('does not serve a child workflow as a run', async () => {
  const batch = await served.client.startForEach('notes', [{ topic: 'tides' }], { tenant: 'acme' });
  await batch.result();
  const { events } = await served.client.context.temporal.workflow.getHandle(batch.id).fetchHistory();
  const children = events.flatMap(
    (event) => event.childWorkflowExecutionStartedEventAttributes?.workflowExecution.workflowId ?? [],
  );
  expect(children).not.toEqual([]);
  expect((await send('getRun', owner, batch.id)).status).toBe(200);
  expect((await send('getRun', owner, encodeURIComponent(children[0]))).status).toBe(404);
});

it("keeps an upload from another tenant's runs", async () => {
  const { body: report } = await acme.post('/v1/files', { query: { name: 'a.txt' }, body: 'abc' });
  expect(await acme.result(await acme.start('measure', { input: { report } }))).toMatchObject({ output: 5 });
  const refused = await globex.result(await globex.start('measure', { input: { report } }));
  expect(refused).toMatchObject({ status: 'failed', error: { code: 'unknown_file' } });
});
