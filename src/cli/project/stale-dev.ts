// Keeps a command from silently starting a run on code from before an edit. The work is done by a long-running command
// with its own copy of the project. If that is a `dev` that reloads, the command waits for the reload. Otherwise it warns.
import { existsSync } from 'node:fs';
import { stat, utimes, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeAtomically } from '../../io/files/atomic-write.js';
import { ensureServerFiles, readJsonFile } from '../../temporal/embedded/server-files.js';
import { listChangedFiles } from './file-stamps.js';
import { listSources } from './list-sources.js';

const SOURCE_FILE = /\/(\.env|(?!package|tsconfig)[^/]*\.([cm]?[jt]s|ya?ml|jsonc|py))$/;
const MAX_RELOAD_WAIT_MS = 15_000;
const RELOAD_POLL_MS = 50;

/** What a `dev` that reloads has last tried to load. */
export interface WatchRecord {
  stamps: [path: string, stamp: string][];
  /** Whether the attempt failed, so that an earlier version still serves. */
  failed: boolean;
}

/** The modification time of this empty file is the time at which the last worker that never reloads was started. */
const getLoadTimePath = (home: string): string => join(home, 'server', 'loaded');
const getWatchRecordPath = (home: string): string => join(home, 'server', 'watched.json');

export async function recordLoadTime(home: string): Promise<void> {
  await claimRecord(home, getLoadTimePath(home));
  await writeFile(getLoadTimePath(home), '');
  const startedAtSeconds = performance.timeOrigin / 1000;
  await utimes(getLoadTimePath(home), startedAtSeconds, startedAtSeconds);
}

/** Returns the function that writes the record. */
export async function openWatchRecord(home: string): Promise<(record: WatchRecord) => Promise<void>> {
  await claimRecord(home, getWatchRecordPath(home));
  return (record) => writeAtomically(getWatchRecordPath(home), JSON.stringify(record));
}

/** Waits for a reload that is due. Returns a warning if the run may still get code from before an edit. */
export async function awaitCurrentCode(home: string, folder: string): Promise<string | undefined> {
  return (await awaitReload(home, folder)) ?? (await findEditSinceLoad(home, folder));
}

async function awaitReload(home: string, folder: string): Promise<string | undefined> {
  const deadline = performance.now() + MAX_RELOAD_WAIT_MS;
  while (await isRecordLive(getWatchRecordPath(home))) {
    const { stamps = [], failed } = (await readJsonFile<WatchRecord>(getWatchRecordPath(home))) ?? {};
    const [changed] = listChangedFiles(stamps);
    if (changed === undefined)
      return failed ? '"evercrew dev" could not load the last edit, and uses the version before it.' : undefined;
    if (performance.now() > deadline)
      return `"evercrew dev" has not yet loaded the change to ${relative(folder, changed)}, and uses the version before it.`;
    await sleep(RELOAD_POLL_MS);
  }
  return undefined;
}

async function findEditSinceLoad(home: string, folder: string): Promise<string | undefined> {
  if (!(await isRecordLive(getLoadTimePath(home)))) return undefined;
  const loadedAt = await readModifiedTime(getLoadTimePath(home));
  for (const path of listSources({ folder, home }, SOURCE_FILE)) {
    if ((await readModifiedTime(path)) > loadedAt)
      return `${relative(folder, path)} has changed since the running worker started. Restart it to use the change, or run "evercrew dev" without --no-watch.`;
  }
  return undefined;
}

/** A record counts only while its writer lives, which holds a shared lock beside it until it exits. */
async function claimRecord(home: string, path: string): Promise<void> {
  await ensureServerFiles(home);
  const { waitForLock } = await import('../../io/files/file-lock.js');
  await waitForLock(`${path}.lock`, 1000, 'shared');
}

async function isRecordLive(path: string): Promise<boolean> {
  if (!existsSync(path) || !existsSync(`${path}.lock`)) return false;
  const { isLocked } = await import('../../io/files/file-lock.js');
  return isLocked(`${path}.lock`, 'exclusive');
}

const readModifiedTime = async (path: string): Promise<number> =>
  (await stat(path).catch(() => undefined))?.mtimeMs ?? 0;
