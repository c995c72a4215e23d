import { spawn } from 'node:child_process';
import { copyFileSync, existsSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { vi } from 'vitest';
import { BRIEF } from '../support/node-flags.js';

const main = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));
const fakeTerminal = new URL('fake-terminal.mjs', import.meta.url).href;

export const [ENTER, DOWN, CTRL_C] = ['\r', '\x1b[B', '\x03'];
// oxlint-disable-next-line no-control-regex
export const COLOUR = /\x1b\[[39]\dm/;

/** Copies the shop project to a folder outside the checkout, and returns functions that run the built CLI there. */
export function createShop(extraEnv = {}, commonArgs: string[] = []) {
  const folder = mkdtempSync(join(tmpdir(), 'evercrew-cli-'));
  const log = join(folder, 'shipped.jsonl');
  copyFileSync(new URL('shop.config.ts', import.meta.url), join(folder, 'evercrew.config.ts'));
  writeFileSync(join(folder, '.env'), `\uFEFFSHOP_LOG=${log}\r\n`);
  const started: { stop(signal: NodeJS.Signals): Promise<unknown> }[] = [];

  function launch(args: string[], nodeFlags: string[] = [], envOverrides = {}) {
    const env = { ...process.env, npm_command: undefined, ...extraEnv, ...envOverrides };
    const child = spawn(process.execPath, [...BRIEF, ...nodeFlags, main, ...args, ...commonArgs], { cwd: folder, env });
    const captured = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text) => (captured.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text) => (captured.stderr += text));
    const ended = new Promise<typeof captured & { code: number | null }>((resolve) => {
      child.on('close', (code) => resolve({ ...captured, code }));
    });
    const command = {
      child,
      ended,
      captured,
      waitForOutput: (text: string) =>
        vi.waitFor(() => {
          if (!(captured.stdout + captured.stderr).includes(text))
            throw new Error(`No "${text}" in:\n${captured.stderr}`);
        }, 60_000),
      stop(signal: NodeJS.Signals) {
        child.kill(signal);
        return ended;
      },
    };
    started.push(command);
    return command;
  }

  /** Starts a command in a fake terminal. `answer` waits for a prompt, then presses keys. */
  function startInTerminal(args: string[], envOverrides = {}) {
    const settings = { TERM: 'xterm', NO_COLOR: undefined, FORCE_COLOR: undefined, ...envOverrides };
    const command = launch(args, ['--import', fakeTerminal], settings);
    const answer = async (question: string, keys: string) => {
      await command.waitForOutput(question);
      command.child.stdin.write(keys);
    };
    return { ...command, answer };
  }

  const start = (...args: string[]) => launch(args);
  const run = (...args: string[]) => start(...args).ended;
  return {
    folder,
    start,
    startInTerminal,
    run,
    async json(...args: string[]) {
      const ended = await run(...args, '--json');
      return { ...ended, value: JSON.parse(ended.stdout) };
    },
    /** The calls that the shop's `ship` tool has logged for a run. */
    shipped: (id: string) =>
      (existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n') : [])
        .map((line) => JSON.parse(line))
        .filter((entry) => entry.run === id),
    async remove() {
      await Promise.all(started.map((command) => command.stop('SIGKILL')));
      // The server's supervisor outlives a killed command, and makes its lock file again. Only `rm`, and not `rmSync`,
      // empties the folder anew when it retries.
      await rm(folder, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
