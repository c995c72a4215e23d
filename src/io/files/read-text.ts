import { readFile, stat } from 'node:fs/promises';
import { EvercrewError } from '../../errors.js';
import { decodeText } from './decode-text.js';

export const MAX_TEXT_BYTES = 16 * 1024 * 1024;

/** Reads a text file in any encoding that `decodeText` knows. Each error names the path and says what to do. */
export async function readText(path: string, maxBytes = MAX_TEXT_BYTES): Promise<string> {
  const throwReadError = (cause: NodeJS.ErrnoException): never => {
    throw cause.code === 'ENOENT' || cause.code === 'ENOTDIR'
      ? new EvercrewError('file_not_found', `There is no file at ${path}. Check the path.`, { cause })
      : new EvercrewError('file_unreadable', `Cannot read ${path}: ${cause.message}`, { cause });
  };
  const stats = await stat(path).catch(throwReadError);
  if (stats.isDirectory()) throw new EvercrewError('file_is_folder', `${path} is a folder. Name a file in it.`);
  if (!stats.isFile()) {
    throw new EvercrewError('file_unreadable', `${path} is a device or a pipe. Name an ordinary file.`);
  }
  if (stats.size > maxBytes) {
    throw new EvercrewError(
      'file_too_large',
      `${path} is over the limit of ${maxBytes / 2 ** 20} MB for a text file. Use a smaller one.`,
    );
  }
  return decodeText(await readFile(path).catch(throwReadError), path);
}
