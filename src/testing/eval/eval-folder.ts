// The folder in which an unfinished eval keeps its state. Its name is a digest of everything that decides the runs'
// results, so an eval can only ever go on with runs that it would have made itself.

import { mkdir, readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { EvercrewError } from '../../errors.js';
import { type FileLock, tryLock } from '../../io/files/file-lock.js';
import { ensureHomeFolder } from '../../temporal/home-folder.js';
import { digestJson } from './eval-case.js';

/** Each field but `name` and `hasRealEffects` is a digest. */
export interface EvalIdentity {
  name: string;
  hasRealEffects: boolean;
  cases: string;
  options: string;
  code: string;
}

export interface EvalFolder {
  path: string;
  isResumed: boolean;
  /** Set if an unfinished eval of the same name is passed over: what has changed since. */
  changes?: string;
  /** Gives up the folder, and deletes it unless the eval can be continued. */
  release(options: { keep: boolean }): Promise<void>;
}

const MAX_OTHER_FOLDERS = 2;
const IDENTITY_FILE = 'eval.json';
const LOCK_FILE = 'eval.lock';

export async function claimEvalFolder(home: string, identity: EvalIdentity, restarts: boolean): Promise<EvalFolder> {
  await ensureHomeFolder(home);
  const parent = join(home, 'evals');
  const path = join(parent, digestJson(identity));
  await mkdir(parent, { recursive: true, mode: 0o700 });
  await writeFile(join(parent, '.gitignore'), '*\n');
  const unfinished = await listUnfinished(parent);
  const isResumed = !restarts && unfinished.some((each) => each.path === path);
  const others = unfinished.filter((each) => each.path !== path);
  const namesakes = others.filter((each) => each.identity?.name === identity.name);
  if (!isResumed && !restarts) refuseToRepeatEffects(identity, namesakes);

  await mkdir(path, { recursive: true });
  const lock = tryLock(join(path, LOCK_FILE));
  if (!lock) throw new EvercrewError('eval_running', `This eval of "${identity.name}" is running in another process.`);
  if (!isResumed) await clearFolder(path);
  await writeFile(join(path, IDENTITY_FILE), JSON.stringify(identity));
  // Only its folder knows which effects an eval has had, so nothing but a restart with real effects discards that.
  const discarded = others.filter((each, index) => {
    const isRestarted = restarts && namesakes.includes(each);
    if (each.identity?.hasRealEffects) return isRestarted && identity.hasRealEffects;
    return isRestarted || index >= MAX_OTHER_FOLDERS;
  });
  for (const each of discarded) await removeUnlessInUse(each.path);

  const latest = isResumed || restarts ? undefined : namesakes[0]?.identity;
  return {
    path,
    isResumed,
    changes: latest && listChanges(latest, identity),
    release: async ({ keep }) => (keep ? lock.release() : removeFolder(path, lock)),
  };
}

function refuseToRepeatEffects(identity: EvalIdentity, namesakes: { identity?: EvalIdentity }[]): void {
  const earlier = namesakes.find((each) => each.identity?.hasRealEffects)?.identity;
  if (!earlier || !identity.hasRealEffects) return;
  throw new EvercrewError(
    'eval_changed',
    `An eval of "${identity.name}" with real effects is unfinished, and its ${listChanges(earlier, identity)} differed. ` +
      'Change that back to go on with it, or give --restart to make its effects again.',
  );
}

function listChanges(earlier: EvalIdentity, current: EvalIdentity): string {
  const changed = (['cases', 'options', 'code'] as const).filter((part) => earlier[part] !== current[part]);
  return new Intl.ListFormat('en').format(changed.length > 0 ? changed : ['options']);
}

/** The latest comes first. A folder that lacks its identity was cut off while it was being made or deleted. */
async function listUnfinished(parent: string): Promise<{ path: string; identity?: EvalIdentity }[]> {
  const names = (await readdir(parent)).filter((name) => /^[\da-f]{12}$/.test(name));
  const folders = await Promise.all(
    names.map(async (name) => {
      const path = join(parent, name);
      try {
        const file = join(path, IDENTITY_FILE);
        const identity = JSON.parse(await readFile(file, 'utf8')) as EvalIdentity;
        return [{ path, identity, usedAt: (await stat(file)).mtimeMs }];
      } catch {
        await removeUnlessInUse(path);
        return [];
      }
    }),
  );
  return folders.flat().sort((first, second) => second.usedAt - first.usedAt);
}

/** The identity goes first, so that nothing is resumed from a folder that is half deleted. */
async function clearFolder(path: string): Promise<void> {
  await rm(join(path, IDENTITY_FILE), { force: true });
  for (const name of await readdir(path))
    if (name !== LOCK_FILE) await rm(join(path, name), { recursive: true, force: true });
}

async function removeFolder(path: string, lock: FileLock): Promise<void> {
  await clearFolder(path).finally(() => lock.release());
  await rm(path, { recursive: true, force: true });
}

async function removeUnlessInUse(path: string): Promise<void> {
  try {
    const lock = tryLock(join(path, LOCK_FILE));
    if (lock) await removeFolder(path, lock);
  } catch {
    // Another eval has removed it meanwhile.
  }
}
