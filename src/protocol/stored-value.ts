// The form in which workflows hold user data: inline if small, or as a reference to an artifact in the store, and in
// either case with its taint. Workflows pass these values along and never load an artifact, so replay needs no store.

import { isRecord, type Json } from '../json/json.js';

/** Values up to this size travel in history. Larger values are offloaded to the store as artifacts. */
export const MAX_INLINE_BYTES = 4096;

export interface ArtifactRef {
  /** The artifact's digest. */
  artifact: string;
  bytes: number;
  preview: string;
}

/** An inline value, an artifact reference, or an object whose fields are stored separately. `{}` means `undefined`. */
export type StoredValue = ({ value?: Json } | ArtifactRef | { fields: Record<string, StoredValue> }) & {
  /** The untrusted sources that the value derives from. */
  taint?: string[];
  /** Set on an input that a flow passes on unchanged: the flows whose input schemas have already parsed it. */
  parsedBy?: string[];
};

/** The sources are only shown to people. Policies ask just whether there is any taint, so the cap loses nothing. */
const MAX_TAINT_SOURCES = 8;

export function joinTaint(...taints: (readonly string[] | undefined)[]): string[] {
  return [...new Set(taints.flatMap((taint) => taint ?? []))].slice(0, MAX_TAINT_SOURCES);
}

export function getTaint(stored: StoredValue | undefined): string[] {
  if (stored === undefined) return [];
  const parts = 'fields' in stored ? Object.values(stored.fields) : [];
  return joinTaint(stored.taint, ...parts.map(getTaint));
}

export function addTaint(stored: StoredValue, taint: readonly string[]): StoredValue {
  return taint.length === 0 ? stored : { ...stored, taint: joinTaint(stored.taint, taint) };
}

/** Whether a state field has been removed. Such a field holds only the taint of the step that removed it. */
export function isRemoved(field: StoredValue): boolean {
  return Object.keys(field).join() === 'taint';
}

/** Returns as much of a value as is known without the store. An artifact appears as its reference and preview. */
export function previewStored(stored: StoredValue | undefined): Json {
  if (stored === undefined) return null;
  if ('artifact' in stored) return { artifact: stored.artifact, bytes: stored.bytes, preview: stored.preview };
  if ('fields' in stored) {
    const present = Object.entries(stored.fields).filter(([, field]) => !isRemoved(field));
    return Object.fromEntries(present.map(([name, field]) => [name, previewStored(field)]));
  }
  return stored.value ?? null;
}

/** The inverse of `previewStored`, for a value that was stored whole, such as the arguments on a receipt. */
export function fromPreview(preview: Json | undefined): StoredValue {
  const hasShape = isRecord(preview) && Object.keys(preview).sort().join() === 'artifact,bytes,preview';
  return hasShape && /^[\da-f]{64}$/.test(preview.artifact as string)
    ? (preview as unknown as ArtifactRef)
    : { value: preview };
}

export function removeTaint({ taint: _taint, ...stored }: StoredValue): StoredValue {
  if (!('fields' in stored)) return stored;
  return {
    ...stored,
    fields: Object.fromEntries(Object.entries(stored.fields).map(([name, field]) => [name, removeTaint(field)])),
  };
}
