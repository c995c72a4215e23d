// Joined operations. A workflow often knows which operation it will call next, such as a step's `save` after its tool.
// It then sends that call along as a follow-up, and the worker runs both in one activity.
//
// A follow-up is the very call that the workflow would have made, with the same key, receipt and taint. The worker may
// stop after any of them, and the workflow then makes the remaining calls itself. Both sides complete a follow-up with
// `completeFollowUp`, so the workflow can check that an outcome answers the call that it is about to make.

import type { FollowUp, OperationOutcome } from './call-envelope.js';
import type { ToolCallRequest } from './operation-payloads.js';
import type { OperationCall, OperationName, OperationRequest, OperationResult } from './operations.js';
import { createOpenedPayload, createSettledPayload } from './request-events.js';
import { createEventDraft, type EventDraft } from './run-events.js';
import type { SearchAttributeMode } from './search-attributes.js';
import { addTaint, getTaint, type StoredValue } from './stored-value.js';

/** What an activity returns: its operation's outcome, and what else the call asked the worker for. */
export type ActivityOutcome<Result = unknown> = OperationOutcome<Result> & {
  /** The outcomes of the follow-ups that were run, in order. */
  followUps?: OperationOutcome<unknown>[];
  /** Which search attributes the run may set, if the call had `asksForIndexing`. */
  indexing?: SearchAttributeMode;
  /** The call had `isKnownSlow`, but would have fitted in a local activity. */
  wasQuick?: true;
};

export interface FinishedCall {
  call: OperationCall;
  outcome: OperationOutcome<unknown>;
}

/** Whether the frozen policy may demand approval. The worker also enforces the deployed policy when the tool is called. */
export function mayNeedApproval({ tool, args }: Pick<ToolCallRequest, 'tool' | 'args'>): boolean {
  return tool.approval !== undefined || (tool.guardsTaint && getTaint(args).length > 0);
}

/** Returns the call that follows from the previous one, or undefined if that one's outcome does not lead to it. */
export function completeFollowUp(followUp: FollowUp, previous: FinishedCall): OperationCall | undefined {
  const { outcome } = previous;
  const { version, run } = previous.call;
  // The broker works in the root's top scope, whose epoch is the run's key.
  const atBroker = ({ key, source }: { key: string; source: string }) => ({
    key,
    source,
    epoch: run.key,
    attempt: '1',
  });
  switch (followUp.kind) {
    case 'checkApproval': {
      const written = findResult('step', previous)?.result;
      if (!written || !('result' in written)) return undefined;
      const request = { ...followUp.request, args: written.result, authoriseOnly: true };
      return mayNeedApproval(request) ? { version, run, ...followUp.location, operation: 'tool', request } : undefined;
    }
    case 'openRequest': {
      if (!('ask' in outcome)) return undefined;
      const request = { spec: outcome.ask, nonce: followUp.nonce, now: followUp.now };
      return { version, run, ...atBroker(outcome.ask), operation: 'openWait', request };
    }
    case 'announce': {
      const event = createRequestEvent(previous, followUp.now);
      const journal = event && { events: [event], records: [] };
      return journal && { version, run, ...atBroker(previous.call), operation: 'record', request: {}, journal };
    }
    case 'save': {
      const result = findWorkResult(previous);
      const request = result && { ...followUp.request, given: { ...followUp.request.given, result } };
      return request && { version, run, ...followUp.location, operation: 'step', request };
    }
  }
}

function findWorkResult(previous: FinishedCall): StoredValue | undefined {
  const screened = findResult('screen', previous);
  return screened ? addTaint(screened.request.value, screened.result) : findResult('tool', previous)?.result;
}

function createRequestEvent(previous: FinishedCall, time: number): EventDraft | undefined {
  const opened = findResult('openWait', previous);
  if (opened && opened.request.spec.kind !== 'message' && !opened.result.settlement) {
    const payload = createOpenedPayload(opened.request.spec, opened.result);
    return createEventDraft(previous.call, 'request.opened', payload, time);
  }
  const settled = findResult('settleWait', previous);
  if (!settled || settled.request.spec.kind === 'message' || !('settlement' in settled.result)) return undefined;
  const { settlement } = settled.result;
  // A stored settlement names its request.
  if (!('request' in settlement) || typeof settlement.request !== 'string') return undefined;
  const payload = createSettledPayload(settled.request.spec, settlement.request, settlement);
  return createEventDraft(previous.call, 'request.settled', payload, time);
}

/** The request and result of a call of this operation that has succeeded. */
function findResult<Name extends OperationName>(
  operation: Name,
  { call, outcome }: FinishedCall,
): { request: OperationRequest<Name>; result: OperationResult<Name> } | undefined {
  if (call.operation !== operation || !('result' in outcome)) return undefined;
  return { request: call.request as OperationRequest<Name>, result: outcome.result as OperationResult<Name> };
}
