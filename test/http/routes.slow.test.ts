import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { ADMIN, bank, createCaller, eventually, parseEvents } from './bank.js';
import { as, type Served, serve } from './served.js';

let served: Served;
let api;

beforeAll(async () => {
  served = await serve(bank);
  api = await createCaller(served);
});
afterAll(() => served.close());

const openEvents = (id: string, headers = {}) =>
  fetch(`${served.url}/v1/runs/${id}/events`, { headers: { ...as(ADMIN), ...headers } });
const sendGo = (id: string, body) => api.post('/v1/runs/{id}/messages/{name}', { path: { id, name: 'go' }, body });

it('lists the definitions with the schemas of their input', async () => {
  const { items } = (await api.get('/v1/definitions')).body;
  expect(items.map(({ name }) => name)).toEqual(['echo', 'waiter', 'measure', 'payment', 'notes', 'reviewed', 'clerk']);
  expect(items[0]).toMatchObject({ kind: 'flow', input: { required: ['text'] } });
});

it('starts one run for an id or an idempotency key, and refuses other input for it', async () => {
  const id = randomUUID();
  for (const { fields, headers } of [{ fields: { id } }, { headers: { 'Idempotency-Key': id } }]) {
    const start = (text) => api.post('/v1/runs', { body: { name: 'echo', input: { text }, ...fields }, headers });
    const [first, second] = await Promise.all([start('a'), start('a')]);
    expect(first.status).toBe(201);
    expect(second).toEqual(first);
    expect(await start('b')).toMatchObject({ status: 409, code: 'id_in_use' });
  }
  expect(await api.post('/v1/runs', { body: { name: 'echo' } })).toMatchObject({ status: 400, code: 'bad_input' });
  expect(await api.post('/v1/runs', { body: { name: 'absent' } })).toMatchObject({ status: 404 });
});

it('answers 202 until a message ends the run, and resumes its events from Last-Event-ID', async () => {
  const id = await api.start('waiter');
  const live = await openEvents(id);
  for (const wait of [0, 0.1])
    expect(await api.get('/v1/runs/{id}/result', { path: { id }, query: { wait } })).toMatchObject({ status: 202 });
  const result = api.result(id);
  expect(await sendGo(id, { data: { count: 2 } })).toMatchObject({ status: 200 });
  expect(await result).toMatchObject({ status: 'completed', output: { count: 2 } });
  expect(await sendGo(id, { data: { count: 3 } })).toMatchObject({ status: 409 });

  const events = parseEvents(await live.text());
  expect(events.map(({ frameId }) => frameId)).toEqual(events.map((_, index) => index + 1));
  expect(events.at(-1).type).toBe('run.completed');
  expect(parseEvents(await (await openEvents(id, { 'Last-Event-ID': '2' })).text())).toEqual(events.slice(2));
  expect((await openEvents(id, { 'Last-Event-ID': String(events.length) })).status).toBe(204);
  expect((await openEvents(id, { 'Last-Event-ID': 'x' })).status).toBe(400);
});

it('ends the stream of a run that is terminated', async () => {
  const id = await api.start('payment');
  await api.nextRequest(id);
  const response = await openEvents(id);
  await served.client.context.temporal.workflow.getHandle(id).terminate();
  expect(await response.text()).toContain('request.opened');
  expect(await api.result(id)).toMatchObject({ status: 'cancelled' });
});

it('pages through runs and requests, and cancels', async () => {
  const caller = await createCaller(served, { ...ADMIN, tenant: 'paging' });
  const ids = await Promise.all([1, 2, 3].map(() => caller.start('payment')));
  for (const route of ['/v1/runs', '/v1/requests'])
    await eventually(async () => {
      const first = (await caller.get(route, { query: { limit: 2 } })).body;
      const second = (await caller.get(route, { query: { limit: 2, cursor: first.next } })).body;
      const listed: string[] = [...first.items, ...second.items].map((item) => item.runId ?? item.id);
      expect(listed.toSorted()).toEqual(ids.map(String).toSorted());
      expect(second.next).toBeUndefined();
      expect(await caller.get(route, { query: { cursor: 'x' } })).toMatchObject({ status: 400 });
    });
  expect(await caller.post('/v1/runs/{id}/cancel', { path: { id: ids[0] } })).toMatchObject({ status: 202 });
  expect(await caller.result(ids[0])).toMatchObject({ status: 'cancelled' });
});

it("shows a crew's transcripts, files and usage, and forks it within its tenant", async () => {
  const caller = await createCaller(served, { ...ADMIN, tenant: 'forking' });
  const path = { id: await caller.start('notes', { input: { topic: 'tides' } }) };
  expect(await caller.result(path.id)).toMatchObject({ output: 'Noted.' });
  expect(JSON.stringify((await caller.get('/v1/runs/{id}/transcripts', { path })).body)).toContain('tides');
  expect((await caller.get('/v1/runs/{id}/files', { path })).body).toEqual({});
  expect((await caller.get('/v1/usage', { query: { since: '1d', by: 'model,day' } })).body.usage.modelCalls).toBe(1);
  const fork = await caller.post('/v1/runs/{id}/fork', { path, body: { from: 'note' } });
  expect(await caller.result(fork.body.id)).toMatchObject({ status: 'completed' });
  const flowRun = await caller.result(await caller.start('echo', { input: { text: 'a' } }));
  const refused = await caller.post('/v1/runs/{id}/fork', { path: { id: flowRun.id }, body: { from: 'absent' } });
  expect(refused).toMatchObject({ status: 400, code: 'bad_fork' });
});

it('takes a file from a form, and refuses a request without one', async () => {
  const body = new FormData();
  body.set('file', new File(['a,b'], 'march.csv'));
  const { body: report } = await api.post('/v1/files', { body });
  expect(report).toMatchObject({ name: 'march.csv', type: 'text/csv', size: 3 });
  expect(await api.post('/v1/files', { query: { name: 'forgotten.txt' } })).toMatchObject({ status: 400 });
  expect(await api.post('/v1/files', { body: new FormData() })).toMatchObject({ status: 400, code: 'bad_file' });
});

it("records the caller's name with a decision, and refuses a wrong digest or option", async () => {
  const id = await api.start('payment');
  const request = await api.nextRequest(id);
  expect(await api.decide(id, { ...request, digest: 'other' })).toMatchObject({ status: 409 });
  expect(await api.decide(id, request, 'perhaps')).toMatchObject({ status: 400 });
  expect(await api.decide(id, request, 'approve', { by: 'another' })).toMatchObject({ status: 400 });
  expect(await api.decide(id, request)).toMatchObject({ status: 200, body: { accepted: true } });
  expect(await api.result(id)).toMatchObject({ outcome: 'paid' });
  const { body } = await api.get('/v1/runs/{id}/receipts', { path: { id } });
  expect(body).toMatchObject([{ approval: { claimedBy: 'operator' } }]);
  expect(await api.decide(id, request)).toMatchObject({ status: 404 });
});

it("serves the four routes of CrewAI's hosted API", async () => {
  const path = { name: 'reviewed' };
  expect((await api.get('/crewai/{name}/inputs', { path })).body).toEqual({ inputs: ['topic'] });
  const id = (await api.post('/crewai/{name}/kickoff', { path, body: { inputs: { topic: 'tides' } } })).body.kickoff_id;
  const getStatus = async (name = path.name) =>
    (await api.get('/crewai/{name}/status/{id}', { path: { name, id } })).body;
  await eventually(async () => expect(await getStatus()).toMatchObject({ state: 'PAUSED' }));
  const resume = (fields) =>
    api.post('/crewai/{name}/resume', { path, body: { execution_id: id, task_id: 'note', ...fields } });
  expect(await resume({ is_approve: false, human_feedback: 'approve' })).toMatchObject({ status: 400 });
  expect(await resume({ is_approve: true })).toMatchObject({ status: 200 });
  await eventually(async () =>
    expect(await getStatus()).toMatchObject({ state: 'SUCCESS', result: { output: 'Noted.' } }),
  );
  expect(await getStatus('notes')).toMatchObject({ error: { code: 'unknown_run' } });
});
