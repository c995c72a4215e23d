// The receipt protocol. A receipt is the store's row for one idempotency key: who is doing the work, or how it ended.
// Temporal delivers an activity at least once. This module makes sure that only one delivery does the work at a time,
// and that none does it again once its result is recorded. `receipt-state-machine.ts` holds the decisions.
//
// Three things can repeat, and each has its own word:
// - A delivery is one arrival of the operation at a worker. A crash or a suspension causes another.
// - An attempt is one try of the enclosing step. Only the step's `retry` or a fork causes another.
// - A start is one granted claim on the receipt, and so one time that the work itself may have run.

import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import { hashKey } from '../../security/hash.js';
import { StoreUnavailable } from '../../store/database/database.js';
import { retryWhileUnavailable } from '../../store/database/store-outage.js';
import type { Claim, EffectRecord, ReceiptState } from '../../store/receipt-types.js';
import type { Receipts } from '../../store/receipts.js';
import { getCallId } from '../cancellation.js';
import type { OperationContext } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import { saveErrorDetails } from '../outcomes/error-details.js';
import { type ClaimedWork, ClaimRunner, type GrantedClaim, type WorkOptions } from './claim-runner.js';
import { decideReceiptAction } from './receipt-state-machine.js';

const POLL_INTERVAL_MS = 100;

/** Settles a lost receipt, or suspends the operation to ask a person, or allows the call to be made again. */
export type UnknownOutcomeResolver<Value> = (
  claim: Claim,
  receipt: ReceiptState<Value>,
) => Promise<'settled' | 'retry'>;

export interface ReceiptOptions<Value> extends WorkOptions<Value> {
  /** The idempotency key. */
  key: string;
  /** The key of the run that the receipt belongs to. Default: the calling run. */
  run?: string;
  /** Describes the effect on the receipt. Work that changes nothing outside has none. */
  effect?: EffectRecord;
  /** Present for a `once` effect, and only then. Without it the work is repeatable. */
  resolveUnknownOutcome?: UnknownOutcomeResolver<Value>;
  /** Present if other calls use the same key. Their failures are then not replayed to this caller. */
  sharedKey?: {
    caller: string;
    /** Throws if the receipt's effect is not the one that this caller wants. */
    assertSameEffect(effect: EffectRecord | undefined): void;
  };
}

/** Runs `work` under its receipt. `recorded` is true if the value is that of an earlier delivery or another worker. */
export async function withReceipt<Value>(
  context: OperationContext,
  options: ReceiptOptions<Value>,
  work: (claimed: ClaimedWork) => Promise<Value>,
): Promise<{ value: Value; recorded: boolean }> {
  const { receipts } = context.store;
  const { interrupted } = context.signals;
  const { key, effect, resolveUnknownOutcome, sharedKey } = options;
  interrupted.throwIfAborted();

  // Work without an effect skips the first read. If it has a receipt after all, the store refuses the claim.
  let receipt = effect && (await receipts.find<Value>(key));
  let takeOverStart: number | undefined;
  for (; ; receipt = await receipts.find<Value>(key)) {
    const effectMayExist = receipt !== undefined && mayHaveActed(receipt);
    if (effectMayExist) sharedKey?.assertSameEffect(receipt?.effect);

    const claim = createClaim(context, options, takeOverStart);
    const effectClass = claim.repeatable ? 'repeatable' : 'once';
    const action = decideReceiptAction(receipt, { effectClass, attemptId: hashKey(claim.attemptId), takeOverStart });
    takeOverStart = undefined;

    switch (action.kind) {
      case 'replayResult':
        return { value: action.value, recorded: true };
      case 'replayFailure':
        throw new FailureError(action.failure);
      case 'claim': {
        interrupted.throwIfAborted();
        const followsPossibleEffect = effect !== undefined && effectMayExist;
        // Renewal is arranged first, because the event loop may be blocked before the store's answer is read.
        const stopRenewing = receipts.keepRenewed(claim);
        const result = await acquireClaim(receipts, claim)
          .then((granted) => granted && new ClaimRunner(context, options, granted, followsPossibleEffect).run(work))
          .finally(stopRenewing);
        if (result) return { value: result.value, recorded: false };
        break;
      }
      case 'wait':
        await sleep(POLL_INTERVAL_MS);
        interrupted.throwIfAborted();
        break;
      case 'markLost':
        await saveErrorDetails(context, key, action.starts, action.failure);
        await receipts.markLost(key, action.starts);
        break;
      case 'resolveUnknownOutcome':
        if ((await resolveUnknownOutcome?.(claim, action.receipt)) === 'retry') takeOverStart = action.receipt.starts;
        break;
      case 'failUnknownOutcome':
        throwFailure(
          'outcome_unknown',
          `${options.what} was cut off in an earlier run, where it could not be repeated, and its outcome is unknown.`,
        );
    }
  }
}

function createClaim<Value>(
  { call, attemptId }: OperationContext,
  { key, run = call.run.key, effect, resolveUnknownOutcome, sharedKey }: ReceiptOptions<Value>,
  takeOverStart: number | undefined,
): Claim {
  return {
    key,
    run,
    owner: `${getCallId(call)}:${randomUUID()}`,
    attemptId: sharedKey ? `${attemptId}@${sharedKey.caller}` : attemptId,
    repeatable: resolveUnknownOutcome === undefined,
    takeOverStart,
    effect,
  };
}

/** Returns nothing if the store refuses the claim. */
async function acquireClaim(receipts: Receipts, claim: Claim): Promise<GrantedClaim | undefined> {
  const requestClaim = async (): Promise<GrantedClaim | undefined> => {
    const startedAt = Date.now();
    const startNumber = await receipts.claim(claim);
    return startNumber === undefined ? undefined : { claim, startNumber, startedAt };
  };
  return requestClaim().catch((error: unknown) => {
    // The store may have committed the claim although its reply was lost. For a `once` effect, retry until the answer
    // is known, because an orphaned claim would be reported as an unknown outcome.
    if (claim.repeatable || !(error instanceof StoreUnavailable && error.kind === 'unanswered')) throw error;
    return retryWhileUnavailable(requestClaim);
  });
}
