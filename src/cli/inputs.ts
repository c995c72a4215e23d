import type { z } from 'zod';
import type { Entry } from '../define/catalogue.js';
import { requireInputs } from '../define/input.js';
import { inputsOf } from '../define/plan-crew.js';
import { fieldsOf, jsonSchemaOf } from '../define/schemas.js';
import { readText } from '../files/text.js';
import { quoted } from '../plan/failure.js';
import { clip, isRecord, type Json, type JsonObject, own } from '../plan/json.js';
import { chooseEntry, loadedParts } from './config.js';
import type { Session } from './session.js';
import { badUsage } from './usage.js';

export interface InputOptions {
  input?: string[];
  inputs?: string;
  /** The file whose rows hold the other inputs. */
  each?: string;
}

export interface Target {
  name: string;
  /** Missing when there is no project here, only an outside server. */
  entry: Entry | undefined;
  /** The inputs that it is known to use. */
  fields: string[];
  input: JsonObject;
}

/** What a command line asks to start, and with which input. */
export async function readTarget(session: Session, given: string | undefined, options: InputOptions): Promise<Target> {
  const project = await session.projectIfAny();
  const entry = project && chooseEntry(project, given);
  const name = entry?.plan.name ?? given;
  if (name === undefined)
    throw badUsage('Name the flow, crew or agent, as there is no config file here to find it in.');

  const schema = entry?.kind === 'flow' ? entry.definition.input : undefined;
  const fields = entry?.kind === 'crew' ? inputsOf(entry.definition) : Object.keys(fieldsOf(schema) ?? {});
  const pairs = readPairs('--input', options.input, schema);
  const unknown = Object.keys(pairs).filter((field) => fields.length > 0 && !fields.includes(field));
  if (unknown.length > 0) {
    session.output.note(
      { yellow: 'warning: ' },
      `"${name}" names no input ${quoted(unknown)}. It names ${quoted(fields)}.`,
    );
  }
  const input = { ...loadedParts(entry).defaults, ...(await readObject('--inputs', options.inputs)), ...pairs };
  // A hook may supply what is missing, but a CrewAI folder has none that does more than fill in its defaults.
  const hooked = project?.hooks?.beforeKickoff || (entry?.kind === 'crew' && entry.definition.hooks?.beforeKickoff);
  if (entry?.kind !== 'crew' || options.each !== undefined || (hooked && !session.place.crewai)) {
    return { name, entry, fields, input };
  }
  return { name, entry, fields, input: await completeInput(session, name, fields, input) };
}

/** Asks for a crew's missing inputs in a terminal, and elsewhere lists them all in one error. */
async function completeInput(session: Session, name: string, fields: string[], given: JsonObject): Promise<JsonObject> {
  let input = given;
  for (const field of session.output.interactive ? fields : []) {
    if (own(input, field) !== undefined) continue;
    const { askInput } = await import('./prompts.js');
    input = { ...input, [field]: await askInput(session, field) };
  }
  requireInputs(`Crew "${name}"`, fields, input);
  return input;
}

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
