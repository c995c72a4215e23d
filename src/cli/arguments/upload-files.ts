// Uploads the files of `--file name=path`.
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { z } from 'zod';
import { checkUploadSize } from '../../client/upload-file.js';
import { getObjectFields, toJsonSchema } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import { guessUploadType } from '../../io/files/media-type.js';
import { getOwn, type JsonObject } from '../../json/json.js';
import type { FileRef } from '../../protocol/file-refs.js';
import type { Session } from '../session.js';
import { splitPair } from './parse-values.js';
import { createUsageError } from './usage-error.js';

export type FileArgument = [name: string, path: string];

export const parseFileArguments = (pairs: string[] = []): FileArgument[] =>
  pairs.map((pair) => splitPair('--file', pair, 'name=path'));

/** Returns the references by name. A name gets a list if it is given several times, or if the schema asks for one. */
export async function uploadFiles(
  session: Session,
  files: FileArgument[],
  tenant?: string,
  schema?: z.ZodType,
): Promise<JsonObject> {
  if (files.length === 0) return {};
  const getField = (name: string) => getOwn(getObjectFields(schema), name);
  const getFieldType = (name: string) => {
    const field = getField(name);
    return field && toJsonSchema(field).type;
  };
  // Every file is checked before the first is stored, so that a mistake leaves nothing behind.
  for (const [name, path] of files) {
    if (getFieldType(name) === 'object' && files.filter(([other]) => other === name).length > 1)
      throw createUsageError(`--file gives "${name}" more than once, and it takes one file.`);
    await checkPath(path);
    await checkMediaType(path, getField(name), getFieldType(name) === 'array');
  }
  // Only a worker creates the store.
  await session.ensureWorker();
  const { client } = await session.connect();
  const uploads = new Map<string, FileRef[]>();
  for (const [name, path] of files)
    uploads.set(name, [
      ...(uploads.get(name) ?? []),
      await client.upload(await readFile(path), { name: basename(path), tenant }),
    ]);
  return Object.fromEntries(
    [...uploads].map(([name, refs]) => [
      name,
      refs.length > 1 || getFieldType(name) === 'array' ? refs : (refs[0] as FileRef),
    ]),
  );
}

async function checkPath(path: string): Promise<void> {
  const stats = await stat(path).catch(() => undefined);
  if (stats?.isDirectory())
    throw new EvercrewError('bad_file', `--file: ${JSON.stringify(path)} is a folder. Give each file its own --file.`);
  if (!stats?.isFile()) throw new EvercrewError('bad_file', `--file: there is no file ${JSON.stringify(path)}.`);
  checkUploadSize(path, stats.size);
}

/** The file has no reference yet, so the field's schema is given the type alone, and only that verdict is read. */
async function checkMediaType(path: string, field: z.ZodType | undefined, isList: boolean): Promise<void> {
  const type = guessUploadType(path);
  const parsed = await field?.safeParseAsync(isList ? [{ type }] : { type });
  const issue = parsed?.error?.issues.find((found) => found.path.at(-1) === 'type');
  if (issue)
    throw new EvercrewError(
      'bad_file',
      `--file: ${JSON.stringify(path)} is ${type}, going by its extension (${issue.message}).`,
    );
}
