// Detects an approval whose `data` tries to edit the call's arguments. Only a decision's `args` can change a call, so
// such an approval must be refused: the approver would believe in an edit that never happens.
// The search is deliberately broad, because a wrong refusal costs less than a wrong payment.
import { isRecord, type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';

interface Comparison {
  /** A part of the decision's data. */
  given: Json;
  /** A part of the call's arguments. */
  actual: Json;
  /** The argument that `given` stands for. Without a name, `given` is searched for the fields of `actual`. */
  name?: string;
}

/** Maps a normalised field name to the distinct values of its least nested occurrences. */
type FieldIndex = Map<string, { name: string; depth: number; values: Map<string, Json> }>;

/**
 * Returns the name of an argument to which `data` gives another value. Each field of the data is compared with the
 * argument of the same name, however either is nested or wrapped.
 */
export function findEditedArgument(data: Json, args: Json): string | undefined {
  const indexCache = new Map<Json, FieldIndex>();
  // The loop also visits what it appends. A queue is used because deep data would overflow the stack of a recursion.
  const queue: Comparison[] = [{ given: data, actual: args }];
  for (const comparison of queue) {
    const { actual, name } = comparison;
    const given = isScalar(actual) ? comparison.given : parseEmbeddedJson(comparison.given);
    if (name !== undefined && !(isRecord(given) && isRecord(actual))) {
      if (Array.isArray(given) && Array.isArray(actual) && given.length === actual.length) {
        for (const [index, item] of given.entries()) queue.push({ given: item, actual: actual[index] as Json, name });
      } else if (!isScalar(given) || !isScalar(actual) || String(given) !== String(actual)) {
        return name;
      }
    } else if (Array.isArray(given)) {
      for (const item of given) queue.push({ given: item, actual });
    } else if (isRecord(given)) {
      for (const [field, value] of listFields(given, actual))
        queue.push(...pairField(field, value, actual, indexCache));
    }
  }
  return undefined;
}

/** Pairs one field of the data with the arguments that it may stand for. */
function pairField(field: string, given: Json, actual: Json, indexCache: Map<Json, FieldIndex>): Comparison[] {
  if (isRecord(actual) && Object.hasOwn(actual, field)) {
    const direct = { given, actual: actual[field] as Json, name: field };
    // The field may also be a wrapper that happens to have an argument's name, as in `{ input: { amount: 850 } }`.
    return isRecord(given) ? [direct, { given: omitSharedFields(given, actual[field]), actual }] : [direct];
  }
  const index = indexCache.get(actual) ?? indexFields(actual);
  indexCache.set(actual, index);
  const match = index.get(normalizeFieldName(field));
  if (!match) return [{ given, actual }];
  return [...match.values.values()].map((value) => ({ given, actual: value, name: match.name }));
}

/**
 * Lists an object's fields. A patch such as `{ path: '/amount', value: 850 }` also counts as the field that it names,
 * unless the arguments have a `value` field of their own.
 */
function listFields(data: JsonObject, actual: Json): [string, Json][] {
  const target = data.path ?? data.field;
  const isPatch = typeof target === 'string' && data.value !== undefined && !(isRecord(actual) && 'value' in actual);
  return isPatch ? [...Object.entries(data), [target, data.value as Json]] : Object.entries(data);
}

function indexFields(root: Json): FieldIndex {
  const index: FieldIndex = new Map();
  // The walk is breadth first, so the first occurrence of a name is the least nested.
  const queue: [Json, number][] = [[root, 0]];
  for (const [node, depth] of queue) {
    if (Array.isArray(node)) for (const item of node) queue.push([item, depth + 1]);
    for (const [name, value] of isRecord(node) ? Object.entries(node) : []) {
      const field = index.get(normalizeFieldName(name)) ?? { name, depth, values: new Map<string, Json>() };
      index.set(normalizeFieldName(name), field);
      // Two distinct values are enough: any given value differs from at least one of them.
      if (field.depth === depth && field.values.size < 2) field.values.set(toCanonicalJson(value), value);
      queue.push([value, depth + 1]);
    }
  }
  return index;
}

/** `payment.amount`, `/payment/amount`, `Amount` and `a_mount` all name the field `amount`. */
function normalizeFieldName(name: string): string {
  return (name.split(/[./]/).at(-1) || name).toLowerCase().replace(/[\s_-]/g, '');
}

/** A tool call's arguments are often passed on as JSON inside a string. */
function parseEmbeddedJson(value: Json): Json {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value) as Json;
  } catch {
    return value;
  }
}

function omitSharedFields(data: JsonObject, other: Json | undefined): Json {
  return Object.fromEntries(Object.entries(data).filter(([name]) => !(isRecord(other) && Object.hasOwn(other, name))));
}

function isScalar(value: Json): value is null | boolean | number | string {
  return typeof value !== 'object' || value === null;
}
