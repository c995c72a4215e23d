import { hashKey } from '../security/hash.js';

/** Takes the key of the span's work, or the id of one of its event drafts, which begins with that key and a bar. */
export function toSpanId(key: string): string {
  return hashKey('span', key.split('|', 1)[0] ?? '').slice(0, 16);
}

export const toSpanRecordName = (run: string, span: string): string => `${run}|${span}`;
