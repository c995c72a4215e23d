// An uploaded file is in the store, and inputs, messages, state and arguments hold only a reference to it.

import { isRecord } from '../json/json.js';

export const MAX_UPLOAD_BYTES = 50 * 1024 * 1024;
export const UPLOAD_ID = /^upload_[\da-f]{32}$/;

/** A reference to an uploaded file. It is plain JSON, and is of use only in runs of the file's tenant. */
export type FileRef = {
  /** The upload's id. */
  id: string;
  /** The file's name. */
  name: string;
  /** The media type, such as `application/pdf`. */
  type: string;
  /** The size in bytes. */
  size: number;
};

export interface UploadDetails extends Pick<FileRef, 'name' | 'type'> {
  /** Set only by a rehearsal, which restores a recorded upload under the id that its prompts and arguments name. */
  id?: string;
  tenant?: string;
  untrusted: boolean;
}

/** Whether a value claims to be a reference. Only the store can tell whether it is a true one. */
export function isFileRef(value: unknown): value is FileRef {
  return isRecord(value) && typeof value.id === 'string' && UPLOAD_ID.test(value.id) && 'size' in value;
}

/** Finds the references anywhere in a JSON value. */
export function findFileRefs(value: unknown): FileRef[] {
  if (isFileRef(value)) return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(findFileRefs) : [];
}
