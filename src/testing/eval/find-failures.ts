// Decides whether an eval has passed.

import { getOwn } from '../../json/json.js';
import { formatCount, formatNumber } from '../../text.js';
import type { EvalScores, ScorerReport } from './eval-report.js';
import { ROUNDING_ERROR } from './statistics.js';

export interface EvalFailure {
  code: 'budget_spent' | 'scorer_error' | 'no_output' | 'no_scores' | 'not_comparable' | 'below_threshold' | 'worse';
  scorer?: string;
  message: string;
}

/** The JSON report. Users' scripts read it, so its field names are fixed. */
export interface EvalReport extends EvalScores {
  eval: 1;
  passed: boolean;
  failures: EvalFailure[];
}

export function toReport(scores: EvalScores): EvalReport {
  const failures = [...findGaps(scores), ...scores.scorers.flatMap(findLowScores)];
  return { eval: 1, passed: failures.length === 0, failures, ...scores };
}

/** Whether every score that was asked for has been given. */
export const isComplete = ({ failures }: EvalReport): boolean =>
  failures.every(({ code }) => code !== 'budget_spent' && code !== 'scorer_error');

/** A baseline that replaced itself after a failed comparison would let the same code pass at the next try. */
export const isFitAsBaseline = ({ failures }: EvalReport, replacesBaseline: boolean): boolean =>
  failures.every(
    ({ code }) => code === 'below_threshold' || (!replacesBaseline && (code === 'worse' || code === 'not_comparable')),
  );

export const isBelow = (score: number, threshold: number): boolean => score < threshold - ROUNDING_ERROR;

function* findGaps({ runs: counts, spend, cases, scorers, unmatched }: EvalScores): Generator<EvalFailure> {
  const runs = cases.flatMap((each) => each.runs);
  if (counts.skipped > 0) {
    const share = `${formatNumber(counts.skipped)} of ${formatCount(runs.length, 'run')}`;
    yield { code: 'budget_spent', message: `The budget of $${spend.budget} ran out, which left ${share} unscored.` };
  }
  for (const { name: scorer } of scorers) {
    const errors = runs.flatMap(({ scores }) => getOwn(scores, scorer)?.error ?? []);
    const message = `The scorer "${scorer}" failed on ${formatCount(errors.length, 'run')}: ${errors[0]}`;
    if (errors.length > 0) yield { code: 'scorer_error', scorer, message };
  }
  if (runs.every(({ status, outcome }) => status === 'failed' && outcome === undefined))
    yield { code: 'no_output', message: `Every run failed. The first: ${runs[0]?.error?.message}` };
  if (counts.skipped > 0 || runs.some(({ scores }) => Object.values(scores).some(({ error }) => error))) return;

  for (const { name: scorer, mean, threshold } of scorers) {
    if (mean !== undefined) continue;
    const hadScores = cases.some(({ baselineScores }) => getOwn(baselineScores, scorer) !== undefined);
    if (threshold !== undefined || hadScores || scorers.every((each) => each.mean === undefined))
      yield { code: 'no_scores', scorer, message: `The scorer "${scorer}" applies to no case.` };
  }
  if (unmatched && scorers.every(({ comparison }) => !comparison))
    yield { code: 'not_comparable', message: 'The baseline has no case and scorer in common with this eval.' };
}

function findLowScores({ name: scorer, mean, threshold, comparison }: ScorerReport): EvalFailure[] {
  const failures: EvalFailure[] = [];
  const round = (value: number): number => Number(value.toFixed(4));
  if (mean !== undefined && threshold !== undefined && isBelow(mean, threshold)) {
    const message = `"${scorer}" scored ${round(mean)}, below its threshold of ${threshold}.`;
    failures.push({ code: 'below_threshold', scorer, message });
  }
  if (comparison?.verdict === 'worse') {
    const message = `"${scorer}" is worse than the baseline by ${round(-comparison.change)}, over ${formatCount(comparison.cases, 'case')}.`;
    failures.push({ code: 'worse', scorer, message });
  }
  return failures;
}
