// Says where a replayed program has left the path that its log records.

import { isRecord, toCanonicalJson } from '../../json/json.js';
import { FailureError } from '../../protocol/failure.js';
import type { CallEntry, PythonError } from '../../protocol/program-log.js';
import { truncate } from '../../text.js';

type MadeCall = Pick<CallEntry, 'site' | 'description'>;

const NOUNS = { crew: 'kickoff', tool: 'call', question: 'request' };
const EXCERPT_LENGTH = 60;

export function createDivergence(what: string, stack?: string): FailureError {
  return new FailureError({
    code: 'python_diverged',
    message: `The program was replayed, and ${what}. No new call was made. Read outside data in a tool or a flow method, or roll the change back, and then fork the run.`,
    nonRetryable: true,
    stack,
  });
}

export function explainMissingCall(
  expected: CallEntry,
  instead: MadeCall | undefined,
  ending: { error?: PythonError } | undefined,
): FailureError {
  const missed = `did not repeat its ${nameCall(expected)}`;
  const [error] = ending?.error?.chain ?? [];
  if (error) return createDivergence(`${missed}. It raised ${error.name}: ${error.message}`, ending?.error?.traceback);
  if (!instead) return createDivergence(`${missed}. It ${ending ? 'ended' : 'waits for something else'} instead`);
  const isNamesake = nameCall(instead) === nameCall(expected);
  const difference = isNamesake ? findDifference(expected.description, instead.description, []) : undefined;
  return createDivergence(
    difference ? `${missed} as it was: ${difference}` : `${missed}. It made its ${nameCall(instead)} instead`,
  );
}

function nameCall({ site, description: { kind, name } }: MadeCall): string {
  return `${NOUNS[kind]} of "${truncate(name.trim(), 80)}"${site && ` at ${site}`}`;
}

function findDifference(before: unknown, after: unknown, path: string[]): string | undefined {
  if (toCanonicalJson(before ?? null) === toCanonicalJson(after ?? null)) return undefined;
  if (isContainer(before) && isContainer(after)) {
    for (const key of new Set([...Object.keys(before), ...Object.keys(after)])) {
      const difference = findDifference(before[key], after[key], [...path, key]);
      if (difference) return difference;
    }
  }
  const [old, now] = [JSON.stringify(before ?? null), JSON.stringify(after ?? null)];
  const start = Math.max(
    0,
    old.split('').findIndex((character, index) => character !== now[index]) - EXCERPT_LENGTH / 2,
  );
  const excerpt = (text: string): string => (start > 0 ? '…' : '') + truncate(text.slice(start), EXCERPT_LENGTH);
  return `${path.join('.')} was ${excerpt(old)}, and is now ${excerpt(now)}`;
}

function isContainer(value: unknown): value is Record<string, unknown> {
  return isRecord(value) || Array.isArray(value);
}
