// Runs projects on the suite's real Temporal server, with a real store, in this process or in processes of their own.

import { type ChildProcess, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import Sqlite from 'libsql';
import { inject, onTestFinished, vi } from 'vitest';
import { BRIEF } from './node-flags.js';

/** Whether this is the run of `npm run test:task`, in which a timeline has other rows. */
export const IS_TASK_GRANULARITY = process.env.TEST_GRANULARITY === 'task';

/** Waits until `check` returns something truthy and does not throw, and returns that. */
export function eventually<Value>(check: () => Value | Promise<Value>, timeout = 60_000) {
  return vi.waitFor(
    async () => {
      const value = await check();
      if (!value) throw new Error(`Still not true: ${check.toString()}`);
      return value as NonNullable<Exclude<Value, false>>;
    },
    { timeout, interval: 40 },
  );
}

/** A promise that the test resolves, to hold work at a point of its choice. */
export function latch<Value = void>() {
  let open!: (value: Value) => void;
  const opened = new Promise<Value>((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** A task queue, a folder and a store that belong to the current test. */
export async function newPlace(address = inject('temporalAddress')) {
  const folder = await mkdtemp(join(tmpdir(), 'evercrew-test-'));
  onTestFinished(() => rm(folder, { recursive: true, force: true }));
  return { address, folder, taskQueue: `test-${randomUUID()}`, store: join(folder, 'store.db') };
}

export type Place = Awaited<ReturnType<typeof newPlace>>;

/**
 * A worker in a process of its own, for the default export of a config file. It drains on SIGTERM, and is killed when
 * the test ends.
 */
export async function workerProcess(config: URL, place: Place, env: Record<string, string> = {}) {
  const main = fileURLToPath(new URL('worker-main.mjs', import.meta.url));
  const child: ChildProcess = spawn(process.execPath, [...BRIEF, main, fileURLToPath(config), JSON.stringify(place)], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
  });
  const exited = once(child, 'exit');
  const kill = async (signal: NodeJS.Signals = 'SIGKILL') => {
    child.kill(signal);
    await exited;
  };
  onTestFinished(() => kill());
  await Promise.race([
    once(child, 'message'),
    exited.then(() => Promise.reject(new Error('The worker did not start.'))),
  ]);
  return { kill, exited, freeze: () => freezeOutsideWrite(child, place.store), thaw: () => child.kill('SIGCONT') };
}

/**
 * A worker that is frozen with SQLite's write lock holds up all others until it is thawed. So this process holds the
 * lock while the signal takes effect.
 */
async function freezeOutsideWrite(worker: ChildProcess, storePath: string) {
  const database = new Sqlite(storePath);
  try {
    database.exec('PRAGMA busy_timeout = 30000; BEGIN IMMEDIATE');
    worker.kill('SIGSTOP');
    // Node does not report that a child has stopped.
    await sleep(250);
    database.exec('COMMIT');
  } finally {
    database.close();
  }
}
