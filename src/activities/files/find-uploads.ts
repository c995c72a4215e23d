// Checks references to uploads against the store. Anyone can write a reference, a model too, so one counts only if the
// run's tenant has uploaded exactly that file.

import { throwFailure } from '../../protocol/failure.js';
import { type FileRef, findFileRefs } from '../../protocol/file-refs.js';
import { joinTaint } from '../../protocol/stored-value.js';
import type { StoredUpload } from '../../store/uploads.js';
import type { OperationContext } from '../operation-context.js';

export async function requireUpload(
  { store, call }: OperationContext,
  { id, name, type, size }: FileRef,
): Promise<StoredUpload> {
  const upload = await store.uploads.find(id, call.run.tenant);
  if (!upload)
    throwFailure(
      'unknown_file',
      `There is no file ${id} for this run's tenant. Upload it with the same tenant as the run.`,
    );
  if (upload.name !== name || upload.type !== type || upload.size !== size)
    throwFailure(
      'unknown_file',
      `The reference to ${id} has another name, type or size than the file. Pass it on unchanged.`,
    );
  return upload;
}

/** A file's name is untrusted too, so the source does not quote it. */
export const getUploadTaint = ({ untrusted }: StoredUpload): string[] => (untrusted ? ['uploaded file'] : []);

/** Checks every reference in a value, and keeps those uploads for as long as the run is kept. Returns their taint. */
export async function holdUploads(context: OperationContext, value: unknown): Promise<string[]> {
  const { store, call } = context;
  const files = new Map(findFileRefs(value).map((file) => [JSON.stringify(file), file]));
  let taint: string[] = [];
  for (const file of files.values()) {
    taint = joinTaint(taint, getUploadTaint(await requireUpload(context, file)));
    context.deferWrites([store.uploads.buildHold(file.id, call.run)]);
  }
  return taint;
}
