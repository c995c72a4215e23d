// Builds the OpenAPI document from the route table, whose schemas are the ones that validate requests.

import { z } from 'zod';
import type { JsonObject } from '../json/json.js';
import type { ResponseSpec, Route } from './route.js';
import { errorSchema } from './routes/response-schemas.js';

function describePathParameter(name: string, path: string): string {
  if (name === 'id') return path.startsWith('/v1/chat/') ? 'The id of the chat.' : 'The id of the run.';
  if (name === 'request') return 'The id of the request.';
  if (name === 'span') return 'The "span" of an event.';
  if (path.includes('/messages/')) return 'The name of the .receive step.';
  return path.includes('/threads/') ? 'The name of the thread.' : 'The name of the flow, crew or agent.';
}

function toSchema(schema: z.ZodType, io: 'input' | 'output'): JsonObject {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' });
  return rest as JsonObject;
}

const toJsonContent = (schema: z.ZodType, io: 'input' | 'output'): JsonObject => ({
  'application/json': { schema: toSchema(schema, io) },
});

export function buildOpenApiDocument(routes: readonly Route[], basePath: string): JsonObject {
  const paths: Record<string, JsonObject> = {};
  for (const route of routes)
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: describeRoute(route) };
  return {
    openapi: '3.1.0',
    info: { title: 'Evercrew', version: '1', description: "Starts, follows and decides a project's runs." },
    servers: [{ url: basePath || '/' }],
    security: [{ bearer: [] }],
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer' } },
      responses: {
        Error: {
          description: 'The request was refused, or has failed.',
          content: toJsonContent(errorSchema, 'output'),
        },
      },
    },
  };
}

function describeRoute(route: Route): JsonObject {
  const { operationId, summary, roles, responses } = route;
  const requestBody = describeBody(route);
  return {
    operationId,
    summary,
    description: `Needs the role ${[...new Set([...roles, 'admin'])].join(' or ')}.`,
    parameters: listParameters(route),
    ...(requestBody && { requestBody }),
    responses: {
      ...Object.fromEntries(Object.entries(responses).map(([status, spec]) => [status, describeResponse(spec)])),
      default: { $ref: '#/components/responses/Error' },
    },
  };
}

function listParameters({ path, query, headers = {} }: Route): JsonObject[] {
  const text = { type: 'string', minLength: 1 };
  // A number in a query is text until it is parsed, so the parsed side describes it.
  const fields = (query && toSchema(query, 'output').properties) ?? {};
  return [
    ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name = '']) => ({
      name,
      in: 'path',
      required: true,
      description: describePathParameter(name, path),
      schema: text,
    })),
    ...Object.entries(fields as JsonObject).map(([name, schema]) => ({ name, in: 'query', schema })),
    ...Object.entries(headers).map(([name, description]) => ({
      name,
      in: 'header',
      description,
      schema: { type: 'string' },
    })),
  ];
}

function describeBody({ body, takesFiles }: Route): JsonObject | undefined {
  if (body) return { required: !body.safeParse({}).success, content: toJsonContent(body, 'input') };
  const file = { type: 'string', format: 'binary' };
  const form = { type: 'object', required: ['file'], properties: { file } };
  return (
    takesFiles && {
      required: true,
      content: { 'multipart/form-data': { schema: form }, 'application/octet-stream': { schema: file } },
    }
  );
}

function describeResponse({ description, schema, isStream }: ResponseSpec): JsonObject {
  if (isStream) return { description, content: { 'text/event-stream': {} } };
  return { description, ...(schema && { content: toJsonContent(schema, 'output') }) };
}
