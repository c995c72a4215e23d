import { z } from 'zod';
import { readUsage } from '../../client/read-usage.js';
import { USAGE_DIMENSIONS } from '../../protocol/usage.js';
import { chooseTenant } from '../caller-scope.js';
import { validate } from '../read-request.js';
import { defineRoute } from '../route.js';
import { tenantField, textSchema, timeField } from './input-schemas.js';
import { usageSchema } from './response-schemas.js';

export const USAGE_ROUTE = defineRoute({
  method: 'GET',
  path: '/v1/usage',
  operationId: 'getUsage',
  summary: 'Adds up model calls, tokens and cost.',
  roles: ['admin'],
  query: z.strictObject({
    since: timeField,
    until: timeField,
    by: textSchema.optional().describe(`Any of ${USAGE_DIMENSIONS.join(', ')}, with commas between them.`),
    tenant: tenantField,
  }),
  responses: { 200: { description: 'The totals.', schema: usageSchema } },
  async handle({ client, caller, query }) {
    const by = validate(z.array(z.enum(USAGE_DIMENSIONS)), query.by?.split(',') ?? [], '"by"');
    return Response.json(await readUsage(client.context, { ...query, by, tenant: chooseTenant(caller, query.tenant) }));
  },
});
