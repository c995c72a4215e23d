// Parses the JSON and the name=value pairs that are typed on a command line. The `label` parameters name the flag or
// file in error messages.
import type { z } from 'zod';
import { describeInexactNumber, findUnrepresentableNumber } from '../../define/schema/json-schema-paths.js';
import { isZodSchema } from '../../define/schema/zod-internals.js';
import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import { readText } from '../../io/files/read-text.js';
import {
  type ExactJson,
  type InexactNumber,
  isDecimalNumber,
  isExactNumber,
  parseExactJson,
} from '../../json/exact-json.js';
import { getOwn, isRecord, type Json, type JsonObject } from '../../json/json.js';
import { truncate } from '../../text.js';
import { createUsageError } from './usage-error.js';

type AnySchema = z.ZodType | JsonObject;

const asJsonSchema = (schema: AnySchema): JsonObject =>
  isZodSchema(schema) ? toJsonSchema(schema as z.ZodType) : (schema as JsonObject);

/** Throws if a number has more digits than JavaScript can hold, unless the schema accepts that field as a string. */
export function requireExactNumbers(label: string, inexact: InexactNumber[], schema: AnySchema | undefined): void {
  const lossy = inexact.length > 0 && findUnrepresentableNumber({ inexact }, schema && asJsonSchema(schema));
  if (lossy)
    throw createUsageError(
      `${label}: ${describeInexactNumber(lossy)}. Round it, or make it a z.string() in the schema.`,
    );
}

/** Parses inline JSON, or the file that `@path` names. A number that would lose digits is read as a string. */
export async function readJsonArgument(
  label: string,
  argument: string,
  findSchema?: () => Promise<z.ZodType | undefined>,
): Promise<Json> {
  const path = argument.startsWith('@') ? argument.slice(1) : undefined;
  const text = path === undefined ? argument : await readText(path);
  let parsed: ExactJson;
  try {
    parsed = parseExactJson(text);
  } catch (error) {
    const hint = path === undefined ? ` Quote it for the shell, as in '{"a":"b"}' or '"text"', or give @file.` : '';
    throw createUsageError(`${path ?? label} is not JSON: ${(error as Error).message}.${hint}`);
  }
  if (parsed.inexact.length > 0) requireExactNumbers(path ?? label, parsed.inexact, await findSchema?.());
  return parsed.value;
}

export async function readObjectArgument(
  label: string,
  argument: string | undefined,
  schema?: z.ZodType,
): Promise<JsonObject> {
  const value = argument === undefined ? {} : await readJsonArgument(label, argument, async () => schema);
  if (isRecord(value)) return value as JsonObject;
  throw createUsageError(`${label} must be a JSON object, such as '{"topic":"tides"}'.`);
}

export function splitPair(label: string, pair: string, form = 'name=value'): [name: string, value: string] {
  const separator = pair.indexOf('=');
  const name = pair.slice(0, Math.max(separator, 0)).trim();
  if (name === '') throw createUsageError(`${label} takes ${form}, not ${JSON.stringify(truncate(pair, 80))}.`);
  return [name, pair.slice(separator + 1)];
}

/** Parses `name=value` pairs. Each value is coerced to the type that the schema gives its name, or stays a string. */
export function parsePairs(label: string, pairs: string[] | undefined, schema: AnySchema | undefined): JsonObject {
  const texts = new Map<string, string>();
  for (const pair of pairs ?? []) {
    const [name, text] = splitPair(label, pair);
    if (texts.has(name))
      throw createUsageError(`${label} gives "${name}" twice. For a list, write ${name}='["a","b"]'.`);
    texts.set(name, text);
  }
  const { properties, additionalProperties } = schema ? asJsonSchema(schema) : ({} as JsonObject);
  const fields = isRecord(properties) ? (properties as JsonObject) : {};
  return Object.fromEntries(
    [...texts].map(([name, text]) => {
      const { value, inexact } = coerceValue(text, listSchemaTypes(getOwn(fields, name) ?? additionalProperties));
      requireExactNumbers(
        label,
        inexact.map(({ path, written }) => ({ path: [name, ...path], written })),
        schema,
      );
      return [name, value];
    }),
  );
}

/** Lists the JSON types that a field accepts. An unknown or untyped field counts as a string. */
function listSchemaTypes(schema: Json | undefined): Json[] {
  if (!isRecord(schema)) return ['string'];
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return choices.flatMap(listSchemaTypes);
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => typeof value);
  return schema.type === undefined ? [schema.$ref || schema.allOf ? 'object' : 'string'] : [schema.type].flat();
}

/** A value that fits none of the types stays a string, so that schema validation rejects it and names the field. */
function coerceValue(argument: string, types: Json[]): ExactJson {
  if (types.includes('string')) return { value: argument, inexact: [] };
  const text = argument.trim();
  const numeric = types.includes('number') || types.includes('integer');
  if (numeric && isDecimalNumber(text))
    return isExactNumber(text)
      ? { value: Number(text), inexact: [] }
      : { value: text, inexact: [{ path: [], written: text }] };
  if (types.includes('boolean') && /^(true|yes|1|false|no|0)$/i.test(text))
    return { value: /^(true|yes|1)$/i.test(text), inexact: [] };
  try {
    return parseExactJson(text);
  } catch {
    return { value: text, inexact: [] };
  }
}
