// The built-in tools that read, list and write files inside one root folder.
import { chmod, readdir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { is } from '../define/options/check-options.js';
import { type Tool, tool } from '../define/tool.js';
import { extractToolOptions, type PrebuiltToolOptions } from '../define/tools/prebuilt-tool-options.js';
import { writeAtomically } from '../io/files/atomic-write.js';
import { resolveInside } from '../io/files/confine-path.js';
import { decodeText } from '../io/files/decode-text.js';
import { MAX_TEXT_BYTES } from '../io/files/read-text.js';
import { type Excerpt, offsetInput, takeExcerpt } from './excerpt.js';
import { createPathError, type RootOptions, resolveRoot, withPathInRoot } from './file-root.js';

/** The options that the file tools share. */
export type FileToolOptions<Schema extends z.ZodType = z.ZodType, Result = unknown> = RootOptions &
  PrebuiltToolOptions<Schema, Result>;

const root = z.union([is.text, z.instanceof(URL), is.function], 'expected a folder, a file URL or a function');
const path = z.string().min(1).max(1000).describe("A path from the top of the tool's folder, such as notes/plan.md.");

const readInput = z.object({ path, offset: offsetInput });

/**
 * Creates a tool that reads text files inside a folder, one excerpt at a time. Line ends become `\n`, and a binary file
 * is an error.
 */
export function readFileTool(
  options: FileToolOptions<typeof readInput, Excerpt> & {
    /** The maximum number of characters in one result. Default: 20,000. */
    maxCharacters?: number;
  },
): Tool<typeof readInput, Excerpt> {
  return tool({
    name: 'read_file',
    description: 'Reads a text file.',
    effect: 'read',
    untrusted: true,
    ...extractToolOptions('readFileTool', options, { root }, { hidden: is.flag, maxCharacters: is.count }),
    input: readInput,
    run: ({ path, offset }, { run, signal }) =>
      withPathInRoot(options, run, path, async (location) => {
        const stats = await stat(location);
        if (!stats.isFile()) throw createPathError('not_a_file', path, 'is not a file');
        if (stats.size > MAX_TEXT_BYTES) throw createPathError('file_too_large', path, 'is over the limit of 16 MB');
        const text = decodeText(await readFile(location, { signal }), JSON.stringify(path));
        return takeExcerpt(text, offset, options.maxCharacters);
      }),
  });
}

const listInput = z.object({ path: path.default('.'), offset: offsetInput });

/** What `listFilesTool()` gives a model. */
export interface FileListing {
  /** The entries, sorted by name. A folder's name ends with a slash. */
  names: string[];
  /** The offset of the next page. Absent after the last page. */
  nextOffset?: number;
}

/** Creates a tool that lists one level of a folder, one page at a time. */
export function listFilesTool(
  options: FileToolOptions<typeof listInput, FileListing> & {
    /** The maximum number of names in one result. Default: 500. */
    maxEntries?: number;
  },
): Tool<typeof listInput, FileListing> {
  return tool({
    name: 'list_files',
    description: 'Lists what is in a folder. Names that end with a slash are folders.',
    effect: 'read',
    untrusted: true,
    ...extractToolOptions('listFilesTool', options, { root }, { hidden: is.flag, maxEntries: is.count }),
    input: listInput,
    run: ({ path, offset }, { run }) =>
      withPathInRoot(options, run, path, async (location) => {
        const { hidden = false, maxEntries = 500 } = options;
        const names: string[] = [];
        for (const entry of await readdir(location, { withFileTypes: true })) {
          if (entry.name.startsWith('.') && !hidden) continue;
          // A symbolic link is listed as its target, and left out if the target is outside the root.
          const stats = entry.isSymbolicLink()
            ? await resolveInside(resolveRoot(options, run), join(location, entry.name), { hidden }).then((target) =>
                target === undefined ? undefined : stat(target),
              )
            : entry;
          if (stats) names.push(stats.isDirectory() ? `${entry.name}/` : entry.name);
        }
        const end = offset + maxEntries;
        return { names: names.sort().slice(offset, end), ...(end < names.length && { nextOffset: end }) };
      }),
  });
}

const writeInput = z.object({ path, content: z.string().describe('The whole text of the file.') });

/** What `writeFileTool()` gives a model. */
export interface WrittenFile {
  /** The file's path inside the tool's folder. */
  path: string;
  /** The file's size in bytes. */
  bytes: number;
}

/**
 * Creates a tool that writes text files inside a folder. A crash leaves either the old file or the new one. It writes
 * UTF-8, makes missing folders and keeps a file's permissions.
 */
export function writeFileTool(
  options: FileToolOptions<typeof writeInput, WrittenFile> & {
    /** The size in bytes of the largest file that the tool writes. Default: 1 MB. */
    maxBytes?: number;
  },
): Tool<typeof writeInput, WrittenFile> {
  return tool({
    name: 'write_file',
    description: 'Writes a text file, and any folders above it. A file that is already there is replaced.',
    effect: 'idempotent',
    ...extractToolOptions('writeFileTool', options, { root }, { hidden: is.flag, maxBytes: is.count }),
    input: writeInput,
    run: ({ path, content }, { run }) =>
      withPathInRoot(options, run, path, async (location) => {
        const { maxBytes = 1024 * 1024 } = options;
        const bytes = Buffer.byteLength(content);
        if (bytes > maxBytes) throw createPathError('file_too_large', path, `may hold ${maxBytes} bytes, not ${bytes}`);
        const existing = await stat(location).catch(() => undefined);
        if (/[\\/]$/.test(path) || (existing && !existing.isFile()))
          throw createPathError('not_a_file', path, 'is not a file');
        await writeAtomically(location, content);
        if (existing) await chmod(location, existing.mode & 0o777);
        return { path, bytes };
      }),
  });
}
