// Decides which control a JSON Schema gets. Whatever no control can hold exactly is edited as JSON.
import { isRecord, type Json, type JsonObject } from '../../src/json/json.js';
import { UPLOAD_ID } from '../../src/protocol/file-refs.js';

export interface Schema {
  type?: string | string[];
  title?: string;
  description?: string;
  default?: Json;
  enum?: Json[];
  const?: Json;
  anyOf?: Schema[];
  format?: string;
  pattern?: string;
  minLength?: number;
  maxLength?: number;
  properties?: Record<string, Schema>;
  additionalProperties?: Json;
  required?: string[];
  items?: Schema;
}

export type ControlKind = 'choice' | 'text' | 'number' | 'file' | 'object' | 'list' | 'json';

/** A field that may be null is edited like one that may be left out. */
export function unwrapNullable(schema: Schema): { schema: Schema; isNullable: boolean } {
  const { anyOf, type, ...rest } = schema;
  const variants = anyOf ?? (Array.isArray(type) ? type.map((name): Schema => ({ type: name })) : []);
  const others = variants.filter((variant) => variant.type !== 'null');
  if (others.length === variants.length) return { schema, isNullable: false };
  return { schema: { ...(others.length === 1 ? others[0] : { anyOf: others }), ...rest }, isNullable: true };
}

export const withoutDefault = ({ default: _default, ...schema }: Schema = {}): Schema => schema;

export function listChoices(schema: Schema): Json[] | undefined {
  if (schema.const !== undefined) return [schema.const];
  const lists = schema.anyOf?.map(listChoices);
  if (lists?.every((list) => list !== undefined)) return lists.flat(1);
  return schema.enum ?? (schema.type === 'boolean' ? [true, false] : undefined);
}

export function chooseControl(schema: Schema, value: Json | undefined): ControlKind {
  const { type, properties = {}, items } = schema;
  const holds = (fits: boolean): boolean => fits || value === undefined || value === null;
  // A crew's inputs have no schema, and are nearly always text.
  const isUntyped = Object.keys(schema).every((key) => key === 'description');
  if (listChoices(schema)) return 'choice';
  if ((type === 'string' || isUntyped) && holds(typeof value === 'string')) return 'text';
  if ((type === 'number' || type === 'integer') && holds(typeof value === 'number')) return 'number';
  if (properties.id?.pattern === UPLOAD_ID.source) return 'file';
  if (type === 'array' && items && holds(Array.isArray(value))) return 'list';
  const isClosed = Object.keys(properties).length > 0 && !isRecord(schema.additionalProperties);
  return type === 'object' && isClosed && holds(isRecord(value)) ? 'object' : 'json';
}

/** The schema's default. A required object or list without one begins empty. */
export function createInitialValue(schema: Schema, isRequired: boolean): Json | undefined {
  if (schema.default !== undefined) return schema.default;
  if (!isRequired) return undefined;
  if (unwrapNullable(schema).isNullable) return null;
  if (schema.type === 'array') return [];
  if (schema.type !== 'object' || chooseControl(schema, undefined) === 'file') return schema.const;
  const fields = Object.entries(schema.properties ?? {}).map(
    ([name, field]) => [name, createInitialValue(field, schema.required?.includes(name) ?? false)] as const,
  );
  return Object.fromEntries(fields.filter(([, value]) => value !== undefined)) as JsonObject;
}

/** Accepts only what means the same everywhere. `12,000` would be twelve in half of the world. */
export function parseNumber(text: string, isInteger: boolean): number {
  const number = Number(text);
  if (!/^\s*-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i.test(text) || !Number.isFinite(number))
    throw new Error('Write a number such as 1200.50, with no commas or spaces.');
  if (isInteger && !Number.isInteger(number)) throw new Error('Write a whole number.');
  return requireExact(number);
}

/** Refuses a number that would be sent as another one. */
export function parseJson(text: string): Json {
  return JSON.parse(text, (_name, value: Json) => (typeof value === 'number' ? requireExact(value) : value)) as Json;
}

function requireExact(number: number): number {
  if (Math.abs(number) > Number.MAX_SAFE_INTEGER) throw new Error('This number is too large to be exact.');
  return number;
}
