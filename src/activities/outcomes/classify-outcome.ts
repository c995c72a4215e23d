// Decides whether a call that threw may have had its effect. A timeout from a payment SDK looks like any other error,
// but retrying it would charge twice. The evidence is the call's network traffic and the structure of its error.

import { isRecord } from '../../json/json.js';
import type { ReceiptState } from '../../store/receipt-types.js';
import { findErrorEvidence } from './error-evidence.js';
import type { TrafficSummary } from './traffic.js';

/**
 * - `failed`: the tool states that nothing happened, or nothing suggests that the call had an effect.
 * - `failedAfterWrite`: the tool threw on purpose after a service had accepted a write, which may have been its effect.
 * - `unknown`: the call may have succeeded.
 */
export type OutcomeClass = { kind: 'failed' } | { kind: 'failedAfterWrite' | 'unknown'; reason?: string };

/** These errors, JavaScript's and Python's, suggest that the tool's code broke on a reply, and not that it read the reply and chose to throw. */
const PROGRAM_ERRORS = new Set(
  `TypeError SyntaxError ReferenceError RangeError URIError
   AttributeError IndexError JSONDecodeError KeyError NameError UnicodeDecodeError`.split(/\s+/),
);

export function classifyOutcome(error: unknown, { unanswered, accepted, answered }: TrafficSummary = {}): OutcomeClass {
  // This tests a field and not the class, because a config file may load its own copy of this package.
  if (isRecord(error) && error.noEffect === true) return { kind: 'failed' };
  if (unanswered) return { kind: 'unknown', reason: `It sent ${unanswered}, and no answer shows what came of that.` };
  const evidence = findErrorEvidence(error);
  if (evidence === 'doubt') return { kind: 'unknown' };
  const served = accepted ?? answered;
  if (served && evidence === 'none' && isRecord(error) && PROGRAM_ERRORS.has(String(error.name)))
    return { kind: 'unknown', reason: `It had sent ${served}, which was answered.` };
  return accepted
    ? { kind: 'failedAfterWrite', reason: `It had sent ${accepted}, which was accepted.` }
    : { kind: 'failed' };
}

/** Whether a receipt's call may have had its effect. Only a call that plainly failed is known to have had none. */
export function mayHaveActed(receipt: ReceiptState<unknown>): boolean {
  if (receipt.state !== 'failed' || receipt.givenUp) return true;
  // Format 1 stored no `inDoubt`, so its failures are classified by their code and message.
  const { code, message, inDoubt } = receipt.failure;
  return inDoubt ?? findErrorEvidence({ code, message }) === 'doubt';
}
