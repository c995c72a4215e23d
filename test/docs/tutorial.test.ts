// Follows the tutorial in an empty folder, with the packed package. README.md says how its blocks are read.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test, vi } from 'vitest';
import { env, runCommand } from '../install/clean-shell.js';
import { readPage } from './pages.js';

const WAIT = { timeout: 90_000, interval: 500 };
const scratch = mkdtempSync(join(tmpdir(), 'evercrew-tutorial-'));
const folder = join(scratch, 'project');
let dev: { child: ChildProcess; closed: Promise<unknown>; output: string } | undefined;

afterAll(async () => {
  // A terminal's Ctrl-C reaches the whole process group, too.
  if (dev?.child.exitCode === null && dev.child.signalCode === null) process.kill(-dev.child.pid!, 'SIGINT');
  await dev?.closed;
  await rm(scratch, { recursive: true, force: true, maxRetries: 5 });
});

function start(script: string) {
  const child = spawn('sh', ['-ec', `exec 2>&1\n${script}`], { cwd: folder, env, detached: true, stdio: 'pipe' });
  const started = { child, closed: once(child, 'close'), output: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (started.output += text));
  return started;
}

/** Ports may differ, and `...` stands for any text. */
function expectLines(output: string, expected = ''): void {
  const toPattern = (line: string) =>
    line.split('...').map((part) => part.replace(/[^\w\s]/g, '\\$&').replace(/:\d{4}/, ':\\d+'));
  const lines = expected.split('\n').map((line) => toPattern(line).join('.*'));
  expect(output).toMatch(new RegExp(lines.join('[^]*')));
}

async function run(script: string, expected?: string): Promise<void> {
  if (script.trim() === 'npx evercrew dev') {
    await dev?.closed;
    const started = (dev = start(script));
    await vi.waitFor(() => expect(started.output).toContain('Ready.'), WAIT);
    return expectLines(started.output, expected);
  }
  let output = '';
  for (const line of script.trim().split('\n')) {
    const runLine = async () => {
      const command = start(line.replace('path/to', scratch));
      const [code] = await command.closed;
      expect(code, `${line}\n${command.output}`).toBe(0);
      return command.output;
    };
    // A person is slower than a worker, and sees the status that a run has come to.
    if (line.includes('evercrew status'))
      await vi.waitFor(async () => expectLines((output = await runLine()), expected), WAIT);
    else output += await runLine();
  }
  expectLines(output, expected);
}

function edit(language: string, code: string): void {
  const [heading = '', ...lines] = code.trimEnd().split('\n');
  const path = join(folder, heading.replace(/^ ?\/\/ /, ''));
  if (language === 'ts') return writeFileSync(path, code);
  const without = (sign: string) => lines.flatMap((line) => (line.startsWith(sign) ? [] : line.slice(1))).join('\n');
  const text = readFileSync(path, 'utf8');
  expect(text).toContain(without('+'));
  writeFileSync(
    path,
    text.replace(without('+'), () => without('-')),
  );
}

test('the tutorial works word for word', { timeout: 600_000 }, async () => {
  mkdirSync(folder);
  await runCommand('.', 'npm', 'pack', '--ignore-scripts', '--pack-destination', scratch);
  const { blocks } = readPage('docs/tutorial.md');
  for (const [index, { language, code }] of blocks.entries()) {
    const next = blocks[index + 1];
    if (language === 'sh') await run(code, next?.language === 'text' ? next.code : undefined);
    if (language === 'ts' || language === 'diff') edit(language, code);
  }
  expect(dev?.output).not.toContain('The model is called');
  expect(readFileSync(join(folder, 'outbox.txt'), 'utf8').match(/^To /gm)).toHaveLength(2);
});
