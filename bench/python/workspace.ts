// One run's copy of a project, with its own home folder, model server and processes.
import { type ChildProcess, spawn } from 'node:child_process';
import { appendFileSync, cpSync, mkdirSync, renameSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { BENCHMARK_ENV } from '../parity/crewai-side.js';
import { type Model, startModel } from './model.js';
import { type Outcome, readFiles, readToolCalls } from './outcome.js';

/** The answer to every `input()`. */
export const TYPED_LINE = 'sample';

export interface Command {
  child: ChildProcess;
  ended: Promise<{ code: number | null; stdout: string; stderr: string }>;
}

export interface Workspace {
  project: string;
  model: Model;
  /** Starts a process in the copy, with its output in the file `log`. It does not outlive the run. */
  start(log: string, command: string[], env?: Record<string, string>): Command;
}

interface RunOptions {
  source: string;
  keepIn: string;
  limitSeconds: number;
  /** Further environment variables. */
  settings: object;
  /** Further text for the model's answers. */
  addition: string;
}

/** The process groups of the run in progress. Ctrl-C does not reach them. */
const groups = new Set<number>();
process.on('exit', killGroups);

function killGroups(): void {
  for (const pid of groups) {
    try {
      process.kill(-pid, 'SIGKILL');
    } catch {
      // The group has ended by itself.
    }
  }
  groups.clear();
}

/** Has nothing of the user's environment but the path, so that no real key is used. */
export function createEnvironment(home: string): NodeJS.ProcessEnv {
  return {
    ...BENCHMARK_ENV,
    PATH: process.env.PATH,
    TEMPORAL_CLI_PATH: process.env.TEMPORAL_CLI_PATH,
    HOME: home,
    // A network namespace does not hide Docker's socket, and a container would have a network.
    DOCKER_HOST: `unix://${join(home, 'no-docker.sock')}`,
    LITELLM_LOCAL_MODEL_COST_MAP: 'True',
    // The default model differs between the sides and between versions.
    MODEL: 'gpt-4o-mini',
    PYTHONUTF8: '1',
    NO_COLOR: '1',
  };
}

/**
 * Lets `run` work on a copy of `source`, and leaves the copy and the logs in `keepIn`. All runs of a project work at
 * the same path, because a project may write its own path into a file.
 */
export async function observeRun(
  { source, keepIn, limitSeconds, settings, addition }: RunOptions,
  run: (workspace: Workspace) => Promise<void>,
): Promise<Outcome> {
  const folder = join(dirname(keepIn), 'current');
  const [project, home, site] = [join(folder, 'project'), join(folder, 'home'), join(folder, 'site')];
  cpSync(source, project, { recursive: true, dereference: true });
  cpSync(fileURLToPath(new URL('sitecustomize.py', import.meta.url)), join(site, 'sitecustomize.py'));
  mkdirSync(home);
  const model = await startModel(join(folder, 'model.jsonl'), addition);
  const shared = {
    ...settings,
    ...createEnvironment(home),
    ...model.env,
    PYTHONPATH: `${site}:${join(project, 'src')}`,
  };

  let isOver = false;
  const start: Workspace['start'] = (log, [program = '', ...args], env) => {
    if (isOver) throw new Error('The run is over.');
    const child = spawn(program, args, { cwd: project, env: { ...shared, ...env }, detached: true });
    if (child.pid) groups.add(child.pid);
    const output = { stdout: '', stderr: '' };
    for (const stream of ['stdout', 'stderr'] as const) {
      child[stream].setEncoding('utf8').on('data', (text: string) => {
        output[stream] += text;
        if (!isOver) appendFileSync(join(folder, log), text);
      });
    }
    // A program need not read its input.
    child.stdin.on('error', () => {});
    const ended: Command['ended'] = new Promise((resolve) => {
      child.on('error', ({ message }) => resolve({ code: null, stdout: '', stderr: message }));
      child.on('close', (code) => resolve({ code, ...output }));
      // A process that it started may hold the pipes open.
      child.on('exit', (code) => setTimeout(() => resolve({ code, ...output }), 500));
    });
    return { child, ended };
  };

  const began = performance.now();
  const error = await new Promise<string | undefined>((resolve) => {
    setTimeout(resolve, limitSeconds * 1000, `It did not end in ${limitSeconds} s.`).unref();
    run({ project, model, start }).then(
      () => resolve(undefined),
      (failure: Error) => resolve(failure.message),
    );
  });
  const seconds = (performance.now() - began) / 1000;
  isOver = true;
  killGroups();
  await model.close();
  const observed = { toolCalls: readToolCalls(join(site, 'tool-calls.jsonl')), files: readFiles(project) };
  renameSync(folder, keepIn);
  return { error, seconds, answered: model.answered, ...observed };
}

/** Finds the last line that names an exception, or else the last line. */
export function findErrorLine(output: string): string {
  const lines = output.split('\n').filter((line) => line.trim());
  return lines.findLast((line) => /^[\w.]*(Error|Exception)\b/.test(line)) ?? lines.at(-1) ?? 'It printed nothing.';
}
