import { flow, project } from 'evercrew';
import { connect } from 'evercrew/client';
import { createWorker } from 'evercrew/worker';
import { afterEach, expect, inject, it, onTestFinished, vi } from 'vitest';
import { occupyPort } from '../server/support.js';
import { eventually, newPlace } from '../support/harness.js';
import { createCertificate } from './certificates.js';
import { startGateway } from './gateway.js';

const hello = flow({ name: 'hello' }).start('greet', { run: () => 'hello' });
const greeter = project({ flows: [hello] });

const authority = createCertificate('Test authority');
const server = createCertificate('temporal.test', authority);
const trustedClient = createCertificate('member', authority);
const untrustedClient = createCertificate('member', createCertificate('Another authority'));
const apiKey = 'a-key-that-is-never-shown';

const serverTrust = { TLS_SERVER_CA_CERT_DATA: authority.cert, TLS_SERVER_NAME: server.name };
const withClientCertificate = ({ cert }: { cert: string }, { key }: { key: string }) => ({
  ...serverTrust,
  TLS_CLIENT_CERT_DATA: cert,
  TLS_CLIENT_KEY_DATA: key,
});

function setVariables(variables: Record<string, string>) {
  vi.unstubAllEnvs();
  for (const [name, value] of Object.entries(variables)) vi.stubEnv(`TEMPORAL_${name}`, value);
}
afterEach(() => void vi.unstubAllEnvs());

it.each([
  ['an API key', { apiKey }, { ...serverTrust, API_KEY: apiKey }],
  ['a client certificate', { clientAuthority: authority }, withClientCertificate(trustedClient, trustedClient)],
])('runs a flow over TLS with %s', async (_how, gatewayOptions, variables) => {
  const place = await newPlace((await startGateway({ server, ...gatewayOptions })).address);
  setVariables(variables);
  const worker = await createWorker({ project: greeter, ...place });
  void worker.run();
  const client = await connect(place);
  onTestFinished(() => client.close().then(() => worker.shutdown()));
  expect(await client.kickoff(hello)).toMatchObject({ output: 'hello' });
});

it('is alive but not ready while the server is down', async () => {
  const { address, state } = await startGateway({ server });
  const { port, close } = await occupyPort();
  await close();
  const tls = { serverRootCACertificate: Buffer.from(authority.cert), serverNameOverride: server.name };
  const worker = await createWorker({ project: greeter, ...(await newPlace(address)), tls, health: port });
  onTestFinished(() => worker.shutdown());
  const probe = (path: string) => fetch(`http://127.0.0.1:${port}/${path}`);
  expect(await (await probe('readyz')).json()).toMatchObject({ ok: false, polling: false });

  void worker.run();
  await eventually(async () => (await probe('readyz')).ok);
  state.down = true;
  const refusal = await probe('readyz');
  state.down = false;
  expect([refusal.status, await refusal.json()]).toMatchObject([503, { ok: false, polling: true, server: false }]);
  expect((await probe('livez')).status).toBe(200);
  await eventually(async () => (await probe('readyz')).ok);
});

it('tells a client and a worker alike what is wrong with their settings', async () => {
  const { address: open } = await startGateway({ server });
  const { address: mutual } = await startGateway({ server, clientAuthority: authority });
  const { address: keyed } = await startGateway({ server, apiKey });
  const cases: [address: string, variables: Record<string, string>, code: string, words: string][] = [
    [open, {}, 'server_tls_failed', 'it speaks TLS'],
    [inject('temporalAddress'), serverTrust, 'server_tls_failed', 'does not speak TLS'],
    [open, { TLS_SERVER_NAME: server.name }, 'server_tls_failed', 'unknown authority'],
    [open, { ...serverTrust, TLS_SERVER_NAME: 'other.test' }, 'server_tls_failed', 'for another name'],
    [mutual, serverTrust, 'server_tls_failed', 'wants a client certificate'],
    [
      mutual,
      withClientCertificate(untrustedClient, untrustedClient),
      'server_tls_failed',
      'does not accept the client certificate',
    ],
    [mutual, withClientCertificate(trustedClient, untrustedClient), 'server_tls_failed', 'do not belong together'],
    [keyed, serverTrust, 'server_denied', 'Set TEMPORAL_API_KEY'],
    [keyed, { ...serverTrust, API_KEY: `${apiKey}-2` }, 'server_denied', 'Check TEMPORAL_API_KEY'],
    [keyed, { ...serverTrust, API_KEY: `${apiKey}\nmore` }, 'connection_settings_invalid', 'Copy the key again'],
    [open, { ...serverTrust, NAMESPACE: 'nowhere' }, 'unknown_namespace', 'no namespace "nowhere"'],
  ];
  const place = await newPlace();
  const captureError = (attempt: Promise<unknown>) =>
    attempt.then(undefined, ({ code, message }) => ({ code, message }));
  const clientErrors: Promise<unknown>[] = [];
  const workerErrors: unknown[] = [];
  for (const [address, variables] of cases) {
    setVariables(variables);
    // `connect` reads its settings synchronously and then retries for five seconds, so the clients run concurrently.
    clientErrors.push(captureError(connect({ address }).then((client) => client.list().finally(() => client.close()))));
    workerErrors.push(await captureError(createWorker({ project: greeter, ...place, address })));
  }

  const expected = cases.map(([, , code, words]) => ({ code, message: expect.stringContaining(words) }));
  expect(workerErrors).toEqual(expected);
  expect(await Promise.all(clientErrors)).toEqual(expected);
  expect(JSON.stringify([workerErrors, await Promise.all(clientErrors)])).not.toContain(apiKey);
});
