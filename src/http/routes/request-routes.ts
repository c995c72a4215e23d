// The routes that list and decide the requests which runs put to people.

import { z } from 'zod';
import { listRequests } from '../../client/list-requests.js';
import { EvercrewError } from '../../errors.js';
import { REQUEST_KINDS } from '../../protocol/requests.js';
import { chooseTenant, hasRole, requireRun } from '../caller-scope.js';
import { requireOpenRequest, sendCallerDecision } from '../decide.js';
import { defineRoute } from '../route.js';
import { decisionFields, pageFields, tenantField, textSchema } from './input-schemas.js';
import { openRequestSchema, pageOf, verdictSchema } from './response-schemas.js';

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
