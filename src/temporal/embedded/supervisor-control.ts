// Finds, starts and stops the supervisor process (`supervisor.ts`), by way of the files in `server-files.ts`.
import { spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { type ErrorCode, EvercrewError } from '../../errors.js';
import { isLocked, waitForLock } from '../../io/files/file-lock.js';
import { type DevServerOptions, SERVER_START_TIMEOUT_MS, type ServerLocation } from './dev-server.js';
import { getServerFiles, readJsonFile } from './server-files.js';
import { findOrInstallTemporalCli } from './temporal-cli.js';

/** Returns the home folder's server, if it is running. Unlike joining, this does not keep it running. */
export async function findRunningServer(home: string): Promise<ServerLocation | undefined> {
  const files = getServerFiles(home);
  const record = await readJsonFile<ServerLocation>(files.running);
  if (!record || !isSupervised(home) || existsSync(files.stop)) return undefined;
  return { address: record.address, uiUrl: record.uiUrl };
}

function isSupervised(home: string): boolean {
  return isLocked(getServerFiles(home).supervisorLock, 'shared');
}

/** Returns the running server, and starts one if needed. The caller must hold the control lock. */
export async function ensureSupervisedServer(
  options: DevServerOptions,
): Promise<ServerLocation & { started: boolean }> {
  const files = getServerFiles(options.home);
  let supervisor: { exitStatus?: string } | undefined;
  let deadline = performance.now() + 2 * SERVER_START_TIMEOUT_MS;

  while (performance.now() < deadline) {
    const running = await findRunningServer(options.home);
    if (running) return { ...running, started: supervisor !== undefined };

    if (!isSupervised(options.home)) {
      if (supervisor?.exitStatus) {
        const failure = await readJsonFile<{ code: ErrorCode; message: string }>(files.failure);
        const fallbackMessage = `The embedded server's supervisor ended with ${supervisor.exitStatus}. See ${files.log}.`;
        throw new EvercrewError(failure?.code ?? 'server_start_failed', failure?.message ?? fallbackMessage);
      }
      if (!supervisor) {
        await Promise.all([files.running, files.stop, files.failure].map((path) => rm(path, { force: true })));
        supervisor = await spawnSupervisor(options);
        deadline = performance.now() + 2 * SERVER_START_TIMEOUT_MS;
      }
    }
    await sleep(15);
  }
  throw new EvercrewError('server_start_failed', `The embedded Temporal server is not responding. See ${files.log}.`);
}

/** Stops the server and waits until the supervisor has exited. The caller must hold the control lock. */
export async function stopSupervisedServer(home: string): Promise<void> {
  const files = getServerFiles(home);
  await writeFile(files.stop, '');
  (await waitForLock(files.supervisorLock, 15_000, 'shared'))?.release();
}

async function spawnSupervisor(options: DevServerOptions): Promise<{ exitStatus?: string }> {
  const { port, uiPort, ui, onProgress } = options;
  const home = resolve(options.home);
  const binary = options.binary ?? (await findOrInstallTemporalCli({ onProgress }));
  onProgress?.('Starting the embedded Temporal server...');

  const script = fileURLToPath(new URL('supervisor.js', import.meta.url));
  const child = spawn(process.execPath, [script, JSON.stringify({ home, binary, port, uiPort, ui })], {
    cwd: home,
    // The user's loaders and debugger flags are meant for their own code, and not for the supervisor.
    env: { ...process.env, NODE_OPTIONS: '' },
    detached: true,
    stdio: 'ignore',
    windowsHide: true,
  });
  const supervisor: { exitStatus?: string } = {};
  child.on('error', (error) => (supervisor.exitStatus = error.message));
  child.once('exit', (code, signal) => (supervisor.exitStatus = signal ?? `exit code ${code}`));
  child.unref();
  return supervisor;
}
