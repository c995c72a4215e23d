// Sends a caller's decision. It bears the caller's verified name, and the client's own approver key is never used.

import type { Run } from '../client/run-handle.js';
import { type DecisionOptions, sendDecision } from '../client/send-decision.js';
import type { Delivery } from '../client/send-signal.js';
import { EvercrewError } from '../errors.js';
import { matchOption, type PendingRequest } from '../protocol/requests.js';
import { type SignedStatement, signForCaller } from '../security/approvals/signatures.js';
import { quoteNames } from '../text.js';
import { hasRole, requireRole } from './caller-scope.js';
import type { RouteCall } from './route.js';

export type CallerDecision = Pick<DecisionOptions, 'args' | 'comment' | 'data' | 'signature'> & { decision: string };

export function sendCallerDecision(
  call: RouteCall,
  runId: string,
  request: PendingRequest,
  { decision, ...options }: CallerDecision,
): Promise<Delivery> {
  const { client, caller, signingKey } = call;
  requireRole(caller, ['decide']);
  if (!request.freeText && !matchOption(decision, request.options))
    throw new EvercrewError('bad_decision', `The decision must be one of ${quoteNames(request.options)}.`);
  if (options.signature === undefined) {
    const objection = explainUnsignable(call, request);
    if (objection) throw new EvercrewError('forbidden', objection);
  }
  const sign = (statement: SignedStatement): string | undefined =>
    signingKey && signForCaller(statement, caller, signingKey);
  return sendDecision(client.context, runId, request, decision, { ...options, by: caller.name }, sign);
}

/** Whether the caller's login alone can decide the request. The worker has the last word. */
export function mayDecide(call: RouteCall, request: PendingRequest): boolean {
  return (
    hasRole(call.caller, 'decide') &&
    !explainUnsignable(call, request) &&
    !request.signatures?.given.includes(call.caller.name)
  );
}

export function explainUnsignable(
  { caller, signingKey }: RouteCall,
  { signatures, escalatedTo = [], editable }: PendingRequest,
): string | undefined {
  if (!signatures) return undefined;
  if (!signingKey)
    return 'The project demands signatures, and this server has no key with which to sign for you. Send a "signature".';
  const roles = [...signatures.roles, ...escalatedTo];
  // An edit may change which roles decide.
  if (signatures.roles.length === 0 || editable || roles.some((role) => caller.roles.includes(role))) return undefined;
  return `Deciding this request needs one of the roles ${quoteNames(roles)}.`;
}

export async function requireOpenRequest(
  run: Run,
  matches: (request: PendingRequest) => boolean,
  subject: string,
): Promise<PendingRequest> {
  const found = (await run.status()).pending.filter(matches);
  if (found.length > 1)
    throw new EvercrewError('bad_decision', `${subject} matches several requests. Give the id of one.`);
  if (found[0]) return found[0];
  throw new EvercrewError(
    'unknown_request',
    `${subject} matches no open request of the run. It may have been decided, or have expired.`,
  );
}
