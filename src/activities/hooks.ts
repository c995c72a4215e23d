import type { Hooks } from '../define/hooks.js';
import { fail } from '../plan/failure.js';
import { isRecord } from '../plan/json.js';

type Facts<Name extends keyof Hooks> = Parameters<NonNullable<Hooks[Name]>>[0];

export function hasHook(layers: readonly (Hooks | undefined)[], name: keyof Hooks): boolean {
  return layers.some((hooks) => hooks?.[name] !== undefined);
}

/** Runs one hook of each layer in turn, each on what the one before left. `apply` takes in a change. */
export async function runHooks<Name extends keyof Hooks>(
  layers: readonly (Hooks | undefined)[],
  name: Name,
  given: Facts<Name>,
  apply: (facts: Facts<Name>, change: Record<string, unknown>) => Facts<Name> = (facts, change) => ({
    ...facts,
    ...change,
  }),
): Promise<Facts<Name>> {
  let facts = given;
  for (const hooks of layers) {
    const change = await (hooks?.[name] as ((facts: Facts<Name>) => unknown) | undefined)?.(facts);
    // Someone who returns false means no, and must not be taken to mean "go ahead".
    if (change === false) fail('refused', `The ${name} hook refused it.`);
    if (!isRecord(change)) continue;
    if (change.refuse !== undefined) fail('refused', `The ${name} hook refused it: ${change.refuse as string}`);
    facts = apply(facts, change);
  }
  return facts;
}
