import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { expect, inject, onTestFinished, test } from 'vitest';
import { ensureServerFiles } from '../../dist/temporal/embedded/server-files.js';
import { findRunningServer, hasLiveDev, joinOrStartServer } from '../../dist/temporal/embedded/shared-server.js';
import { anyPorts, createTempFolder, describeNamespace, isFree, longPoll, occupyPort } from './support.js';

/** Runs the function named `call` in a child with its own process group, as a shell would, and returns its result. */
async function callInChildProcess(module: string, call: string, options: object) {
  const script = `
    import { ${call} } from ${JSON.stringify(new URL(`../../dist/temporal/embedded/${module}.js`, import.meta.url).href)};
    const server = await ${call}(${JSON.stringify({ ...anyPorts, ...options })});
    process.on('SIGINT', () => process.send('interrupted'));
    process.on('message', () => server.release().then(() => process.exit()));
    process.send(server);
  `;
  const child = spawn(process.execPath, ['--input-type=module', '--eval', script], {
    detached: true,
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  const exited = once(child, 'exit');
  const [server] = await Promise.race([once(child, 'message'), exited]);
  return {
    ...server,
    release: () => (child.send('release'), exited),
    kill: () => (child.kill('SIGKILL'), exited),
    pressControlC: () => (process.kill(-child.pid!, 'SIGINT'), once(child, 'message')),
  };
}
const startCommand = (home: string, role = 'command') =>
  callInChildProcess('shared-server', 'joinOrStartServer', { home, role });

test('commands that start together share one server, and the last to leave stops it', async () => {
  const home = createTempFolder();
  const users = await Promise.all([startCommand(home), startCommand(home), startCommand(home)]);
  const [starter, second, last] = users.sort((a, b) => b.started - a.started);
  expect(users.map((user) => user.started)).toEqual([true, false, false]);
  expect(new Set(users.map((user) => user.address)).size).toBe(1);

  await starter.pressControlC();
  await starter.release();
  await second.kill();
  expect(await findRunningServer(home)).toEqual({ address: last.address, uiUrl: last.uiUrl });
  expect((await describeNamespace(last.address)).namespaceInfo?.name).toBe('default');

  await last.release();
  expect(await findRunningServer(home)).toBeUndefined();
  expect(await isFree(last.address)).toBe(true);
});

test('the server of a killed dev is reused, and stops by itself once nobody uses it', async () => {
  const home = createTempFolder();
  const [dev, command] = [await startCommand(home, 'dev'), await startCommand(home)];
  expect([command.hasDev, await hasLiveDev(home)]).toEqual([true, true]);
  await Promise.all([dev.kill(), command.kill()]);

  const nextUser = await joinOrStartServer({ home, ...anyPorts });
  onTestFinished(nextUser.release);
  expect(nextUser).toMatchObject({ address: dev.address, started: false, hasDev: false });

  const last = await startCommand(home);
  await nextUser.release();
  await last.kill();
  await expect.poll(() => isFree(dev.address), longPoll).toBe(true);
  expect(await findRunningServer(home)).toBeUndefined();
});

test('a stale record is ignored, and a server that dies under a user comes back on its ports', async () => {
  const home = createTempFolder();
  const files = await ensureServerFiles(home);
  const otherProgram = await occupyPort();
  onTestFinished(otherProgram.close);
  writeFileSync(files.running, JSON.stringify({ address: `127.0.0.1:${otherProgram.port}` }));
  writeFileSync(files.ports, JSON.stringify({ port: otherProgram.port }));
  expect(await findRunningServer(home)).toBeUndefined();

  // The wrapper records its process id, which the server takes over through `exec`.
  const binary = `${home}/temporal`;
  writeFileSync(binary, `#!/bin/sh\necho $$ > "$0.pid"\nexec "${inject('temporalBinary')}" "$@"\n`, { mode: 0o755 });
  const serverId = () => Number(readFileSync(`${binary}.pid`, 'utf8'));
  const messages: string[] = [];
  const server = await joinOrStartServer({ home, binary, ...anyPorts, onProgress: (text) => messages.push(text) });
  onTestFinished(server.release);
  expect(server.address).not.toBe(`127.0.0.1:${otherProgram.port}`);

  process.kill(serverId(), 'SIGKILL');
  await expect.poll(() => messages.join(), longPoll).toContain('Restarting');
  await expect.poll(() => findRunningServer(home), longPoll).toEqual({ address: server.address, uiUrl: server.uiUrl });
  expect((await describeNamespace(server.address)).namespaceInfo?.name).toBe('default');
});

test('a command learns why the server could not start', async () => {
  const busy = await occupyPort();
  onTestFinished(busy.close);
  await expect(joinOrStartServer({ home: createTempFolder(), port: busy.port })).rejects.toMatchObject({
    code: 'port_busy',
  });
});

test("a server outlives its owner's Ctrl-C, but not its owner", async () => {
  const owner = await callInChildProcess('dev-server', 'startDevServer', { home: createTempFolder(), ui: false });
  await owner.pressControlC();
  expect((await describeNamespace(owner.address)).namespaceInfo?.name).toBe('default');
  await owner.kill();
  await expect.poll(() => isFree(owner.address), longPoll).toBe(true);
});
