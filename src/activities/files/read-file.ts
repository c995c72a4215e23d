// Gives the content of an upload to a step, a tool or a model.

import type { FileAccess } from '../../define/call-context.js';
import { decodeText } from '../../io/files/decode-text.js';
import type { Attachment } from '../../models/model-types.js';
import { isTextType } from '../../models/prepare-attachments.js';
import { throwFailure } from '../../protocol/failure.js';
import { type FileRef, isFileRef } from '../../protocol/file-refs.js';
import { retryWhileUnavailable } from '../../store/database/store-outage.js';
import type { StoredUpload } from '../../store/uploads.js';
import type { OperationContext } from '../operation-context.js';
import { withoutTrafficWatch } from '../outcomes/network-hooks.js';
import type { TaintedReads } from '../taint/tainted-reads.js';
import { getUploadTaint, requireUpload } from './find-uploads.js';

export function createFileReader(
  context: OperationContext,
  signal: AbortSignal,
  reads?: TaintedReads,
): FileAccess['readFile'] {
  return async (file) => {
    if (!isFileRef(file)) throwFailure('unknown_file', 'readFile takes the reference that client.upload() returned.');
    const { upload, data } = await readUpload(context, file, signal);
    reads?.add(getUploadTaint(upload));
    return Buffer.from(data, 'base64');
  };
}

export async function readAttachment(
  context: OperationContext,
  file: FileRef,
  signal: AbortSignal,
): Promise<Attachment> {
  const { data } = await readUpload(context, file, signal);
  const attachment = { mediaType: file.type, name: file.name, data };
  if (!isTextType(file.type)) return attachment;
  const text = decodeText(Buffer.from(data, 'base64'), `The file ${JSON.stringify(file.name)}`);
  return { ...attachment, data: Buffer.from(text).toString('base64') };
}

/** Reading the store is no part of the caller's effect, and an outage of the store is not the caller's failure. */
function readUpload(
  context: OperationContext,
  file: FileRef,
  signal: AbortSignal,
): Promise<{ upload: StoredUpload; data: string }> {
  const read = async () => {
    const upload = await requireUpload(context, file);
    return { upload, data: await context.store.uploads.readBase64(upload) };
  };
  return withoutTrafficWatch(() => retryWhileUnavailable(read, signal));
}
