// Calls the scorers on one run, and checks what they return.

import { inspect } from 'node:util';
import { type Duration, toMs } from '../../define/options/duration.js';
import { addTimeout, raceWithAbort } from '../../io/abort.js';
import { isRecord } from '../../json/json.js';
import { truncate } from '../../text.js';
import type { Scorer, ScorerArguments } from './scorer-types.js';

/** `score` is null if the scorer does not apply, or has failed. */
export interface ScoreResult {
  score: number | null;
  reason?: string;
  error?: string;
}

export async function scoreRun(
  scorers: Record<string, Scorer>,
  run: ScorerArguments,
  timeout: Duration,
  signal: AbortSignal,
): Promise<Record<string, ScoreResult>> {
  const { input, output, expected, trajectory } = run;
  const hasOutput = trajectory.status === 'completed' || trajectory.outcome !== undefined;
  const scores: [string, ScoreResult][] = [];
  for (const [name, scorer] of Object.entries(scorers)) {
    // Each scorer gets a copy, so that one that sorts a list cannot change what the next one sees.
    const call = async () => scorer({ ...run, ...structuredClone({ input, output, expected, trajectory }) });
    scores.push([name, hasOutput ? await callScorer(call, timeout, signal) : { score: 0 }]);
  }
  return Object.fromEntries(scores);
}

async function callScorer(call: () => Promise<unknown>, timeout: Duration, signal: AbortSignal): Promise<ScoreResult> {
  const limited = addTimeout(signal, Math.min(toMs(timeout), 2 ** 31 - 1));
  try {
    return toScoreResult(await raceWithAbort(call(), limited));
  } catch (error) {
    signal.throwIfAborted();
    if (limited.aborted) return { score: null, error: `It took longer than the --timeout of ${timeout}.` };
    return { score: null, error: error instanceof Error ? error.message || error.name : inspect(error) };
  }
}

function toScoreResult(returned: unknown): ScoreResult {
  if (returned === null) return { score: null };
  const { score, reason } = isRecord(returned) ? returned : { score: returned, reason: undefined };
  if (typeof score === 'boolean' || (typeof score === 'number' && score >= 0 && score <= 1))
    return { score: Number(score), ...(typeof reason === 'string' && { reason }) };
  return {
    score: null,
    error: `It returned ${truncate(inspect(returned), 200)}. Return a number from 0 to 1, a boolean, { score, reason }, or null to skip the case.`,
  };
}
