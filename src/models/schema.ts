import { isRecord, type JsonObject } from '../plan/json.js';

/**
 * A schema without the patterns that a provider cannot compile to a grammar. One such pattern, as in zod's `email()`,
 * gets the whole request refused. Callers validate against the full schema, so nothing invalid gets through.
 */
export function withoutHardPatterns(schema: JsonObject): JsonObject {
  const hard = /\(\?|\\[^.]|^[^^]|[^$]$/;
  return JSON.parse(
    JSON.stringify(schema, (key, value: unknown) =>
      key === 'pattern' && typeof value === 'string' && hard.test(value) ? undefined : value,
    ),
  ) as JsonObject;
}

const strictKeywords = new Set(
  `type properties required additionalProperties items anyOf enum const description title $ref $defs pattern
   minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems`.split(/\s+/),
);

/** Whether OpenAI's strict mode accepts a schema: closed objects, no optional field, and few keywords. */
export function isStrict(schema: unknown): boolean {
  if (!isRecord(schema) || !Object.keys(schema).every((keyword) => strictKeywords.has(keyword))) return false;
  if ('$ref' in schema) return Object.keys(schema).length === 1;
  if (!('type' in schema || 'anyOf' in schema)) return false;
  const properties = isRecord(schema.properties) ? schema.properties : {};
  const types = [schema.type].flat();
  if (types.includes('object')) {
    const required = [schema.required].flat();
    if (schema.additionalProperties !== false) return false;
    if (!Object.keys(properties).every((name) => required.includes(name))) return false;
  }
  return [
    ...Object.values(properties),
    ...Object.values(isRecord(schema.$defs) ? schema.$defs : {}),
    ...(Array.isArray(schema.anyOf) ? schema.anyOf : []),
    ...(types.includes('array') ? [schema.items] : []),
  ].every(isStrict);
}
