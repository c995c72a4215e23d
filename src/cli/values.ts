// JSON and name=value pairs, as they are typed on a command line.
import type { z } from 'zod';
import { jsonSchemaOf } from '../define/schemas.js';
import { readText } from '../files/text.js';
import { clip, isRecord, type Json, type JsonObject, own } from '../plan/json.js';
import { badUsage } from './usage.js';

/** JSON as it was typed, or from the file after an `@`. */
export async function readJson(what: string, given: string): Promise<Json> {
  const path = given.startsWith('@') ? given.slice(1) : undefined;
  const text = path === undefined ? given : await readText(path);
  try {
    return JSON.parse(text) as Json;
  } catch (error) {
    const hint = path === undefined ? ` Quote it for the shell, as in '{"a":"b"}' or '"text"', or give @file.` : '';
    throw badUsage(`${path ?? what} is not JSON: ${(error as Error).message}.${hint}`);
  }
}

export async function readObject(what: string, given: string | undefined): Promise<JsonObject> {
  const value = given === undefined ? {} : await readJson(what, given);
  if (isRecord(value)) return value as JsonObject;
  throw badUsage(`${what} must be a JSON object, such as '{"topic":"tides"}'.`);
}

/** Reads `name=value` pairs, each as the type that the schema gives that name, or else as text. */
export function readPairs(what: string, pairs: string[] | undefined, schema: z.ZodType | undefined): JsonObject {
  const texts = new Map<string, string>();
  for (const pair of pairs ?? []) {
    const at = pair.indexOf('=');
    const name = pair.slice(0, Math.max(at, 0)).trim();
    if (name === '') throw badUsage(`${what} takes name=value, not ${JSON.stringify(clip(pair, 80))}.`);
    if (texts.has(name)) throw badUsage(`${what} gives "${name}" twice. For a list, write ${name}='["a","b"]'.`);
    texts.set(name, pair.slice(at + 1));
  }
  const { properties, additionalProperties } = schema ? jsonSchemaOf(schema) : ({} as JsonObject);
  const fields = isRecord(properties) ? (properties as JsonObject) : {};
  return Object.fromEntries(
    [...texts].map(([name, text]) => [name, convert(text, typesOf(own(fields, name) ?? additionalProperties))]),
  );
}

function typesOf(schema: Json | undefined): Json[] {
  if (!isRecord(schema)) return ['string'];
  const choices = schema.anyOf ?? schema.oneOf;
  if (Array.isArray(choices)) return choices.flatMap(typesOf);
  if (Array.isArray(schema.enum)) return schema.enum.map((value) => typeof value);
  return schema.type === undefined ? [schema.$ref || schema.allOf ? 'object' : 'string'] : [schema.type].flat();
}

/** What does not fit stays text, for the schema to refuse by name. */
function convert(given: string, types: Json[]): Json {
  if (types.includes('string')) return given;
  const text = given.trim();
  const numeric = types.includes('number') || types.includes('integer');
  if (numeric && /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text)) return Number(text);
  if (types.includes('boolean') && /^(true|yes|1|false|no|0)$/i.test(text)) return /^(true|yes|1)$/i.test(text);
  try {
    return JSON.parse(text) as Json;
  } catch {
    return text;
  }
}
