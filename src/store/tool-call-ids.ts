// The id of an agent's tool call in a run's parts. A model's own ids may repeat from turn to turn, and a tool's
// operation is not told them, so the id is derived from the call's place in the run.

import { hashKey } from '../security/hash.js';

/** A coworker's keys begin with the key of the call that delegated to it, so the last match is the one that counts. */
const TURN_KEY = /^(.*\/answer-\d+)\/turn-(\d+)(?:\/call-(\d+))?/s;

/** `key` is that of any work towards the same answer. */
export function formatToolCallId(key: string, turn: number, index: number): string {
  return `call_${hashKey(TURN_KEY.exec(key)?.[1] ?? '', turn, index).slice(0, 24)}`;
}

/** Returns nothing unless `key` begins with that of an agent's call. */
export function toToolCallId(key: string): string | undefined {
  const [, , turn, index] = TURN_KEY.exec(key) ?? [];
  return index === undefined ? undefined : formatToolCallId(key, Number(turn), Number(index));
}
