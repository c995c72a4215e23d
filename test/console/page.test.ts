import { createHash } from 'node:crypto';
import { gunzipSync } from 'node:zlib';
import { project } from 'evercrew';
import { createHandler } from 'evercrew/http';
import { expect, it } from 'vitest';

/** The page needs nothing of the client. */
const client = { context: { store: { keepOpen() {} } } };
const BROWSER = { accept: 'text/html,*/*' };

function get(path: string, { http = {}, basePath, headers = BROWSER } = {}) {
  const handler = createHandler({
    client,
    project: project({ http: { authenticate: () => undefined, ...http } }),
    basePath,
  });
  return handler(new Request(`http://localhost${path}`, { headers }));
}

it('is under 300 KB, and is not sent again while it is unchanged', async () => {
  const response = await get('/', { headers: { 'accept-encoding': 'gzip' } });
  const body = Buffer.from(await response.arrayBuffer());
  expect(body.length).toBeLessThan(300_000);
  expect(gunzipSync(body).toString()).toContain('<title>Evercrew</title>');
  expect((await get('/', { headers: { 'if-none-match': response.headers.get('etag') } })).status).toBe(304);
});

it('allows only its own script and styles, and no framing', async () => {
  const response = await get('/');
  const html = await response.text();
  const hashOf = (pattern) => createHash('sha256').update(pattern.exec(html)[1]).digest('base64');
  const policy = response.headers.get('content-security-policy').split('; ');
  expect(policy).toEqual(
    expect.arrayContaining([
      "default-src 'none'",
      "frame-ancestors 'none'",
      "connect-src 'self'",
      `script-src 'sha256-${hashOf(/<script type="module">(.*?)<\/script>/s)}'`,
      `style-src 'sha256-${hashOf(/<style>(.*?)<\/style>/s)}'`,
    ]),
  );
});

it.each([
  ['/api/evercrew', {}, 200],
  ['/api/evercrew/', {}, 200],
  ['/api/evercrew', { basePath: '/api/evercrew' }, 200],
  ['/api/evercrew/other', { basePath: '/api/evercrew' }, 404],
  ['/api/evercrew/v1/nothing', {}, 404],
  ['/api/evercrew/v1/me', {}, 401],
  ['/nothing', { headers: {} }, 404],
  ['/', { http: { console: false } }, 404],
  ['/', { http: { hosts: ['example.com'] } }, 403],
])('answers %s with %j by %i', async (path, options, status) => expect((await get(path, options)).status).toBe(status));

it('refuses an address to which no link could be added', () => {
  for (const consoleUrl of ['example.com', 'javascript:void(0)', 'https://example.com/#/'])
    expect(() => project({ http: { consoleUrl } })).toThrow('consoleUrl');
});
