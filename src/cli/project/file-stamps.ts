import { statSync } from 'node:fs';

/** The stamps of files, by their absolute paths. */
export type FileStamps = Map<string, string>;

/** Returns a text that differs once the file has been written, replaced, created or deleted. */
export function stampFile(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : 'none';
  } catch {
    return 'unreadable';
  }
}

export function listChangedFiles(stamps: Iterable<[string, string]>): string[] {
  return [...stamps].filter(([path, stamp]) => stampFile(path) !== stamp).map(([path]) => path);
}
