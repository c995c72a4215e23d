// The words and figures that the terminal, the page and the JUnit file have in common.
import { getOwn } from '../../json/json.js';
import { type CaseReport, getCaseChange, type ScorerReport, type Unmatched } from '../../testing/eval/eval-report.js';
import type { EvalReport } from '../../testing/eval/find-failures.js';
import type { ScoredRun } from '../../testing/eval/run-eval.js';
import { type Interval, ROUNDING_ERROR } from '../../testing/eval/statistics.js';
import { formatCount, formatNumber, quoteNames } from '../../text.js';
import { escapeHidden } from '../terminal/safe-text.js';
import { formatDollars } from '../views/format-values.js';

export const NONE = '-';

export const formatScore = (score: number | null | undefined): string => score?.toFixed(2) ?? NONE;

export const formatChange = (change: number): string =>
  `${Math.abs(change) < ROUNDING_ERROR ? '' : change > 0 ? '+' : '-'}${Math.abs(change).toFixed(2)}`;

const formatInterval = (interval: Interval | undefined, format: (value: number) => string): string =>
  interval?.map((end) => format(end)).join(' to ') ?? NONE;

export const formatValue = (value: unknown, indent?: number): string =>
  typeof value === 'string' ? value : JSON.stringify(value ?? null, undefined, indent);

/** Hidden characters become visible escapes. Those that are left would not be valid XML. */
export const escapeText = (text: string): string =>
  escapeHidden(text.replaceAll('\r\n', '\n'))
    .replace(/[\p{Cs}\uFFFE\uFFFF]/gu, '\uFFFD')
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);

/** The change of a case against the baseline, unless there is none. */
export function findVisibleChange(evalCase: CaseReport, scorer: string): number | undefined {
  const change = getCaseChange(evalCase, scorer) ?? 0;
  return Math.abs(change) < ROUNDING_ERROR ? undefined : change;
}

export const SCORER_COLUMNS = ['Scorer', 'Cases', 'Mean', '95% interval', 'Threshold'];
export const COMPARISON_COLUMNS = ['Scorer', 'Cases', 'Baseline', 'Now', 'Change', '95% interval', 'Verdict'];

export function listScorerCells({ name, cases, mean, interval, threshold }: ScorerReport): string[] {
  return [name, formatNumber(cases), formatScore(mean), formatInterval(interval, formatScore), formatScore(threshold)];
}

/** The verdict, which is the last column, is left to the caller to style. */
export function listComparisonCells(name: string, comparison: NonNullable<ScorerReport['comparison']>): string[] {
  const { cases, baselineMean, change, interval } = comparison;
  const means = [baselineMean, Math.max(0, baselineMean + change)].map(formatScore);
  return [name, formatNumber(cases), ...means, formatChange(change), formatInterval(interval, formatChange)];
}

/** An eval that is held to nothing has not passed anything. */
export function describeVerdict({ passed, unmatched, scorers }: EvalReport): string {
  if (!passed) return 'Failed';
  return unmatched || scorers.some(({ threshold }) => threshold !== undefined) ? 'Passed' : 'Scored';
}

export function describeTotals({ cases, runs, spend, model, effects }: EvalReport): string[] {
  const total = runs.completed + runs.failed + runs.skipped;
  const ended = [
    runs.failed > 0 && `${formatNumber(runs.failed)} failed`,
    runs.skipped > 0 && `${formatNumber(runs.skipped)} over budget`,
  ].filter(Boolean);
  const cost =
    spend.unpricedModels.length === 0
      ? `${formatDollars(spend.cost)} of $${spend.budget}`
      : `${formatDollars(spend.cost)} and the unknown cost of ${spend.unpricedModels.join(', ')}`;
  return [
    formatCount(cases.length, 'case'),
    `${formatCount(total, 'run')}${ended.length > 0 ? ` (${ended.join(', ')})` : ''}`,
    ...(model === undefined ? [] : [`model ${model}`]),
    `effects ${effects}`,
    formatCount(spend.usage.modelCalls, 'model call'),
    cost,
  ];
}

const UNMATCHED_TITLES: Record<keyof Unmatched, string> = {
  newCases: 'Cases that the baseline lacks',
  changedCases: 'Cases whose input or expected value has changed',
  droppedCases: 'Cases that only the baseline has',
  newScorers: 'Scorers that the baseline lacks',
  droppedScorers: 'Scorers that only the baseline has',
};

export function describeUnmatched({ unmatched }: EvalReport, maxNames = Number.POSITIVE_INFINITY): string[] {
  return Object.entries(UNMATCHED_TITLES).flatMap(([kind, title]) => {
    const names = unmatched?.[kind as keyof Unmatched] ?? [];
    const more = names.length > maxNames ? ` and ${formatNumber(names.length - maxNames)} more` : '';
    return names.length === 0 ? [] : `${title}: ${quoteNames(names.slice(0, maxNames))}${more}.`;
  });
}

/** Says in a few words what has kept a case from full marks. */
export function explainCase({ runs, expected }: CaseReport, scorers: string[]): string {
  const share = (count: number): string => (runs.length > 1 ? `${count} of ${runs.length} ` : '');
  const skipped = runs.filter(({ status }) => status === 'skipped');
  const failed = runs.filter(({ status, outcome }) => status === 'failed' && outcome === undefined);
  const scores = runs.flatMap((run) => scorers.map((name) => ({ name, run, ...getOwn(run.scores, name) })));
  const erred = scores.find(({ error }) => error !== undefined);
  if (erred) return `${erred.name}: ${erred.error}`;
  if (skipped.length > 0) return `${share(skipped.length)}over budget`;
  if (failed.length > 0) return `${share(failed.length)}failed: ${failed[0]?.error?.message}`;
  const [lowest] = scores.filter(({ score }) => (score ?? 1) < 1).sort((a, b) => (a.score ?? 1) - (b.score ?? 1));
  return lowest ? (lowest.reason ?? describeOutput(lowest.run, expected)) : '';
}

function describeOutput({ output }: ScoredRun, expected: unknown): string {
  return `gave ${JSON.stringify(output ?? null)}${expected === undefined ? '' : `, expected ${JSON.stringify(expected)}`}`;
}

/** Cases with a missing score come first, then those that fell most, and then the lowest. */
export function sortWorstFirst({ cases, scorers }: EvalReport): CaseReport[] {
  const ranked = cases.map((each) => ({
    each,
    hasGap: each.runs.some(
      ({ status, scores }) => status === 'skipped' || Object.values(scores).some(({ error }) => error),
    ),
    fall: Math.min(0, ...scorers.map(({ name }) => findVisibleChange(each, name) ?? 0)),
    lowest: Math.min(1, ...Object.values(each.scores)),
  }));
  ranked.sort((a, b) => Number(b.hasGap) - Number(a.hasGap) || a.fall - b.fall || a.lowest - b.lowest);
  return ranked.map(({ each }) => each);
}
