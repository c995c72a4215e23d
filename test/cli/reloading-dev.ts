import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { createShop } from './shop-cli.js';

export const eventually = <Result>(check: () => Result | Promise<Result>) =>
  vi.waitFor(check, { timeout: 60_000, interval: 25 });

export function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** Starts `dev --json` on a project of these files, with a server of its own. Paths may lead one folder up. */
export async function startDev(files: Record<string, string>, { env = {}, args = [] as string[] } = {}) {
  const shop = createShop({ TEMPORAL_ADDRESS: undefined, EVERCREW_STORE: undefined, ...env }, ['--project', 'app']);
  onTestFinished(shop.remove);
  const resolve = (name: string) => join(shop.folder, 'app', name);
  const write = (name: string, text: string) => {
    mkdirSync(dirname(resolve(name)), { recursive: true });
    writeFileSync(resolve(name), text);
  };
  for (const [name, text] of Object.entries(files)) write(name, text);

  const command = shop.start('dev', '--json', '--port', '0', '--ui-port', '0', '--http-port', '0', ...args);
  const output = { stdout: '', stderr: '' };
  command.child.stdout.on('data', (text) => (output.stdout += text));
  command.child.stderr.on('data', (text) => (output.stderr += text));
  await command.waitForOutput('"token"');
  const { url, token } = JSON.parse(output.stdout);
  const ask = (path: string, body?: object, headers = {}) =>
    fetch(`${url}/v1${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
      body: JSON.stringify(body),
    });
  const getResult = async (id: string) => (await ask(`/runs/${id}/result?wait=60`)).json();

  return {
    ...command,
    cli: shop,
    output,
    resolve,
    write,
    ask,
    getResult,
    remove: (name: string) => rmSync(resolve(name)),
    readLines: (name: string) =>
      existsSync(resolve(name)) ? readFileSync(resolve(name), 'utf8').trim().split('\n') : [],
    /** Makes an edit, and returns what `dev` has printed from then until `expected`. */
    async edit(change: () => unknown, expected: string | RegExp = /Reloaded.*\n/) {
      const start = output.stderr.length;
      await change();
      return eventually(() => {
        const printed = output.stderr.slice(start);
        if (!printed.match(expected)) throw new Error(`No ${expected} in:\n${printed}`);
        return printed;
      });
    },
    /** Runs something through the HTTP API, and returns its output. */
    async run(name: string, input = {}) {
      const id = randomUUID();
      await ask('/runs', { name, id, input });
      const result = await getResult(id);
      return result.output ?? result;
    },
  };
}
