// Turns the scored runs of an eval into its report: the means, and the comparison with a baseline.

import { getOwn, type Json } from '../../json/json.js';
import { BASELINE_VERSION, type Baseline } from './baseline.js';
import { digestJson, type EvalCase } from './eval-case.js';
import type { EvalResults, ScoredRun } from './run-eval.js';
import { comparePaired, computeInterval, computeMean, type Interval, type PairedChange } from './statistics.js';

export interface CaseReport {
  id: string;
  label: string;
  digest: string;
  input: Json;
  expected?: Json;
  /** The mean of the runs that have a score, by scorer. */
  scores: Record<string, number>;
  /** Absent if the baseline lacks the case, or had another input or expected value for it. */
  baselineScores?: Record<string, number>;
  runs: ScoredRun[];
}

export interface ScorerReport {
  name: string;
  /** How many cases have a score. */
  cases: number;
  /** The mean over those cases. */
  mean?: number;
  interval?: Interval;
  threshold?: number;
  /** Over the cases that have this score on both sides. */
  comparison?: PairedChange & { cases: number; baselineMean: number };
}

/** What only one side has, and so is left out of the comparison. Cases are given by their labels. */
export type Unmatched = Record<
  'newCases' | 'changedCases' | 'droppedCases' | 'newScorers' | 'droppedScorers',
  string[]
>;

export interface EvalScores {
  name: string;
  model?: string;
  iterations: number;
  effects: 'stubbed' | 'real';
  runs: Record<ScoredRun['status'], number>;
  spend: EvalResults['spend'];
  scorers: ScorerReport[];
  unmatched?: Unmatched;
  cases: CaseReport[];
}

export interface ReportSettings extends Pick<EvalScores, 'name' | 'model' | 'iterations' | 'effects'> {
  cases: EvalCase[];
  scorers: string[];
  thresholds: ReadonlyMap<string, number>;
  baseline?: Baseline;
}

export function summarizeEval(settings: ReportSettings, { runs, spend }: EvalResults): EvalScores {
  const { name, model, iterations, effects, scorers, thresholds, baseline } = settings;
  const baselineCases = new Map(baseline?.cases.map((each) => [each.id, each]));
  const cases = settings.cases.map(({ id, label, input, expected }, index): CaseReport => {
    const digest = digestJson({ input, expected });
    const earlier = baselineCases.get(id);
    const caseRuns = runs[index] ?? [];
    const baselineScores = earlier?.digest === digest ? earlier.scores : undefined;
    return {
      id,
      label,
      digest,
      input,
      expected,
      scores: averageRuns(scorers, caseRuns),
      baselineScores,
      runs: caseRuns,
    };
  });
  const count = (wanted: ScoredRun['status']): number => runs.flat().filter(({ status }) => status === wanted).length;
  return {
    name,
    model,
    iterations,
    effects,
    runs: { completed: count('completed'), failed: count('failed'), skipped: count('skipped') },
    spend,
    scorers: scorers.map((scorer) => ({ ...summarizeScorer(scorer, cases), threshold: thresholds.get(scorer) })),
    unmatched: baseline && findUnmatched(baseline, cases, scorers),
    cases,
  };
}

/** The mean is rounded as a baseline keeps it, so that an unchanged case compares as equal. */
function averageRuns(scorers: string[], runs: ScoredRun[]): Record<string, number> {
  return Object.fromEntries(
    scorers.flatMap((name) => {
      const values = runs.flatMap(({ scores }) => getOwn(scores, name)?.score ?? []);
      return values.length === 0 ? [] : [[name, Number(computeMean(values).toFixed(12))]];
    }),
  );
}

export function getCaseChange({ scores, baselineScores }: CaseReport, scorer: string): number | undefined {
  const [score, earlier] = [getOwn(scores, scorer), getOwn(baselineScores, scorer)];
  return score === undefined || earlier === undefined ? undefined : score - earlier;
}

function summarizeScorer(name: string, cases: CaseReport[]): ScorerReport {
  const values = cases.flatMap(({ scores }) => getOwn(scores, name) ?? []);
  if (values.length === 0) return { name, cases: 0 };
  const summary = { name, cases: values.length, mean: computeMean(values), interval: computeInterval(values, [0, 1]) };
  const paired = cases.filter((each) => getCaseChange(each, name) !== undefined);
  if (paired.length === 0) return summary;
  const baselineMean = computeMean(paired.flatMap(({ baselineScores }) => getOwn(baselineScores, name) ?? []));
  const change = comparePaired(paired.flatMap((each) => getCaseChange(each, name) ?? []));
  return { ...summary, comparison: { cases: paired.length, baselineMean, ...change } };
}

function findUnmatched(baseline: Baseline, cases: CaseReport[], scorers: string[]): Unmatched {
  const [ids, earlierIds] = [new Set(cases.map(({ id }) => id)), new Set(baseline.cases.map(({ id }) => id))];
  const earlierScorers = new Set(baseline.cases.flatMap(({ scores }) => Object.keys(scores)));
  const listLabels = (list: { id: string; label?: string }[]): string[] => list.map(({ id, label }) => label ?? id);
  return {
    newCases: listLabels(cases.filter(({ id }) => !earlierIds.has(id))),
    changedCases: listLabels(cases.filter(({ id, baselineScores }) => earlierIds.has(id) && !baselineScores)),
    droppedCases: listLabels(baseline.cases.filter(({ id }) => !ids.has(id))),
    newScorers: scorers.filter((name) => !earlierScorers.has(name)),
    droppedScorers: [...earlierScorers].filter((name) => !scorers.includes(name)),
  };
}

export function toBaseline({ name, iterations, cases }: EvalScores): Baseline {
  return {
    baseline: BASELINE_VERSION,
    name,
    iterations,
    cases: cases.map(({ id, label, digest, scores }) => ({
      id,
      label: label === id ? undefined : label,
      digest,
      scores,
    })),
  };
}
