// Starts the Python side of the bridge, in `python/`. Each of its commands answers with one line of JSON.

import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { EvercrewError } from '../../errors.js';

const MAIN = fileURLToPath(new URL('../../../python/main.py', import.meta.url));
const START_LIMIT_MS = 5 * 60_000;
const MAX_STDERR_LENGTH = 1500;

/** CrewAI reads these as it is imported. `CREWAI_TESTING` stops it from asking about the traces of a first run. */
export const NO_REPORTING = {
  CREWAI_DISABLE_TELEMETRY: 'true',
  CREWAI_DISABLE_TRACKING: 'true',
  CREWAI_DISABLE_VERSION_CHECK: 'true',
  CREWAI_TRACING_ENABLED: 'false',
  CREWAI_TESTING: 'true',
  ANONYMIZED_TELEMETRY: 'false',
  LITELLM_LOCAL_MODEL_COST_MAP: 'true',
};

export interface BridgeSettings {
  interpreter: string;
  folder: string;
  entry?: string;
  guardedTools?: string[];
}

export interface BridgeProcess<Reply> {
  child: ChildProcessWithoutNullStreams;
  reply: Promise<Reply>;
  /** The end of what the process and its children have written to their file descriptors. */
  readStderr(): string;
}

export function startBridge<Reply extends object>(
  command: 'inspect' | 'check' | 'serve',
  { interpreter, folder, entry, guardedTools }: BridgeSettings,
): BridgeProcess<Reply> {
  const child = spawn(interpreter, [MAIN, command, JSON.stringify({ entry, guardedTools })], {
    cwd: folder,
    // A fixed hash seed gives a set of strings the same order in every replay.
    env: { ...process.env, ...NO_REPORTING, PYTHONHASHSEED: '0', PYTHONSAFEPATH: '' },
    // Ctrl-C must not reach Python, because a tool that is running gets time to finish.
    detached: command === 'serve',
    windowsHide: true,
  });
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-MAX_STDERR_LENGTH)));
  child.stdin.on('error', () => {});
  const reply = new Promise<Reply>((resolve, reject) => {
    const fail = (problem: string): void => {
      clearTimeout(timer);
      reject(new EvercrewError('python_unavailable', `Cannot run the project with ${interpreter}. ${problem}`.trim()));
    };
    const timer = setTimeout(() => child.kill('SIGKILL') && fail('It did not start within 5 minutes.'), START_LIMIT_MS);
    child.on('error', ({ code, message }: NodeJS.ErrnoException) =>
      fail(code === 'ENOENT' ? 'There is no such program. Put --python last, or give it a path.' : message),
    );
    child.on('close', (code, signal) => fail(`It ended with ${signal ?? `exit code ${code}`}.\n${stderr}`));
    createInterface(child.stdout).on('line', (line) => {
      // The interpreter's own start-up, such as a sitecustomize module, may print first.
      if (!line.startsWith('{"evercrew"')) return;
      clearTimeout(timer);
      const { evercrew: answer } = JSON.parse(line) as { evercrew: Reply | { error: string } };
      if ('error' in answer) fail(answer.error);
      else resolve(answer);
    });
  });
  return { child, reply, readStderr: () => stderr.trim() };
}
