import { randomBytes } from 'node:crypto';
import { Webhook } from 'standardwebhooks';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { bank, createCaller, eventually } from './bank.js';
import { listen } from './listen.js';
import { type Served, serve } from './served.js';

const secret = `whsec_${randomBytes(32).toString('base64')}`;
const deliveries = [];
let served: Served;
let receiver, api;

const listDeliveries = (path: string, runId: string) =>
  deliveries.filter((delivery) => delivery.path === path && delivery.payload.data.runId === runId);
const awaitDeliveries = (path: string, runId: string, count = 1) =>
  eventually(() => {
    expect(listDeliveries(path, runId).length).toBeGreaterThanOrEqual(count);
    return listDeliveries(path, runId);
  });
const startEcho = (fields = {}) => api.start('echo', { input: { text: 'hi' }, ...fields });

beforeAll(async () => {
  receiver = await listen(async (request) => {
    const path = new URL(request.url).pathname;
    const payload = new Webhook(secret).verify(await request.text(), Object.fromEntries(request.headers));
    deliveries.push({ path, payload, id: request.headers.get('webhook-id'), signal: request.signal });
    if (path === '/dead') await new Promise(() => {});
    if (path === '/callers/moved') return Response.redirect(`${receiver.url}/elsewhere`, 307);
    return new Response(null, {
      status: path === '/flaky' && listDeliveries(path, payload.data.runId).length === 1 ? 500 : 204,
    });
  });
  const webhooks = ['dead', 'flaky', 'healthy'].map((path) => ({ url: `${receiver.url}/${path}`, secret }));
  served = await serve({ ...bank, webhooks: [...webhooks, { allow: `${receiver.url}/callers`, secret }] });
  api = await createCaller(served);
});
afterAll(async () => {
  receiver.close();
  await served.close();
});

it('delivers the chosen events while another endpoint hangs, and retries a failure under the same id', async () => {
  const id = await startEcho();
  const [hanging] = await awaitDeliveries('/dead', id);
  expect(await awaitDeliveries('/healthy', id)).toMatchObject([{ payload: { type: 'run.completed' } }]);
  expect(hanging.signal.aborted).toBe(false);
  const [failed, retried] = await awaitDeliveries('/flaky', id, 2);
  expect([retried.id, retried.payload]).toEqual([failed.id, failed.payload]);
  expect(listDeliveries('/healthy', id)).toHaveLength(1);
});

it("takes a caller's URL only from the allow-list", async () => {
  for (const path of ['/elsewhere', '/callers-2', '/callers/../elsewhere', '/callers/..%2felsewhere']) {
    const body = { name: 'waiter', webhook: receiver.url + path };
    expect(await api.post('/v1/runs', { body })).toMatchObject({ status: 400, code: 'webhook_not_allowed' });
  }
  const id = await startEcho({ webhook: `${receiver.url}/callers/mine` });
  expect(await awaitDeliveries('/callers/mine', id)).toMatchObject([{ payload: { type: 'run.completed' } }]);
});

it("sends a CrewAI kickoff's meta to its webhook", async () => {
  const body = { inputs: { topic: 'tides' }, meta: { order: 7 }, crewWebhookUrl: `${receiver.url}/callers/crew` };
  const { kickoff_id: id } = (await api.post('/crewai/{name}/kickoff', { path: { name: 'notes' }, body })).body;
  expect(await awaitDeliveries('/callers/crew', id)).toMatchObject([{ payload: { meta: { order: 7 } } }]);
});

it('refuses a URL for events that its entry does not deliver', async () => {
  const body = { inputs: { topic: 'tides' }, stepWebhookUrl: `${receiver.url}/callers/steps` };
  const answer = await api.post('/crewai/{name}/kickoff', { path: { name: 'notes' }, body });
  expect(answer).toMatchObject({ status: 400, code: 'webhook_not_allowed' });
});

it('follows no redirect', async () => {
  const id = await startEcho({ webhook: `${receiver.url}/callers/moved` });
  await awaitDeliveries('/callers/moved', id, 2);
  expect(listDeliveries('/elsewhere', id)).toEqual([]);
});
