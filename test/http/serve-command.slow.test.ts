import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import pg from 'pg';
import { Webhook } from 'standardwebhooks';
import { expect, inject, it, onTestFinished } from 'vitest';
import { createShop } from '../cli/shop-cli.js';
import { eventually, parseEvents } from './bank.js';

function createProject(env = {}, http = '{}') {
  const cli = createShop({ TEMPORAL_ADDRESS: undefined, EVERCREW_STORE: undefined, ...env });
  onTestFinished(() => cli.remove());
  writeFileSync(
    join(cli.folder, 'evercrew.config.ts'),
    `import { flow, project } from 'evercrew';
     import { apiKeys } from 'evercrew/http';
     export default project({ flows: [flow({ name: 'waiter' }).receive('go').end('done', { on: 'go' })], http: ${http} });`,
  );
  return cli;
}

async function startServer(cli, ...args: string[]) {
  const command = cli.start(...args);
  let output = '';
  command.child.stdout.on('data', (text) => (output += text));
  await command.waitForOutput('Ready.');
  const readField = (name: string) => new RegExp(`^${name} +(\\S+)`, 'm').exec(output)?.[1];
  const token = readField('Token');
  const ask = (path: string, body?, key = token) =>
    fetch(readField('API') + path, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
  return { ...command, token, ask };
}

it('demands its token, ends a stream on SIGTERM, and goes on under dev', async () => {
  const cli = createProject();
  const server = await startServer(cli, 'serve', '--port', '0');
  expect((await server.ask('/v1/runs', undefined, 'wrong')).status).toBe(401);
  expect((await server.ask('/v1/runs', { name: 'waiter', id: 'first' })).status).toBe(201);
  const stream = await server.ask('/v1/runs/first/events');
  const stopped = server.stop('SIGTERM');
  expect(await stream.text()).toContain('shutting_down');
  expect(await stopped).toMatchObject({ code: 0 });

  const dev = await startServer(cli, 'dev', '--port', '0', '--ui-port', '0', '--http-port', '0');
  expect(dev.token).toBe(readFileSync(join(cli.folder, '.evercrew/http-token'), 'utf8'));
  expect(dev.token).toBe(server.token);
  await dev.ask('/v1/runs/first/messages/go', { data: 'now' });
  expect(await (await dev.ask('/v1/runs/first/result?wait=60')).json()).toMatchObject({ outcome: 'done' });
  expect(await dev.stop('SIGTERM')).toMatchObject({ code: 0 });
});

it('refuses another address than loopback without an authenticator', async () => {
  const { code, stderr } = await createProject().run('serve', '--host', '0.0.0.0', '--port', '0');
  expect(code).not.toBe(0);
  expect(stderr).toContain('authenticate');
});

it('takes API keys in place of its token, if told to', async () => {
  const cli = createProject();
  const { key } = (await cli.json('keys', 'api', '--name', 'shop', '--role', 'start')).value;
  const server = await startServer(cli, 'serve', '--port', '0', '--api-keys');
  expect(server.token).toBeUndefined();
  expect((await server.ask('/v1/definitions')).status).toBe(401);
  expect((await server.ask('/v1/definitions', undefined, key)).status).toBe(200);
  expect(await server.stop('SIGTERM')).toMatchObject({ code: 0 });
});

it('prints a secret that Standard Webhooks accepts', async () => {
  const { value } = await createProject().json('keys', 'webhook');
  expect(new Webhook(value.key).sign('id', new Date(), '{}')).toMatch(/^v1,/);
});

it.skipIf(!inject('postgresUrl'))(
  'is only a client of an address, with API keys and events in PostgreSQL',
  async () => {
    const name = `http_${randomUUID().replaceAll('-', '')}`;
    const database = new pg.Client(inject('postgresUrl'));
    await database.connect();
    await database.query(`CREATE DATABASE ${name}`).finally(() => database.end());
    const env = {
      TEMPORAL_ADDRESS: inject('temporalAddress'),
      EVERCREW_STORE: new URL(name, inject('postgresUrl')).href,
    };
    const cli = createProject(env, '{ authenticate: apiKeys() }');
    const { id, key } = (
      await cli.json('keys', 'api', '--name', 'shop', '--role', 'start', '--role', 'read', '--tenant', 'acme')
    ).value;
    const listed = await cli.json('keys', 'api', '--list');
    expect(listed.value).toEqual([
      { id, name: 'shop', tenant: 'acme', roles: ['start', 'read'], createdAt: expect.any(String) },
    ]);

    const server = await startServer(cli, 'serve', '--port', '0', '--task-queue', name);
    expect(server.token).toBeUndefined();
    expect((await server.ask('/v1/runs', undefined, `evk_${id}_${'a'.repeat(43)}`)).status).toBe(401);
    await server.ask('/v1/runs', { name: 'waiter', id: name }, key);
    const stream = await server.ask(`/v1/runs/${name}/events`, undefined, key);
    const getState = async () => (await (await server.ask(`/v1/runs/${name}/result`, undefined, key)).json()).status;
    expect(await getState()).toBe('running');
    cli.start('worker', '--task-queue', name);
    await eventually(async () => expect(await getState()).toBe('waiting'));
    await server.ask(`/v1/runs/${name}/messages/go`, { data: 'now' }, key);
    expect(parseEvents(await stream.text()).at(-1).type).toBe('run.completed');

    await cli.run('keys', 'api', '--revoke', id);
    expect((await server.ask('/v1/runs', undefined, key)).status).toBe(401);
    expect(await server.stop('SIGTERM')).toMatchObject({ code: 0 });
  },
);
