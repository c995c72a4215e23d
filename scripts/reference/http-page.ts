import { buildOpenApiDocument } from '../../src/http/openapi.js';
import { ROUTES } from '../../src/http/routes/route-table.js';
import { code, linkToHeading, listAlternatives, listItem, paragraph, table, WIDTH } from './markdown.js';

// The parts of OpenAPI and JSON Schema that the document uses.
interface Schema {
  type?: string | string[];
  description?: string;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  items?: Schema;
  properties?: Record<string, Schema>;
  required?: string[];
  minimum?: number;
  maximum?: number;
  format?: string;
}
type Content = Record<string, { schema?: Schema }>;
interface Operation {
  summary: string;
  description: string;
  parameters: { name: string; in: string; description?: string; schema: Schema }[];
  requestBody?: { content: Content };
  responses: Record<string, { description?: string; content?: Content }>;
}

export function renderHttpPage(): string[] {
  const paths = buildOpenApiDocument(ROUTES, '').paths as unknown as Record<string, Record<string, Operation>>;
  const routes = ROUTES.map(({ method, path }) => ({
    heading: code(`${method} ${path}`),
    operation: paths[path]![method.toLowerCase()]!,
  }));
  return [
    '# HTTP API',
    paragraph(`This page lists every route of the HTTP API, which \`evercrew serve\`, \`evercrew dev\` and
      [\`createHandler()\`](api.md#createhandler) serve. \`GET /openapi.json\` returns the same as an OpenAPI 3.1 document
      with the full schemas. \`GET /healthz\` answers 200, or 503 during a shutdown, and \`GET /\` serves the console.`),
    paragraph(`Those three need no credentials. Every other route does, usually as \`Authorization: Bearer ...\`. Bodies are
      JSON unless a route says otherwise, and a \`?\` marks an optional field. A request that fails is answered with
      \`{ "error": { "code", "message" } }\`, and [Error codes](errors.md) gives the status of each code.`),
    table(
      ['Route', 'What it does'],
      routes.map(({ heading, operation }) => [linkToHeading(heading), operation.summary]),
    ),
    ...routes.flatMap(({ heading, operation }) => [`## ${heading}`, ...renderOperation(operation)]),
  ];
}

function renderOperation({ summary, description, parameters, requestBody, responses }: Operation): string[] {
  const { schema: body } = requestBody?.content['application/json'] ?? {};
  const inputs = [
    ...parameters.map((parameter) => [
      code(parameter.in === 'path' ? parameter.name : `${parameter.name}?`),
      parameter.in,
      describeType(parameter.schema),
      parameter.description ?? parameter.schema.description ?? '',
    ]),
    ...listFields(body).map(([name, schema]) => [code(name), 'body', describeType(schema), schema.description ?? '']),
  ];
  const answers = Object.entries(responses).filter(([status]) => status !== 'default');
  return [
    paragraph(
      `${summary} It needs the role ${listAlternatives(description.match(/\b(start|read|decide|admin)\b/g)!.map(code))}.`,
    ),
    table(['Name', 'In', 'Type', 'Notes'], inputs),
    requestBody && !body
      ? paragraph(`The body is ${listAlternatives(Object.keys(requestBody.content).map(code))}.`)
      : '',
    ...answers.flatMap(([status, { description: meaning, content = {} }]) => [
      paragraph(`**${status}:** ${meaning === summary ? '' : meaning} ${describeBody(content)}`),
      renderFields(content['application/json']?.schema, 0).join('\n'),
    ]),
  ];
}

function describeBody(content: Content): string {
  if ('text/event-stream' in content) return 'The content type is `text/event-stream`.';
  const { schema } = content['application/json'] ?? {};
  if (!schema) return '';
  const kind = schema.items ? 'a list of objects' : 'an object';
  return `The body is ${kind}${listFields(schema).length > 0 ? ' with these fields:' : '.'}`;
}

function listFields(schema: Schema | undefined): [name: string, schema: Schema][] {
  const { properties = {}, required = [] } = schema?.items ?? schema ?? {};
  return Object.entries(properties).map(([name, field]) => [required.includes(name) ? name : `${name}?`, field]);
}

/** An object whose fields have nothing more to tell takes one line. */
function renderFields(schema: Schema | undefined, depth: number): string[] {
  return listFields(schema).flatMap(([name, field]) => {
    const fields = listFields(field);
    const outline = `{ ${fields.map(([inner]) => inner).join(', ')} }`;
    const isPlain = fields.every(([, inner]) => !inner.description && !inner.enum && listFields(inner).length === 0);
    const isInline = fields.length > 0 && isPlain && outline.length < WIDTH - 30;
    const type = isInline ? `${field.items ? 'list of ' : ''}${code(outline)}` : describeType(field);
    const line = listItem(`${code(name)}: ${type}${field.description ? `. ${field.description}` : ''}`, depth);
    return isInline ? [line] : [line, ...renderFields(field, depth + 1)];
  });
}

function describeType(schema: Schema): string {
  const { type = 'any JSON', items, minimum = -Infinity, maximum = Infinity } = schema;
  const values = 'const' in schema ? [schema.const] : schema.enum;
  if (values) return listAlternatives(values.map((value) => code(String(value))));
  const branches = schema.anyOf ?? schema.oneOf;
  if (branches) return listAlternatives([...new Set(branches.map(describeType))]);
  if (items)
    return `list of ${describeType(items)
      .replace(/^(string|object|number|integer)$/, '$1s')
      .replace('any JSON', 'JSON values')}`;
  // Zod bounds every integer by the safe range, which tells a reader nothing.
  const isBounded = Math.max(-minimum, maximum) < Number.MAX_SAFE_INTEGER;
  return listAlternatives([type].flat()) + (isBounded ? ` from ${minimum} to ${maximum}` : '');
}
