// Reports the files that a version of the project is made of, and those that it writes. jiti, `require`, the loader of
// CrewAI's files and the project's own code all read through `node:fs`, so its functions are wrapped. Only native ES
// modules bypass them, and `import-hook.ts` reports those.
import fs from 'node:fs';
import { createRequire, register, syncBuiltinESMExports } from 'node:module';
import { join, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MessageChannel } from 'node:worker_threads';
import { packageFolder } from '../own-package.js';
import { stampFile } from '../project/file-stamps.js';
import { ANY_SOURCE } from '../project/list-sources.js';
import type { ChildMessage } from './messages.js';

/** Dependencies, jiti's cache of compiled files, and the kernel's files. */
const UNTRACKED = /[\\/]node_modules[\\/]|[\\/]jiti(-esm)?[\\/][^\\/]+$|^\/(proc|sys|dev)\//;
const OWN_CODE = join(packageFolder, 'dist') + sep;
const MODULE_FILE = /\.([cm]?[jt]sx?|json)$/;
/** The functions that change a file, with the position of its path among their arguments. */
const WRITERS = {
  writeFile: 0,
  appendFile: 0,
  createWriteStream: 0,
  truncate: 0,
  unlink: 0,
  rm: 0,
  rename: 1,
  copyFile: 1,
};

export interface FileTracker {
  /** Until this call every read counts, as of a prompt or a price list. After it, only modules do. */
  endLoad(): void;
}

export function trackFiles(report: (message: ChildMessage) => void): FileTracker {
  const [read, written] = [new Set<string>(), new Set<string>()];
  const moduleCache = createRequire(import.meta.url).cache;
  let isLoading = true;
  const reportRead = (path: string, stamp: string): void => {
    if (isTracked(path) && !read.has(path)) report({ type: 'read', path, stamp });
    read.add(path);
  };
  const observeRead = (path: string): void => {
    if (isLoading) return reportRead(path, stampFile(path));
    if (!MODULE_FILE.test(path)) return;
    const stamp = stampFile(path);
    setImmediate(() => path in moduleCache && reportRead(path, stamp));
  };
  const observeWrite = (path: string): void => {
    if (written.has(path) || !(isLoading || read.has(path) || ANY_SOURCE.test(path))) return;
    written.add(path);
    report({ type: 'wrote', path });
  };

  observeCalls('readFile', ([file]) => withPath(file, observeRead));
  observeCalls(
    'open',
    ([file, flags]) => typeof flags === 'string' && /[wa+]/.test(flags) && withPath(file, observeWrite),
  );
  for (const [name, position] of Object.entries(WRITERS))
    observeCalls(name, (args) => withPath(args[position], observeWrite));
  syncBuiltinESMExports();

  const { port1, port2 } = new MessageChannel();
  port1.on('message', ([path, stamp]: [string, string]) => reportRead(path, stamp)).unref();
  register('./import-hook.js', { parentURL: import.meta.url, data: port2, transferList: [port2] });
  return { endLoad: () => void (isLoading = false) };
}

const isTracked = (path: string): boolean => !UNTRACKED.test(path) && !path.startsWith(OWN_CODE);

/** A file descriptor or a handle in place of a path is passed over. */
function withPath(file: unknown, observe: (path: string) => void): void {
  const text = file instanceof URL && file.protocol === 'file:' ? fileURLToPath(file) : file;
  if (typeof text === 'string' && isTracked(resolve(text))) observe(resolve(text));
}

/** Calls `observe` before each call of a function of `node:fs`, in its callback, synchronous and promise forms. */
function observeCalls(name: string, observe: (args: unknown[]) => unknown): void {
  const forms = [
    [fs, name],
    [fs, `${name}Sync`],
    [fs.promises, name],
  ] as const;
  for (const [owner, key] of forms) {
    const original: unknown = Reflect.get(owner, key);
    if (typeof original !== 'function') continue;
    const apply = (target: typeof original, self: unknown, args: unknown[]): unknown => {
      observe(args);
      return Reflect.apply(target, self, args);
    };
    Reflect.set(owner, key, new Proxy(original, { apply }));
  }
}
