// Validates the payloads of the `decide` and `send` signals. Anyone who can reach Temporal can send any payload, so
// these functions never throw. They return the reason for ignoring a signal as a string.

import { isRecord } from '../../json/json.js';
import {
  type Decision,
  MAX_NAME_LENGTH,
  matchOption,
  type PendingRequest,
  type ReceivedDecision,
  type RunMessage,
} from '../../protocol/requests.js';
import { quoteNames, truncate } from '../../text.js';

const MAX_DECISION_LENGTH = 128 * 1024;
/** 256 KB of data, and room for the name, the id and the nonce. */
const MAX_MESSAGE_LENGTH = 257 * 1024;
const MAX_MESSAGE_ID_LENGTH = 200;

const isString = (value: unknown): value is string => typeof value === 'string';
const isOptionalString = (value: unknown): boolean => value === undefined || value === null || isString(value);

/** Reads a text field of an unvalidated payload, truncated so that it is safe to keep and show. */
export function readShortField(payload: unknown, field: string): string | undefined {
  const value = isRecord(payload) ? payload[field] : undefined;
  return isString(value) ? truncate(value, 100) : undefined;
}

/** Returns the decision in a `decide` signal, or the reason why the payload is invalid. */
export function parseDecisionSignal(payload: unknown): ReceivedDecision | string {
  if (!isRecord(payload)) return 'The payload must be an object: {"request": ..., "digest": ..., "decision": ...}.';
  const { request, digest, decision, comment, data, args, by, signature, nonce, ...others } = payload;
  if (!isString(request) || !isString(digest) || !isString(decision)) {
    return `The payload needs ${quoteNames(['request', 'digest', 'decision'].filter((field) => !isString(payload[field])))} as text.`;
  }
  if (![comment, signature, nonce].every(isOptionalString)) return '"comment", "signature" and "nonce" must be text.';
  if (JSON.stringify(payload).length > MAX_DECISION_LENGTH) return 'The payload is over the limit of 128 KB.';
  // Only a short text is a name. Anything else under `by` is checked like a field that Evercrew does not know.
  const isName = isString(by) && by.length <= MAX_NAME_LENGTH;
  if (!isName && by !== undefined) others.by = by;
  return {
    request,
    digest,
    decision,
    comment: comment ?? undefined,
    data,
    args: args ?? undefined,
    by: isName ? by : undefined,
    signature: signature ?? undefined,
    nonce,
    otherFields: Object.keys(others).length > 0 ? others : undefined,
  } as ReceivedDecision;
}

/** Returns the reason why a decision does not fit an open request, or undefined if it fits. */
export function explainDecisionMismatch(
  decision: Decision,
  request: Pick<PendingRequest, 'digest' | 'options' | 'freeText'>,
  deadline: number | undefined,
  now: number,
): string | undefined {
  if (deadline !== undefined && now >= deadline) return 'The request has expired.';
  if (decision.digest !== request.digest)
    return 'The digest is not that of the request, so the decision is about something else.';
  if (request.freeText || matchOption(decision.decision, request.options)) return undefined;
  return `The decision ${JSON.stringify(truncate(decision.decision, 60))} is not one of ${quoteNames(request.options)}.`;
}

/** Returns the message in a `send` signal, or the reason why the payload is invalid. */
export function parseMessageSignal(payload: unknown): RunMessage | string {
  if (
    !isRecord(payload) ||
    !isString(payload.name) ||
    !isString(payload.id) ||
    payload.id === '' ||
    payload.id.length > MAX_MESSAGE_ID_LENGTH
  ) {
    return 'The payload must be {"name": ..., "id": ..., "data": ...}, with an id of 1 to 200 characters.';
  }
  if (JSON.stringify(payload).length > MAX_MESSAGE_LENGTH) return 'The message is over the limit of 256 KB.';
  return { name: payload.name, id: payload.id, data: payload.data } as RunMessage;
}
