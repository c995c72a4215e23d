import { hashKey } from '../security/hash.js';

/** A conversation's keys go on from the key of its span, with the digest of its prompt and a generation. */
const CONVERSATION_KEY = /^([^|]*)\/[\da-f]{12}\.\d+[/|]/;

/** Takes the key of the span's work, or the id of one of its event drafts, which begins with that key and a bar. */
export function toSpanId(key: string): string {
  return hashKey('span', key.split('|', 1)[0] ?? '').slice(0, 16);
}

/** The span of the innermost conversation that an event draft belongs to, if there is one. */
export function findAgentSpanId(draftId: string): string | undefined {
  const key = CONVERSATION_KEY.exec(draftId)?.[1];
  return key && toSpanId(key);
}

export const toSpanRecordName = (run: string, span: string): string => `${run}|${span}`;
