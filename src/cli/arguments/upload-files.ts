// Uploads the files of `--file name=path`.
import { readFile, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import type { z } from 'zod';
import { checkUploadSize } from '../../client/upload-file.js';
import { getObjectFields, toJsonSchema } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import { getOwn, type JsonObject } from '../../json/json.js';
import type { FileRef } from '../../protocol/file-refs.js';
import type { Session } from '../session.js';
import { splitPair } from './parse-values.js';

/** Returns the references by name. A name gets a list if it is given several times, or if the schema asks for one. */
export async function uploadFiles(
  session: Session,
  pairs: string[] = [],
  tenant?: string,
  schema?: z.ZodType,
): Promise<JsonObject> {
  const paths = pairs.map((pair) => splitPair('--file', pair));
  if (paths.length === 0) return {};
  for (const [, path] of paths) {
    const stats = await stat(path).catch(() => undefined);
    if (!stats?.isFile()) throw new EvercrewError('bad_file', `--file: there is no file ${JSON.stringify(path)}.`);
    checkUploadSize(path, stats.size);
  }
  // Only a worker creates the store.
  await session.ensureWorker();
  const { client } = await session.connect();
  const uploads = new Map<string, FileRef[]>();
  for (const [name, path] of paths)
    uploads.set(name, [
      ...(uploads.get(name) ?? []),
      await client.upload(await readFile(path), { name: basename(path), tenant }),
    ]);

  const takesList = (name: string): boolean => {
    const field = getOwn(getObjectFields(schema), name);
    return field !== undefined && toJsonSchema(field).type === 'array';
  };
  return Object.fromEntries(
    [...uploads].map(([name, files]) => [name, files.length > 1 || takesList(name) ? files : (files[0] as FileRef)]),
  );
}
