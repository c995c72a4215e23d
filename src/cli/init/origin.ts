// Evercrew is not published, so its name in a registry would be somebody else's package.
import { existsSync } from 'node:fs';
import { basename, dirname, relative, resolve, sep } from 'node:path';
import { readManifest, specIn } from './manifest.js';

export interface Origin {
  kind: 'tarball' | 'folder' | 'url';
  /** An absolute path, or a git or tarball URL. */
  place: string;
}

/** Where the copy of Evercrew in `packageFolder` came from. Failing anything better, that folder is its origin. */
export async function originOf(packageFolder: string): Promise<Origin> {
  const host = dirname(dirname(packageFolder));
  const installed = basename(dirname(packageFolder)) === 'node_modules';
  const spec = (installed && specIn((await readManifest(host))?.content ?? {}, 'evercrew')) || '';
  const path = /^(?:file:|(?=[./]))(.+)$/.exec(spec)?.[1];
  if (path !== undefined) {
    const place = resolve(host, path);
    if (existsSync(place)) return { kind: /\.(tgz|tar(\.gz)?)$/.test(place) ? 'tarball' : 'folder', place };
  } else if (/[:/]/.test(spec) && !/^(npm|workspace|link|catalog):/.test(spec)) {
    return { kind: 'url', place: spec };
  }
  return { kind: 'folder', place: packageFolder };
}

/** How the package.json in `folder` names the origin. */
export function specOf({ kind, place }: Origin, folder: string): string {
  return kind === 'url' ? place : `file:${relative(folder, place).replaceAll(sep, '/')}`;
}
