import type { Hooks } from '../../define/hooks.js';
import { describeIssues } from '../../define/schemas.js';
import type { Tool } from '../../define/tool.js';
import { fail } from '../../plan/failure.js';
import { canonical, type Json, type JsonObject } from '../../plan/json.js';
import { toJson } from '../../plan/json-value.js';
import { DEFAULT_TIMEOUT_MS } from '../../plan/policy.js';
import { shortKey } from '../../secrets/digest.js';
import type { RecordKinds } from '../../store/records.js';
import type { Bench } from '../bench.js';
import { hasHook, runHooks } from '../hooks.js';
import { looseJson, withTimeout } from '../user-code.js';

export interface Arguments {
  /** With defaults filled in and unknown keys dropped: what an approver sees, and what digests cover. */
  normal: JsonObject;
  /** A fresh copy for the tool's own functions. */
  parsed(): Promise<unknown>;
}

export async function parseArguments(tool: Tool, given: unknown): Promise<unknown> {
  const parsed = await tool.input.safeParseAsync(given);
  return parsed.success
    ? parsed.data
    : fail('bad_arguments', `The arguments for ${tool.name} are not valid: ${describeIssues(parsed.error)}`);
}

function isPlainJson(value: unknown): boolean {
  try {
    toJson(value, '');
    return true;
  } catch {
    return false;
  }
}

/**
 * Passes a call's arguments through the hooks and the schema. With `fixed`, the first outcome is stored and stands,
 * so that a hook or a default that gives another value each time cannot change a call after its approval.
 */
export async function prepareArguments(
  bench: Bench,
  { tool, agent, hooks, fixed }: { tool: Tool; agent?: string; hooks: (Hooks | undefined)[]; fixed: boolean },
  raw: Json | undefined,
): Promise<Arguments> {
  const { records } = bench.store;
  const name = `${bench.call.key}@${bench.call.epoch}/${canonical(raw)}`;
  const prepare = async (signal: AbortSignal): Promise<RecordKinds['arguments']> => {
    let given: Json = raw ?? {};
    if (hasHook(hooks, 'beforeToolCall')) {
      const facts = {
        ...(await bench.context(shortKey(name), signal)),
        tool: tool.name,
        agent,
        args: given as JsonObject,
      };
      given = toJson((await runHooks(hooks, 'beforeToolCall', facts)).args, 'args');
    }
    const parsed = await parseArguments(tool, given);
    return { normal: looseJson(parsed) ?? {}, given: isPlainJson(parsed) ? undefined : given };
  };

  const limit = { timeoutMs: DEFAULT_TIMEOUT_MS, what: `Preparing the arguments for ${tool.name}` };
  let prepared = fixed ? await records.get('arguments', name) : undefined;
  if (!prepared) {
    prepared = await withTimeout(bench.signals.interrupted, limit, prepare);
    if (fixed) prepared = await records.putOnce('arguments', name, bench.call.run.key, prepared);
  }
  const { normal, given } = prepared;
  const parsed = async (): Promise<unknown> => {
    if (given === undefined) return structuredClone(normal);
    const again = await parseArguments(tool, given);
    if (canonical(looseJson(again)) === canonical(normal)) return again;
    return fail(
      'bad_arguments',
      `The schema of ${tool.name} gives other values each time for the same arguments, so the call was not made.`,
    );
  };
  return { normal: normal as JsonObject, parsed };
}
