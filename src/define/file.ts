// The `file()` schema, for a field that holds an uploaded file.

import { z } from 'zod';
import { type FileRef, UPLOAD_ID } from '../protocol/file-refs.js';
import { quoteNames } from '../text.js';
import { checkOptions } from './options/check-options.js';
import { toJsonSchema } from './schema/zod-schemas.js';

/** The options of `file()`. */
export interface FileOptions {
  /** The media types to accept, such as `application/pdf` or `image/*`. Default: all. */
  types?: readonly string[];
}

/** The schema of a reference to an upload. Use it in a flow's input or state, a message, or a tool's arguments. */
export function file(options: FileOptions = {}): z.ZodType<FileRef, FileRef> {
  const mediaType = z.string().regex(/^[\w.+-]+\/(\*|[\w.+-]+)$/, 'expected a media type such as application/pdf');
  checkOptions('file', options, {}, { types: z.array(mediaType).min(1) });
  const { types } = options;
  const isAccepted = (type: string): boolean =>
    types?.some((accepted) => [type, type.replace(/\/.*/, '/*')].includes(accepted.toLowerCase())) ?? true;
  const notUploaded = 'expected an uploaded file, from client.upload() or --file';
  const fields = {
    id: z.string(notUploaded).regex(UPLOAD_ID, notUploaded),
    name: z.string(),
    type: z.string().refine(isAccepted, `expected a file of the type ${quoteNames(types ?? [])}`),
    size: z.int(),
  };
  return z.object(fields, notUploaded).describe('A reference to an uploaded file. Pass it on unchanged.');
}

/** Whether a schema has a `file()` anywhere in it. */
export function takesFile(schema: z.ZodType | undefined): boolean {
  return schema !== undefined && JSON.stringify(toJsonSchema(schema)).includes(JSON.stringify(UPLOAD_ID.source));
}
