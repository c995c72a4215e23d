// Writes a report as JUnit XML: one suite for each scorer, with a test for each case, and one suite for the verdict.
// A case fails only if its scorer has failed the eval, so that a CI server comes to the same verdict as the exit code.
import { getOwn } from '../../json/json.js';
import type { CaseReport, ScorerReport } from '../../testing/eval/eval-report.js';
import { type EvalReport, isBelow } from '../../testing/eval/find-failures.js';
import { truncate } from '../../text.js';
import {
  describeTotals,
  escapeText,
  explainCase,
  findVisibleChange,
  formatChange,
  formatScore,
} from './report-text.js';

interface TestCase {
  name: string;
  seconds?: number;
  problem?: { tag: 'failure' | 'error' | 'skipped'; message: string };
  output?: string;
}

const MAX_TEXT_LENGTH = 2000;

export function renderJunitReport(report: EvalReport): string {
  const { name, failures, scorers, cases } = report;
  const verdict: TestCase = {
    name: 'passes',
    problem: report.passed ? undefined : { tag: 'failure', message: failures.map(({ message }) => message).join('\n') },
    output: describeTotals(report).join(', '),
  };
  const suites = [
    { name, tests: [verdict] },
    ...scorers.map((scorer) => ({
      name: `${name}.${scorer.name}`,
      tests: cases.map((each) => toTestCase(report, scorer, each)),
    })),
  ];
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites name="evercrew eval" ${formatCounts(suites.flatMap(({ tests }) => tests))}>`,
    ...suites.flatMap(({ name: suite, tests }) => [
      `  <testsuite name="${escapeText(suite)}" ${formatCounts(tests)}>`,
      ...tests.map((test) => renderTestCase(suite, test)),
      '  </testsuite>',
    ]),
    '</testsuites>\n',
  ].join('\n');
}

function toTestCase({ failures }: EvalReport, { name, threshold = 0 }: ScorerReport, evalCase: CaseReport): TestCase {
  const { id, label, runs } = evalCase;
  const test = {
    // Two inputs may begin alike, and a CI server tells tests apart by their names.
    name: label === id ? id : `${label} (${id})`,
    seconds: runs.reduce((sum, { durationMs = 0 }) => sum + durationMs, 0) / 1000,
  };
  const note = explainCase(evalCase, [name]);
  if (runs.some(({ scores }) => getOwn(scores, name)?.error !== undefined))
    return { ...test, problem: { tag: 'error', message: note } };
  const score = getOwn(evalCase.scores, name);
  if (score === undefined || runs.some(({ status }) => status === 'skipped'))
    return { ...test, problem: { tag: 'skipped', message: note || 'The scorer does not apply.' } };

  const change = findVisibleChange(evalCase, name);
  const against = change === undefined ? '' : ` (${formatChange(change)} against the baseline)`;
  const message = `Scored ${formatScore(score)}${against}${note ? `: ${note}` : ''}`;
  const isAtFault = failures.some(
    ({ code, scorer }) =>
      scorer === name &&
      ((code === 'below_threshold' && isBelow(score, threshold)) || (code === 'worse' && (change ?? 0) < 0)),
  );
  return isAtFault ? { ...test, problem: { tag: 'failure', message } } : { ...test, output: message };
}

function formatCounts(tests: TestCase[]): string {
  const count = (tag: string): number => tests.filter(({ problem }) => problem?.tag === tag).length;
  return `tests="${tests.length}" failures="${count('failure')}" errors="${count('error')}" skipped="${count('skipped')}"`;
}

function renderTestCase(suite: string, { name, seconds = 0, problem, output }: TestCase): string {
  const toText = (text: string): string => escapeText(truncate(text, MAX_TEXT_LENGTH));
  const children = [
    problem && `<${problem.tag} message="${toText(problem.message)}">${toText(problem.message)}</${problem.tag}>`,
    output && `<system-out>${toText(output)}</system-out>`,
  ];
  return `    <testcase classname="${escapeText(suite)}" name="${toText(name)}" time="${seconds}">${children.join('')}</testcase>`;
}
