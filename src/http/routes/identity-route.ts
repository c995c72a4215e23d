import { defineRoute } from '../route.js';
import { identitySchema } from './response-schemas.js';

export const IDENTITY_ROUTE = defineRoute({
  method: 'GET',
  path: '/v1/me',
  operationId: 'getIdentity',
  summary: "Returns the caller's name, tenant and roles.",
  roles: ['start', 'read', 'decide'],
  responses: { 200: { description: 'The identity.', schema: identitySchema } },
  handle: async ({ caller }) => Response.json(caller),
});
