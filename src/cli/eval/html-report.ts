// Writes a report as one page, which has no scripts and fetches nothing.
import { getOwn } from '../../json/json.js';
import type { CaseReport, ScorerReport } from '../../testing/eval/eval-report.js';
import { type EvalReport, isBelow } from '../../testing/eval/find-failures.js';
import type { ScoredRun } from '../../testing/eval/run-eval.js';
import type { Interval } from '../../testing/eval/statistics.js';
import { truncate } from '../../text.js';
import { formatDollars } from '../views/format-values.js';
import { REPORT_STYLE } from './html-style.js';
import {
  COMPARISON_COLUMNS,
  describeTotals,
  describeUnmatched,
  describeVerdict,
  escapeText,
  explainCase,
  findVisibleChange,
  formatChange,
  formatScore,
  formatValue,
  listComparisonCells,
  listScorerCells,
  SCORER_COLUMNS,
  sortWorstFirst,
} from './report-text.js';

const MAX_VALUE_LENGTH = 20_000;
const VERDICT_CLASSES = { better: 'good', worse: 'bad', same: 'muted', unclear: 'warn' };

const renderText = (tag: string, text: string, className?: string): string =>
  `<${tag}${className ? ` class="${className}"` : ''}>${escapeText(text)}</${tag}>`;

export function renderHtmlReport(report: EvalReport): string {
  const { name, passed, failures, scorers, iterations } = report;
  const names = scorers.map((scorer) => scorer.name);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
${renderText('title', `Eval of ${name}`)}
<style>${REPORT_STYLE}</style>
</head>
<body>
<main>
<h1>Eval of ${escapeText(name)} ${renderText('span', describeVerdict(report), passed ? 'pill good' : 'pill bad')}</h1>
${renderText('p', describeTotals(report).join(' · '), 'muted')}
${passed ? '' : `<ul class="failures">${failures.map(({ message }) => renderText('li', truncate(message, 1000))).join('')}</ul>`}
<h2>Scores</h2>
${renderTable([...SCORER_COLUMNS, 'From 0 to 1'], scorers.map(renderScorerRow))}
${report.unmatched ? renderComparison(report) : ''}
<h2>Cases</h2>
<p class="muted">The worst come first.${iterations > 1 ? ` Each score is the mean of ${iterations} runs.` : ''} Open a case to see its outputs and tool calls.</p>
<div class="card" style="--scorers: ${names.length}">
<div class="row head">${['Case', ...names, 'Note'].map((title) => renderText('span', title)).join('')}</div>
${sortWorstFirst(report)
  .map((each) => renderCase(each, names))
  .join('\n')}
</div>
</main>
</body>
</html>
`;
}

function renderTable(titles: string[], rows: string[]): string {
  const header = titles.map((title) => renderText('th', title)).join('');
  return `<div class="card"><table><tr>${header}</tr>${rows.join('\n')}</table></div>`;
}

const renderCells = (cells: string[]): string => cells.map((cell) => renderText('td', cell)).join('');

function renderScorerRow(scorer: ScorerReport): string {
  const { mean, interval, threshold } = scorer;
  const className = isBelow(mean ?? 1, threshold ?? 0) ? 'bad' : 'accent';
  const scale = mean === undefined ? '' : renderScale([0, 1], { value: mean, interval, mark: threshold, className });
  return `<tr>${renderCells(listScorerCells(scorer))}<td>${scale}</td></tr>`;
}

function renderComparison(report: EvalReport): string {
  const rows = report.scorers.flatMap(({ name, comparison }) => {
    if (!comparison) return [];
    const { change, interval, verdict } = comparison;
    const className = VERDICT_CLASSES[verdict];
    const scale = renderScale([-1, 1], { value: change, interval, mark: 0, className });
    const pill = renderText('span', verdict, `pill ${className}`);
    return `<tr>${renderCells(listComparisonCells(name, comparison))}<td>${pill}</td><td>${scale}</td></tr>`;
  });
  return [
    '<h2>Against the baseline</h2>',
    '<p class="muted">Each case is compared with itself. A change is unclear if chance could explain it.</p>',
    rows.length > 0 ? renderTable([...COMPARISON_COLUMNS, 'From -1 to +1'], rows) : '',
    ...describeUnmatched(report).map((line) => renderText('p', line, 'warn')),
  ].join('\n');
}

/** Draws a value with its interval, and a mark to hold it against. The cells beside it say the same in figures. */
function renderScale(
  [min, max]: Interval,
  { value, interval, mark, className }: { value: number; interval?: Interval; mark?: number; className: string },
): string {
  const toX = (position: number): string => `${(((position - min) / (max - min)) * 100).toFixed(1)}%`;
  const renderSpan = (kind: string, [from, to]: Interval): string =>
    `<line class="${kind}" x1="${toX(from)}" x2="${toX(to)}" y1="8" y2="8"/>`;
  return [
    `<svg class="${className}" aria-hidden="true">${renderSpan('track', [min, max])}`,
    interval ? renderSpan('range', interval) : '',
    mark === undefined ? '' : `<line class="mark" x1="${toX(mark)}" x2="${toX(mark)}" y1="0" y2="16"/>`,
    `<circle cx="${toX(value)}" cy="8" r="5"/></svg>`,
  ].join('');
}

function renderCase(evalCase: CaseReport, scorers: string[]): string {
  const { label, input, expected, runs } = evalCase;
  const cells = [
    renderText('span', label),
    ...scorers.map((name) => renderCaseScore(evalCase, name)),
    renderText('span', truncate(explainCase(evalCase, scorers), 200), 'muted'),
  ];
  return `<details><summary class="row">${cells.join('')}</summary>
<div class="pair"><div>${renderValue('Input', input)}</div><div>${expected === undefined ? '' : renderValue('Expected', expected)}</div></div>
${runs.map(renderRun).join('\n')}</details>`;
}

function renderCaseScore(evalCase: CaseReport, scorer: string): string {
  if (evalCase.runs.some(({ scores }) => getOwn(scores, scorer)?.error !== undefined))
    return renderText('span', 'error', 'bad');
  const change = findVisibleChange(evalCase, scorer);
  const delta =
    change === undefined ? '' : ` ${renderText('small', formatChange(change), change > 0 ? 'good' : 'bad')}`;
  return `<span>${formatScore(getOwn(evalCase.scores, scorer))}${delta}</span>`;
}

/** A parser drops a line break that follows `<pre>`, so one is added to keep that of the text. */
function renderValue(title: string, value: unknown): string {
  return `${renderText('h3', title)}${renderText('pre', `\n${truncate(formatValue(value, 2), MAX_VALUE_LENGTH)}`)}`;
}

function renderRun(
  { status, outcome, error, output, calls = [], cost, durationMs = 0, scores }: ScoredRun,
  index: number,
): string {
  const title = `Run ${index + 1}`;
  if (status === 'skipped')
    return `<div class="pair"><div>${renderText('h3', title)}${renderText('p', 'The budget ran out before it was scored.', 'warn')}</div></div>`;
  const facts = [
    outcome === undefined ? status : `${status} as ${outcome}`,
    `${(durationMs / 1000).toFixed(1)} s`,
    ...(cost ? [formatDollars(cost)] : []),
  ];
  const callLines = calls.map(
    ({ tool, args, error: failure }) =>
      `${tool} ${truncate(JSON.stringify(args ?? {}), 500)}${failure ? ` failed: ${failure.message}` : ''}`,
  );
  const scoreLines = Object.entries(scores).map(([name, { score, reason = '', error: problem }]) => {
    const detail = renderText('span', truncate(problem ?? reason, MAX_VALUE_LENGTH), problem ? 'bad' : 'muted');
    return `<p>${renderText('b', name)} ${problem ? '' : formatScore(score)} ${detail}</p>`;
  });
  const result = renderValue(
    `${title} · ${facts.join(' · ')}`,
    error && outcome === undefined ? error.message : output,
  );
  const callList = calls.length > 0 ? renderValue('Tool calls', callLines.join('\n')) : '';
  return `<div class="pair"><div>${result}${callList}</div><div><h3>Scores</h3>${scoreLines.join('')}</div></div>`;
}
