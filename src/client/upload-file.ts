// Puts a file into the store, and returns the reference that runs take in its place. A worker cannot do that for a
// client, as it does reads, because the content would then pass through a workflow's history.
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import { guessUploadType } from '../io/files/media-type.js';
import { type FileRef, MAX_UPLOAD_BYTES } from '../protocol/file-refs.js';
import type { ClientContext } from './client-context.js';
import { checkId } from './input-limits.js';

/** The options of `client.upload()`. */
export interface UploadOptions {
  /** The file's name, of up to 255 bytes. */
  name: string;
  /**
   * The media type, such as `application/pdf`. The content is not checked against it. Default: from the name's
   * extension.
   */
  type?: string;
  /** The tenant whose runs may use the file. Default: only runs without a tenant. */
  tenant?: string;
  /** Whether the file taints whatever derives from it. Default: true. */
  untrusted?: boolean;
}

// A browser gives an empty type for a file that it does not know, and may add parameters to another.
const typeSchema = z
  .string()
  .max(255)
  .regex(/^([\w.+-]+\/[\w.+-]+\s*(;.*)?)?$/, 'expected a media type such as application/pdf');

export async function uploadFile(
  context: ClientContext,
  content: Uint8Array | ArrayBuffer,
  options: UploadOptions,
): Promise<FileRef> {
  checkOptions('An upload', options, { name: is.text }, { type: typeSchema, tenant: is.text, untrusted: is.flag });
  const { name, tenant, untrusted = true } = options;
  checkId('The name of a file', name, 255);
  if (tenant !== undefined) checkId('A tenant', tenant);
  const bytes = content instanceof ArrayBuffer ? new Uint8Array(content) : content;
  if (!(bytes instanceof Uint8Array))
    throw new EvercrewError('bad_file', "An upload takes the file's bytes, such as a Buffer.");
  checkUploadSize(name, bytes.length);
  const type = options.type?.replace(/\s*;.*/, '').toLowerCase() || guessUploadType(name);

  const store = await context.store.open();
  if (store) return store.upload(bytes, { name, type, tenant, untrusted }).finally(() => store.close());
  throw new EvercrewError(
    'store_missing',
    "An upload goes straight to the workers' store, and this client has none. Start a worker once, or set EVERCREW_STORE to that store.",
  );
}

export function checkUploadSize(name: string, bytes: number): void {
  if (bytes > MAX_UPLOAD_BYTES)
    throw new EvercrewError(
      'too_large',
      `The file ${JSON.stringify(name)} is ${bytes.toLocaleString('en-US')} bytes, over the limit of 50 MB.`,
    );
}
