// The routes that list and decide the requests which runs put to people.

import { z } from 'zod';
import type { ClientContext } from '../../client/client-context.js';
import { fetchRunOwner, type RunDescription } from '../../client/describe-run.js';
import { listRequests } from '../../client/list-requests.js';
import { readRunStore } from '../../client/read-run-store.js';
import { readSharedStore } from '../../client/read-shared-store.js';
import type { Identity } from '../../define/options/http-options.js';
import { EvercrewError } from '../../errors.js';
import type { RequestClosure, RequestDetails } from '../../protocol/inbox.js';
import { type PendingRequest, REQUEST_KINDS } from '../../protocol/requests.js';
import { chooseTenant, hasRole, requireRun } from '../caller-scope.js';
import { explainUnsignable, requireOpenRequest, sendCallerDecision } from '../decide.js';
import { defineRoute } from '../route.js';
import { decisionFields, pageFields, tenantField, textSchema } from './input-schemas.js';
import { openRequestSchema, pageOf, requestDetailsSchema, verdictSchema } from './response-schemas.js';

/** A caller who cannot read runs sees a request only if their inbox would list it. */
function maySee(caller: Identity, { signatures, escalatedTo = [] }: PendingRequest): boolean {
  const roles = signatures?.roles.length ? [...signatures.roles, ...escalatedTo] : [];
  return hasRole(caller, 'read') || roles.length === 0 || roles.some((role) => caller.roles.includes(role));
}

/** A request can be announced before the run's memo names its store. It is then read from where the inbox is. */
async function readRequest(context: ClientContext, run: RunDescription, id: string) {
  const read = { run: run.key, id };
  if (run.memo?.store !== undefined) return readRunStore(context, run, 'request', read);
  return run.ended ? undefined : readSharedStore(context, 'request', read);
}

/** A terminated run withdraws nothing, and without a worker no event tells of an expiry. */
function findSilentClosure(
  { ended, description }: RunDescription,
  { expiresAt }: PendingRequest,
): RequestClosure | undefined {
  if (ended) return { at: (description.closeTime ?? new Date()).toISOString(), by: [] };
  return expiresAt && Date.parse(expiresAt) <= Date.now() ? { at: expiresAt, decision: 'expired', by: [] } : undefined;
}

export const REQUEST_ROUTES = [
  defineRoute({
    method: 'GET',
    path: '/v1/requests',
    operationId: 'listRequests',
    summary: "Lists the open requests that name one of the caller's roles, or none. An admin gets all.",
    roles: ['decide'],
    query: z.strictObject({ kind: z.enum(REQUEST_KINDS).optional(), tenant: tenantField, ...pageFields }),
    responses: {
      200: { description: 'One page, with the nearest deadline first.', schema: pageOf(openRequestSchema) },
    },
    async handle({ client, caller, query: { tenant, ...options } }) {
      const scope = {
        tenant: chooseTenant(caller, tenant),
        roles: hasRole(caller, 'admin') ? undefined : caller.roles,
      };
      const page = await listRequests(client.context, options, scope);
      return Response.json({ items: page, next: page.next });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/requests/{request}',
    operationId: 'getRequest',
    summary: 'Returns a request with what led to it, and how it was closed if it is no longer open.',
    roles: ['decide', 'read'],
    responses: { 200: { description: 'The request.', schema: requestDetailsSchema } },
    async handle(call) {
      const { client, caller, params } = call;
      const { description: run } = await requireRun(call, params.id);
      const request = await readRequest(client.context, run, params.request);
      if (!request || !maySee(caller, request))
        throw new EvercrewError('unknown_request', 'The run has no such request, or it is not for one of your roles.');
      return Response.json({
        ...request,
        runId: run.id,
        name: run.name,
        tenant: (await fetchRunOwner(client.context, run))?.tenant,
        closed: request.closed ?? findSilentClosure(run, request),
        objection: hasRole(caller, 'decide') ? explainUnsignable(call, request) : 'Deciding needs the role "decide".',
      } satisfies RequestDetails);
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs/{id}/requests/{request}',
    operationId: 'decide',
    summary: 'Decides a request.',
    roles: ['decide'],
    body: z.strictObject({
      ...decisionFields,
      digest: textSchema.describe('The digest of the request that the caller was shown.'),
    }),
    responses: {
      200: { description: 'The run has counted the decision. A quorum may need more.', schema: verdictSchema },
      202: { description: 'The decision is stored, and the run checks it when a worker runs.', schema: verdictSchema },
    },
    async handle(call) {
      const {
        params,
        body: { digest, ...decision },
      } = call;
      const { run } = await requireRun(call, params.id);
      const request = await requireOpenRequest(run, ({ id }) => id === params.request, JSON.stringify(params.request));
      if (digest !== request.digest)
        throw new EvercrewError(
          'digest_mismatch',
          'The digest is not that of the request, so the decision is about something else.',
        );
      const { confirmed } = await sendCallerDecision(call, run.id, request, decision);
      return Response.json({ accepted: confirmed, confirmed }, { status: confirmed ? 200 : 202 });
    },
  }),
];
