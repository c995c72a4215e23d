// Holds the outcomes of follow-ups until workflow code reaches the calls that they answer, which it does in the same
// workflow task. Continue-as-new carries none of this: a call that finds no outcome is sent, and its receipt answers it.

import { toCanonicalJson } from '../../json/json.js';
import type { OperationOutcome } from '../../protocol/call-envelope.js';
import { type ActivityOutcome, completeFollowUp, type FinishedCall } from '../../protocol/follow-ups.js';
import type { OperationCall } from '../../protocol/operations.js';
import type { EventOutbox } from './event-outbox.js';

export class EarlyOutcomes {
  readonly #byKey = new Map<string, FinishedCall>();

  constructor(private readonly outbox: EventOutbox) {}

  /** A refusal is not kept, since another worker may accept the call. */
  add({ call, outcome }: FinishedCall): void {
    if (!('result' in outcome || 'failure' in outcome || 'ask' in outcome)) return;
    if (call.operation !== 'record') this.#byKey.set(getKey(call), { call, outcome });
    else for (const { id } of call.journal?.events ?? []) this.outbox.markWritten(id);
  }

  addFollowUps(first: OperationCall, firstOutcome: ActivityOutcome): void {
    let previous: FinishedCall = { call: first, outcome: firstOutcome };
    for (const [index, outcome] of (firstOutcome.followUps ?? []).entries()) {
      const followUp = first.followUps?.[index];
      const call = followUp && completeFollowUp(followUp, previous);
      if (!call) return;
      previous = { call, outcome };
      this.add(previous);
    }
  }

  /** Returns an outcome at most once, and only for the very call that it answers. */
  take(call: OperationCall): OperationOutcome<unknown> | undefined {
    const early = this.#byKey.get(getKey(call));
    this.#byKey.delete(getKey(call));
    return early && describeCall(early.call) === describeCall(call) ? early.outcome : undefined;
  }
}

const getKey = ({ operation, key }: OperationCall): string => `${operation} ${key}`;

/** The store keeps the first nonce and time that a wait was opened with, so those of a later call make no difference. */
function describeCall({ operation, request, epoch, attempt }: OperationCall): string {
  return toCanonicalJson([epoch, attempt, operation === 'openWait' ? { ...request, nonce: '', now: 0 } : request]);
}
