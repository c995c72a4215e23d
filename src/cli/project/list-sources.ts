import { readdirSync } from 'node:fs';
import { join } from 'node:path';

export const ANY_SOURCE = /\.([cm]?[jt]sx?|jsonc?|ya?ml|py|toml)$/;

const IGNORED_FOLDER = /^(\.|(node_modules|__pycache__|dist|outputs?|tests?)$)/;
const MAX_FOLDERS = 500;

/** Lists the files below the project's folder whose paths match. Outputs, tests and dependencies are left out. */
export function listSources({ folder, home }: { folder: string; home: string }, pattern: RegExp): string[] {
  const files: string[] = [];
  const stateFolders = [home, join(home, 'server')];
  // The search is breadth-first: the loop also visits the folders that it appends.
  const folders = [folder];
  for (const parent of folders) {
    const entries = listFolder(parent);
    // The file marks a Python virtual environment.
    if (parent !== folder && entries.some(({ name }) => name === 'pyvenv.cfg')) continue;
    for (const entry of entries) {
      const path = join(parent, entry.name);
      if (!entry.isDirectory()) {
        if (matchesSource(pattern, path.slice(folder.length))) files.push(path);
      } else if (!IGNORED_FOLDER.test(entry.name) && !stateFolders.includes(path) && folders.length < MAX_FOLDERS) {
        folders.push(path);
      }
    }
  }
  return files;
}

/** Lists the matching files of one folder. */
export function listFolderSources(folder: string, pattern: RegExp): string[] {
  return listFolder(folder).flatMap(({ name }) => (matchesSource(pattern, `/${name}`) ? join(folder, name) : []));
}

/** A pattern sees a path with `/` before each name. Editors keep their lock files under names that begin with `.#`. */
function matchesSource(pattern: RegExp, path: string): boolean {
  return !/[\\/]\.#/.test(path) && pattern.test(path.replaceAll('\\', '/'));
}

function listFolder(folder: string) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
