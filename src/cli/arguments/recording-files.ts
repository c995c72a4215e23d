import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { EvercrewError } from '../../errors.js';

/** A folder stands for the JSON files in it, because not every shell expands a pattern. */
export async function listRecordingFiles(paths: string[]): Promise<string[]> {
  const files: string[] = [];
  for (const path of paths) {
    const names = (await readdir(path).catch(() => undefined))?.filter((name) => /^[^.].*\.json$/i.test(name));
    if (names?.length === 0) throw new EvercrewError('file_not_found', `The folder ${path} holds no recording.`);
    files.push(...(names?.sort().map((name) => join(path, name)) ?? [path]));
  }
  return files;
}
