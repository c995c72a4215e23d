import { getOwn } from '../../json/json.js';
import type { CaseReport } from '../../testing/eval/eval-report.js';
import type { EvalReport } from '../../testing/eval/find-failures.js';
import { formatCount, truncate } from '../../text.js';
import { escapeHidden } from '../terminal/safe-text.js';
import { type Output, type TextPart, toPlainText } from '../terminal/terminal-output.js';
import { printTable } from '../views/format-values.js';
import {
  COMPARISON_COLUMNS,
  describeTotals,
  describeUnmatched,
  describeVerdict,
  explainCase,
  findVisibleChange,
  formatChange,
  formatScore,
  listComparisonCells,
  listScorerCells,
  SCORER_COLUMNS,
  sortWorstFirst,
} from './report-text.js';

const MAX_CASES_SHOWN = 40;
const MAX_NAMES_SHOWN = 10;
const MIN_NOTE_WIDTH = 20;
const PIPE_WIDTH = 160;
const VERDICT_STYLES = { better: 'green', worse: 'red', same: 'dim', unclear: 'yellow' } as const;

const toLine = (text: string, length: number): string => truncate(escapeHidden(text.replace(/\r?\n/g, ' ')), length);
const toHeader = (titles: string[]): string[] => titles.map((title) => title.toUpperCase());

export function printReport(output: Output, report: EvalReport): void {
  const { scorers, failures, unmatched } = report;
  output.print();
  printCases(output, report);
  output.print();
  printTable(output, toHeader(SCORER_COLUMNS), scorers.map(listScorerCells));
  const compared = scorers.flatMap(({ name, comparison }) =>
    comparison
      ? [[...listComparisonCells(name, comparison), { [VERDICT_STYLES[comparison.verdict]]: comparison.verdict }]]
      : [],
  );
  if (unmatched) output.print();
  if (compared.length > 0) printTable(output, toHeader(COMPARISON_COLUMNS), compared);
  for (const line of describeUnmatched(report, MAX_NAMES_SHOWN)) output.print({ yellow: toLine(line, 1000) });
  output.print();
  output.print(
    { [report.passed ? 'green' : 'red']: describeVerdict(report) },
    `: ${toLine(describeTotals(report).join(', '), 500)}`,
  );
  for (const { message } of failures) output.print(`  ${toLine(message, 500)}`);
}

function printCases(output: Output, report: EvalReport): void {
  const names = report.scorers.map(({ name }) => name);
  const hidden = report.cases.length - MAX_CASES_SHOWN;
  const shown = hidden > 0 ? sortWorstFirst(report).slice(0, MAX_CASES_SHOWN) : report.cases;
  const header = toHeader(['Case', ...names]);
  const rows = shown.map((each) => [toLine(each.label, 40), ...names.map((name) => formatCell(each, name))]);
  const usedWidth = header
    .map((title, column) => Math.max(title.length, ...rows.map((row) => toPlainText(row[column] ?? '').length)))
    .reduce((sum, width) => sum + width + 2, 0);
  const noteWidth = Math.max(MIN_NOTE_WIDTH, (process.stdout.columns || PIPE_WIDTH) - usedWidth);
  const notes = shown.map((each) => toLine(explainCase(each, names), noteWidth));
  printTable(
    output,
    [...header, notes.some(Boolean) ? 'NOTE' : ''],
    rows.map((row, index) => [...row, { dim: notes[index] }]),
  );
  if (hidden > 0)
    output.print({ dim: `… and ${formatCount(hidden, 'case')} that did no worse. --out writes them all.` });
}

function formatCell(evalCase: CaseReport, scorer: string): TextPart {
  if (evalCase.runs.some(({ scores }) => getOwn(scores, scorer)?.error !== undefined)) return { red: 'error' };
  const score = formatScore(getOwn(evalCase.scores, scorer));
  const change = findVisibleChange(evalCase, scorer);
  return change === undefined ? score : { [change > 0 ? 'green' : 'red']: `${score} (${formatChange(change)})` };
}
