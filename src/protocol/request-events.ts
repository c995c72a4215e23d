// The payloads of the events that open and settle a request. The root's broker or a worker may write either event.

import { formatDeadline, matchOption, type RequestSpec, type Settlement } from './requests.js';
import type { EventPayloads } from './run-events.js';

export function createOpenedPayload(
  { kind, tool }: RequestSpec,
  { id, deadline }: { id: string; deadline?: number },
): EventPayloads['request.opened'] {
  return { request: id, kind, tool, expiresAt: formatDeadline(deadline) };
}

/** Events hold no content, so free text is reported as `text`. `moot` means that no decision was needed after all. */
export function createSettledPayload(
  { kind, options, freeText }: RequestSpec,
  request: string,
  settlement: Settlement,
): EventPayloads['request.settled'] {
  if (settlement.expired) return { request, kind, decision: 'expired', by: [] };
  const decision = matchOption(settlement.decision, options) ?? (freeText ? 'text' : 'moot');
  const { by, claimedBy, args } = settlement;
  return { request, kind, decision, by, claimedBy, edited: args && Object.keys(args) };
}
