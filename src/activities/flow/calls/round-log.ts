// The rounds of a step with `uses`. Each round's receipt names the round before it, so the receipts of one attempt form
// a list from which any worker can replay the function. A reset that orders the answers differently begins another list.

import { toCanonicalJson } from '../../../json/json.js';
import { type Failure, throwFailure } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operation-payloads.js';
import type { CallAnswer, CallRound, StepCall } from '../../../protocol/step-calls.js';
import { hashKey } from '../../../security/hash.js';
import type { OperationContext } from '../../operation-context.js';

/** The value of a round's receipt. The field names are a stored format. */
export interface RecordedRound {
  previous?: string;
  /** The answers that the function got, in their order. */
  answers: CallAnswer[];
  /** The answers that came early, and are held for a later round. See `answer-order.ts`. */
  held?: CallAnswer[];
  /** In a retry's first round, these begin with the earlier attempt's calls whose answers it has taken over. */
  calls: StepCall[];
  /** How long the function has worked in all rounds so far, which a replay may take again. */
  workMs: number;
  /** How long the function had been running, waits included. */
  aliveMs: number;
  /** How the function ended, if it did. A failure is a value here, so that the answers which led to it are kept. */
  ending?: { result: StepResult } | { failure: Failure };
}

export function getRoundId({ call, attemptId, store }: OperationContext, { previous, answers }: CallRound): string {
  return store.toOpaqueDigest(hashKey(call.key, previous ?? attemptId, toCanonicalJson(answers)));
}

export function getRoundKey({ call }: OperationContext, round: string): string {
  return `${call.key}/round-${round}`;
}

/** Reads the rounds up to and including `last`, oldest first. */
export async function readRounds(context: OperationContext, last: string | undefined): Promise<RecordedRound[]> {
  const rounds: RecordedRound[] = [];
  for (let round = last; round !== undefined; round = rounds.at(-1)?.previous) {
    const receipt = await context.store.receipts.find<RecordedRound>(getRoundKey(context, round));
    if (receipt?.state !== 'done') throwFailure('internal', 'The store lacks the record of its earlier calls.');
    rounds.push(receipt.value);
  }
  return rounds.reverse();
}
