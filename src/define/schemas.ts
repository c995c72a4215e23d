import { z } from 'zod';
import { clip, type JsonObject } from '../plan/json.js';

/** The JSON Schema of what a model must write to satisfy `schema`. */
export function jsonSchemaOf(schema: z.ZodType): JsonObject {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest as JsonObject;
}

/** One line that names each field at fault. */
export function describeIssues(error: z.ZodError): string {
  const lines = error.issues.map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message));
  return clip(lines.join('; '), 1000);
}

const NOT_JSON = new Set(['bigint', 'date', 'file', 'function', 'map', 'nan', 'promise', 'set', 'symbol']);

/** The places in a schema whose values JSON cannot hold, as `path (type)`. */
export function nonJsonParts(schema: z.ZodType): string[] {
  const found = new Set<string>();
  z.toJSONSchema(schema, {
    io: 'input',
    unrepresentable: 'any',
    override: ({ zodSchema, path }) => {
      const { type } = zodSchema._zod.def;
      const fields = path.filter((_part, index) => path[index - 1] === 'properties');
      if (NOT_JSON.has(type)) found.add(`${fields.join('.')} (${type})`);
    },
  });
  return [...found];
}

/** The fields of an object schema, or nothing for any other schema. */
export function fieldsOf(schema: z.ZodType | undefined): Record<string, z.ZodType> | undefined {
  return schema?.def.type === 'object' ? (schema as z.ZodObject).shape : undefined;
}
