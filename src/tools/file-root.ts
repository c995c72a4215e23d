// Confines the file tools to their root folder, and turns file system errors into messages that a model can act on.
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NonRetryableError, type RunFacts } from '../define/call-context.js';
import type { ErrorCode } from '../errors.js';
import { resolveInside } from '../io/files/confine-path.js';
import { truncate } from '../text.js';

export interface RootOptions {
  /** The only folder that the tool can reach. A function can give each tenant or run its own. */
  root: string | URL | ((run: RunFacts) => string | URL);
  /** Whether the tool can reach names that begin with a dot, such as `.env` and `.git`. Default: false. */
  hidden?: boolean;
}

const SYSTEM_ERRORS: Record<string, [code: ErrorCode, problem: string]> = {
  ENOENT: ['file_not_found', 'does not exist'],
  ENOTDIR: ['not_a_folder', 'treats a file as a folder'],
  EEXIST: ['not_a_folder', 'treats a file as a folder'],
  EACCES: ['file_forbidden', 'is closed to the worker'],
  EPERM: ['file_forbidden', 'is closed to the worker'],
  ENAMETOOLONG: ['bad_arguments', 'is too long'],
};

export function createPathError(code: ErrorCode, path: string, problem: string): NonRetryableError {
  return new NonRetryableError(`The path ${JSON.stringify(truncate(path, 200))} ${problem}.`, { code });
}

export function resolveRoot({ root }: RootOptions, run: RunFacts): string {
  const folder = typeof root === 'function' ? root(run) : root;
  if (folder instanceof URL) return fileURLToPath(folder);
  // A blank string is refused because it would resolve to the current folder.
  if (typeof folder === 'string' && folder.trim() !== '') return resolve(folder);
  throw new NonRetryableError('The root function gave no folder for this run.', { code: 'bad_root' });
}

/** Runs `work` on the real path of `path`, which must lie inside the root. Errors name the path as the model gave it. */
export async function withPathInRoot<Result>(
  options: RootOptions,
  run: RunFacts,
  path: string,
  work: (location: string) => Promise<Result>,
): Promise<Result> {
  const root = resolveRoot(options, run);
  const { hidden = false } = options;
  try {
    const location = resolve(root, path) === root ? await realpath(root) : await resolveInside(root, path, { hidden });
    if (location === undefined)
      throw createPathError('path_refused', path, `is outside this tool's folder${hidden ? '' : ', or hidden'}`);
    return await work(location);
  } catch (error) {
    const explanation = SYSTEM_ERRORS[(error as NodeJS.ErrnoException).code ?? ''];
    if (!explanation) throw error;
    const [code, problem] = explanation;
    throw createPathError(code, path, problem);
  }
}
