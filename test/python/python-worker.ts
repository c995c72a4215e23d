// Runs the programs of `programs/` on a worker of the built CLI, with a fake model that does what a task's text says.
import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, cpSync, existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, inject } from 'vitest';
import { type Client, connect } from '../../dist/client.js';
import { type ModelServer, modelServer, type ServerReply, type ServerRequest } from '../support/model-server.js';
import { findProgram } from './install-python.js';

export const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** `CALL tool {args}` lines are called in turn. The answer is the `SAY` line for this draft, or else the tools' results. */
function followTask({ prompt, toolResults, messages }: ServerRequest): ServerReply {
  const text = prompt.replace(/<data[^>]*>[\s\S]*?<\/data>/g, '');
  const call = [...text.matchAll(/CALL (\w+) (.*)/g)][toolResults.length];
  if (call) return { toolCalls: [{ name: call[1]!, args: call[2] }] };
  const answers = [...text.matchAll(/SAY (.*)/g)].map(([, answer]) => answer!);
  const draft = messages.filter(({ role }) => role === 'user').length - 1;
  return (
    answers[draft] ?? answers.at(-1) ?? (toolResults.map((result) => result.text).join(' | ') || 'Nothing to say.')
  );
}

export function copyPrograms() {
  const folder = mkdtempSync(join(inject('scratchFolder'), 'python-'));
  cpSync(fileURLToPath(new URL('programs', import.meta.url)), folder, { recursive: true });
  return folder;
}

export function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

export function usePythonWorker(version: string, { workerCount = 1, env: extraEnv = {}, settings = '' } = {}) {
  const taskQueue = randomUUID();
  const interceptors = new Map<string, (request: ServerRequest) => unknown>();
  let workers: ChildProcess[] = [];
  let model: ModelServer;
  let client: Client;
  let folder: string;

  async function startWorker(flags = ['--python', findProgram(version)]) {
    const env = { ...process.env, ...model.env, TEMPORAL_ADDRESS: inject('temporalAddress'), ...extraEnv };
    const child = spawn(process.execPath, [CLI, 'worker', '--task-queue', taskQueue, ...flags], { cwd: folder, env });
    workers.push(child);
    let output = '';
    await new Promise((resolve, reject) => {
      for (const stream of [child.stdout, child.stderr])
        stream.on('data', (data) => (output += data).includes('Ready.') && resolve(undefined));
      child.on('exit', () => reject(new Error(output)));
    });
  }

  async function killWorkers() {
    await Promise.all(workers.filter((child) => child.kill('SIGKILL')).map((child) => once(child, 'exit')));
    workers = [];
  }

  beforeAll(async () => {
    folder = copyPrograms();
    appendFileSync(join(folder, 'evercrew.yaml'), settings);
    model = await modelServer(async (request) => {
      for (const [tag, intercept] of interceptors) if (request.system.includes(tag)) await intercept(request);
      return followTask(request);
    });
    for (let count = 0; count < workerCount; count++) await startWorker();
    client = await connect({ address: inject('temporalAddress'), taskQueue, folder });
  });
  afterAll(async () => {
    await killWorkers();
    await client?.close();
    await model?.close();
  });

  /** Starts `module.function` of the programs. `onModelCall` runs before each of its model calls is answered. */
  async function start(
    program: string,
    {
      args = [],
      input,
      onModelCall,
    }: { args?: string[]; input?: object; onModelCall?(request: ServerRequest): unknown } = {},
  ) {
    const tag = randomUUID();
    if (onModelCall) interceptors.set(tag, onModelCall);
    const run = await client.start('programs', { argv: [program, tag, ...args], ...input });
    const readLines = (name: string) =>
      existsSync(join(folder, name)) ? readFileSync(join(folder, name), 'utf8').trimEnd().split('\n') : [];
    return {
      run,
      tag,
      /** The result of a run that must complete. */
      async completed() {
        const result = await run.result();
        expect(result.error).toBeUndefined();
        return result;
      },
      /** What the program has passed to `note`, in any process. */
      notes: () => readLines(`${tag}.notes`),
      /** The processes that have run the program. */
      pids: () => readLines(`${tag}.pids`).map(Number),
      requests: () => model.requests.filter(({ system }) => system.includes(tag)),
      async events(type: string) {
        const payloads = [];
        for await (const event of run.events()) if (event.type === type) payloads.push(event.payload);
        return payloads;
      },
    };
  }

  return {
    start,
    startWorker,
    killWorkers,
    getClient: () => client,
    getFolder: () => folder,
    getModel: () => model,
  };
}
