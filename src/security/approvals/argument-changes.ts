// Which arguments a decision changes, and which it may change.

import { getOwn, isRecord, type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';

/** Returns the fields of `edit` that differ from `proposed`, or nothing if there are none. A form may send them all. */
export function findChanges(proposed: Json | undefined, edit: Json | undefined): JsonObject | undefined {
  if (!isRecord(edit)) return undefined;
  const before = isRecord(proposed) ? proposed : {};
  const changed = Object.entries(edit).filter(([name, value]) => !isSameValue(getOwn(before, name), value));
  return changed.length > 0 ? Object.fromEntries(changed) : undefined;
}

/** Lists the fields that one object lacks, or in which the two differ. */
export function listDifferentFields(a: JsonObject, b: JsonObject): string[] {
  return [...new Set([...Object.keys(a), ...Object.keys(b)])].filter(
    (name) => !isSameValue(getOwn(a, name), getOwn(b, name)),
  );
}

/** The fields that both the run's frozen policy and the deployed one let an approver edit. */
export function intersectEditable(
  fields: string[],
  ...policies: (boolean | readonly string[] | undefined)[]
): string[] {
  const named = policies.flatMap((policy) => (typeof policy === 'object' ? policy : []));
  const isEditable = (name: string): boolean =>
    policies.every((policy) => policy === true || (policy && policy.includes(name)));
  return [...new Set([...fields, ...named])].filter(isEditable);
}

function isSameValue(a: Json | undefined, b: Json | undefined): boolean {
  return (a === undefined) === (b === undefined) && toCanonicalJson(a) === toCanonicalJson(b);
}
