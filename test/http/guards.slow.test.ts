import { once } from 'node:events';
import { get } from 'node:http';
import { getRequestListener } from '@hono/node-server';
import { project } from 'evercrew';
import { createHandler, jwt } from 'evercrew/http';
import express from 'express';
import { Hono } from 'hono';
import { exportJWK, generateKeyPair, SignJWT } from 'jose';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { ADMIN, bank, createCaller, eventually } from './bank.js';
import { listen } from './listen.js';
import { as, type Served, serve } from './served.js';

let served: Served;

beforeAll(async () => {
  served = await serve(bank);
});
afterAll(() => served.close());

async function listenInTest(handler) {
  const server = await listen(handler);
  onTestFinished(server.close);
  return server.url;
}
const serveWith = (http, options = {}) =>
  listenInTest(
    createHandler({
      client: served.client,
      project: project({ ...bank, http: { ...served.project.http, ...http } }),
      ...options,
    }),
  );
const ask = (url: string, headers = {}, init = {}) => fetch(url, { headers: { ...as(ADMIN), ...headers }, ...init });
const JSON_TYPE = { 'content-type': 'application/json' };

it('refuses a host name that the project does not list', async () => {
  const url = await serveWith({ hosts: ['api.example.com'] });
  const askAs = async (host: string) =>
    (await once(get(`${url}/v1/definitions`, { headers: { ...as(ADMIN), host } }), 'response'))[0].resume().statusCode;
  expect([await askAs('api.example.com:443'), await askAs('other.example.com')]).toEqual([200, 403]);
});

it('lets only the listed origins call it, and read its errors', async () => {
  const origin = 'https://app.example.com';
  expect((await ask(`${served.url}/v1/definitions`, { origin })).status).toBe(403);
  expect((await ask(`${served.url}/v1/definitions`, { origin: served.url })).status).toBe(200);
  const url = `${await serveWith({ origins: [origin] })}/v1/runs`;
  const preflight = { method: 'OPTIONS', headers: { origin, 'access-control-request-method': 'POST' } };
  const responses = await Promise.all([
    fetch(url, preflight),
    ask(url, { origin }),
    fetch(url, { headers: { origin } }),
  ]);
  expect(responses.map(({ status, headers }) => [status, headers.get('access-control-allow-origin')])).toEqual([
    [204, origin],
    [200, origin],
    [401, origin],
  ]);
  expect((await ask(url, { origin: 'null' })).status).toBe(403);
});

it('refuses a body that is too large, too deep, broken or not JSON', async () => {
  const post = async (body, headers = JSON_TYPE) =>
    (await ask(`${served.url}/v1/runs`, headers, { method: 'POST', body, duplex: 'half' })).status;
  const large = JSON.stringify({ name: 'waiter', input: 'x'.repeat(2_200_000) });
  expect(await post(large)).toBe(413);
  expect(await post(new Blob([large]).stream())).toBe(413);
  expect(await post('['.repeat(100_000) + ']'.repeat(100_000))).toBe(413);
  expect(await post('{')).toBe(400);
  expect(await post('{"name":"waiter"}', { 'content-type': 'text/plain' })).toBe(415);
});

it("limits each caller's rate", async () => {
  const url = `${await serveWith({ limits: { requestsPerMinute: 1 } })}/v1/definitions`;
  expect((await ask(url)).status).toBe(200);
  const refused = await ask(url);
  expect([refused.status, refused.headers.get('retry-after')]).toEqual([429, '60']);
  expect((await ask(url, as({ ...ADMIN, name: 'another' }))).status).toBe(200);
});

it('limits open streams, and frees the place of one that is closed', async () => {
  const id = await (await createCaller(served)).start('waiter');
  const url = `${await serveWith({ limits: { streams: 2, streamsPerCaller: 1 } })}/v1/runs/${id}/events`;
  const open = (name: string) => ask(url, as({ ...ADMIN, name }));
  const responses = [await open('a'), await open('a'), await open('b'), await open('c')];
  expect(responses.map(({ status }) => status)).toEqual([200, 429, 200, 429]);
  await responses[0].body.cancel();
  await eventually(async () => expect((await open('a')).status).toBe(200));
  await responses[2].body.cancel();
});

it('is mounted under a prefix in Hono and in Express', async () => {
  const { handler } = served;
  const hono = await listenInTest(new Hono().all('/api/crew/*', ({ req }) => handler(req.raw)).fetch);
  const listener = getRequestListener(handler, { overrideGlobalObjects: false });
  const server = express().use('/api/crew', listener).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  for (const origin of [hono, `http://127.0.0.1:${server.address().port}`]) {
    const api = await createCaller({ url: `${origin}/api/crew` });
    expect(await api.result(await api.start('echo', { input: { text: 'hi' } }))).toMatchObject({ output: 'hi' });
    expect(await (await ask(`${origin}/api/crew/v1/absent`)).json()).toMatchObject({
      error: { code: 'unknown_route' },
    });
  }
  expect((await (await ask(`${hono}/api/crew/openapi.json`)).json()).servers).toEqual([{ url: '/api/crew' }]);
});

it('names basePath in the document when the framework has taken the prefix off', async () => {
  const url = await serveWith({}, { basePath: '/api/crew' });
  expect((await (await ask(`${url}/openapi.json`)).json()).servers).toEqual([{ url: '/api/crew' }]);
});

it("accepts only the issuer's unexpired tokens for this audience", async () => {
  const [issuerKeys, otherKeys] = await Promise.all([generateKeyPair('ES256'), generateKeyPair('ES256')]);
  const keys = [await exportJWK(issuerKeys.publicKey)];
  const jwks = await listenInTest(({ url }) => Response.json({ keys }, { status: url.endsWith('/down') ? 500 : 200 }));
  const options = { jwks, issuer: 'issuer', audience: 'api' };
  const url = await serveWith({ authenticate: jwt(options) });
  const askWith = async (changes, key = issuerKeys.privateKey, base = url) => {
    const claims = {
      sub: 'clerk',
      roles: ['read'],
      iss: 'issuer',
      aud: 'api',
      exp: Date.now() / 1000 + 600,
      ...changes,
    };
    const token = await new SignJWT(claims).setProtectedHeader({ alg: 'ES256' }).sign(key);
    return (await fetch(`${base}/v1/definitions`, { headers: { authorization: `Bearer ${token}` } })).status;
  };
  expect(await askWith({})).toBe(200);
  expect(await askWith({ roles: undefined })).toBe(403);
  for (const changes of [
    { iss: 'other' },
    { aud: 'other' },
    { exp: 1 },
    { exp: undefined },
    { sub: undefined },
    { tenant: 7 },
  ])
    expect(await askWith(changes)).toBe(401);
  expect(await askWith({}, otherKeys.privateKey)).toBe(401);
  const down = await serveWith({ authenticate: jwt({ ...options, jwks: `${jwks}/down` }) }, { onError() {} });
  expect(await askWith({}, undefined, down)).toBe(503);
});
