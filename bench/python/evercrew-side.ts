// Runs a project through Evercrew's command line, as a user would.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import type { PendingRequest } from '../../dist/protocol/requests.js';
import { count } from './outcome.js';
import { type Command, findErrorLine, TYPED_LINE, type Workspace } from './workspace.js';

const CLI = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** A call in a parallel task may have just been answered. The worker gets this long to record it before a kill. */
const RECORDING_MS = 300;

/** A tool in doubt counts as done, since a retry would be a tool call that CrewAI did not make. */
const ANSWERS = { feedback: TYPED_LINE, outcome_unknown: 'done', error: 'fail' };

type Cli = (log: string, ...args: string[]) => Command;

function createCli(workspace: Workspace, flags: string[], env?: Record<string, string>): Cli {
  return (log, ...args) =>
    workspace.start(log, [process.execPath, CLI, ...args, '--project', workspace.project, ...flags], env);
}

/** One command starts the embedded server and a worker, so the time includes both. */
export function runOnEvercrew(workspace: Workspace, flags: string[]): Promise<void> {
  return followRun(createCli(workspace, flags), 'trial');
}

/** Kills the worker when a model call first arrives, and answers that call when the next worker makes it. */
export async function runWithKills(
  workspace: Workspace,
  flags: string[],
  { address, onKill }: { address: string; onKill: () => void },
): Promise<void> {
  const id = randomUUID();
  const cli = createCli(workspace, [...flags, '--task-queue', id], { TEMPORAL_ADDRESS: address });
  const { model } = workspace;
  const interrupted = new Set<string>();
  let worker = cli('workers.log', 'worker');
  let isKilling = false;
  let replacement = Promise.resolve();
  let answeredAt = 0;

  const workerFailure = new Promise<never>((_, reject) => {
    const watch = async ({ child, ended }: Command) => {
      const { stderr } = await ended;
      if (!child.killed) reject(new Error(`The worker ended: ${findErrorLine(stderr)}`));
    };
    const replaceWorker = async () => {
      await sleep(Math.max(0, answeredAt + RECORDING_MS - Date.now()));
      worker.child.kill('SIGKILL');
      onKill();
      await worker.ended;
      worker = cli('workers.log', 'worker');
      void watch(worker);
    };
    void watch(worker);
    model.shouldAnswer = async (digest) => {
      if (isKilling) return replacement.then(() => false);
      const call = `${digest}/${count(model.answered, digest)}`;
      if (interrupted.has(call)) {
        answeredAt = Date.now();
        return true;
      }
      interrupted.add(call);
      isKilling = true;
      replacement = replaceWorker().catch(reject);
      await replacement;
      isKilling = false;
      return false;
    };
  });
  await Promise.race([followRun(cli, id), workerFailure]);
}

async function followRun(cli: Cli, id: string): Promise<void> {
  const { child, ended } = cli('run.log', 'run', '--id', id, '--json');
  // Polling would take processor time from the run, so this waits until `run` prints how to decide a request.
  let answering = Promise.resolve();
  const answerFailure = new Promise<never>((_, reject) => {
    child.stderr?.on('data', (text: string) => {
      if (/ --request /.test(text)) answering = answering.then(() => answerPending(cli, id)).catch(reject);
    });
  });
  const result = await Promise.race([ended, answerFailure]);
  if (result.code !== 0) throw new Error(describeFailure(result));
}

async function answerPending(cli: Cli, id: string): Promise<void> {
  const { stdout } = await cli('requests.log', 'status', id, '--json').ended;
  const { pending = [] } = JSON.parse(stdout) as { pending?: PendingRequest[] };
  for (const { id: request, kind } of pending) {
    const decision = kind === 'approval' ? ['approve', id] : ['answer', id, ANSWERS[kind]];
    const result = await cli('requests.log', ...decision, '--request', request, '--json').ended;
    if (result.code !== 0) throw new Error(`A request of kind ${kind} was not decided: ${describeFailure(result)}`);
  }
}

function describeFailure({ stdout, stderr }: { stdout: string; stderr: string }): string {
  try {
    return (JSON.parse(stdout) as { error: { message: string } }).error.message;
  } catch {
    return findErrorLine(stderr);
  }
}
