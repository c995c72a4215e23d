// The receipt protocol's decisions, as pure functions. `with-receipt.ts` does the I/O around them.
//
// A receipt is `lost` if its worker died or froze in the middle of the call. Repeatable work is then claimed again. A
// `once` effect may have happened, so it is claimed again only if its `reconcile` function or a person allows that.

import type { Failure } from '../../protocol/failure.js';
import type { ReceiptState } from '../../store/receipt-types.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';

export interface ReceiptCaller {
  /** Reads, idempotent effects, model calls and plain steps are `repeatable`. */
  effectClass: 'repeatable' | 'once';
  /** Identifies the step's attempt, in the digested form that the receipt holds. */
  attemptId: string;
  /** The number of a lost start that `reconcile` or a person has just allowed to be repeated. */
  takeOverStart?: number;
}

export type ReceiptAction<Value> =
  /** Claim the key and do the work. The store grants the claim by compare-and-set, so it may still be refused. */
  | { kind: 'claim' }
  /** A live worker holds the lease. Read the receipt again shortly. */
  | { kind: 'wait' }
  | { kind: 'replayResult'; value: Value }
  | { kind: 'replayFailure'; failure: Failure }
  /** Turn a failure that may have had its effect into a lost receipt, so that nobody can simply claim it. */
  | { kind: 'markLost'; starts: number; failure: Failure }
  /** Ask the tool's `reconcile` function, or else a person, whether the effect happened. */
  | { kind: 'resolveUnknownOutcome'; receipt: ReceiptState<Value> }
  /** The outcome is unknown, and this caller has no way to ask about it. */
  | { kind: 'failUnknownOutcome' };

/** What a caller must do next, given the receipt that the store holds for its key. */
export function decideReceiptAction<Value>(
  receipt: ReceiptState<Value> | undefined,
  caller: ReceiptCaller,
): ReceiptAction<Value> {
  if (receipt === undefined) return { kind: 'claim' };
  switch (receipt.state) {
    case 'done':
      return { kind: 'replayResult', value: receipt.value };
    case 'held':
      return { kind: 'wait' };
    case 'lost':
      return decideUnknownOutcome(receipt, caller);
    case 'failed':
      // Temporal may deliver one attempt twice, and both deliveries must end alike. Only a new attempt runs again.
      if (receipt.attemptId === caller.attemptId) return { kind: 'replayFailure', failure: receipt.failure };
      // A person who marked a lost call as failed has not shown that it had no effect.
      if (receipt.givenUp) return decideUnknownOutcome(receipt, caller);
      if (caller.effectClass === 'once' && mayHaveActed(receipt))
        return { kind: 'markLost', starts: receipt.starts, failure: receipt.failure };
      return { kind: 'claim' };
  }
}

function decideUnknownOutcome<Value>(receipt: ReceiptState<Value>, caller: ReceiptCaller): ReceiptAction<Value> {
  if (caller.effectClass === 'once')
    return caller.takeOverStart === receipt.starts ? { kind: 'claim' } : { kind: 'resolveUnknownOutcome', receipt };
  // A deploy can make a tool repeatable. That does not apply to a call that was started, or given up on, as `once`.
  return receipt.repeatable && !receipt.givenUp ? { kind: 'claim' } : { kind: 'failUnknownOutcome' };
}
