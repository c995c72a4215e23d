import { getOwn } from '../../json/json.js';
import type { CaseReport } from '../../testing/eval/eval-report.js';
import type { EvalReport } from '../../testing/eval/find-failures.js';
import { formatCount, truncate } from '../../text.js';
import { escapeHidden } from '../terminal/safe-text.js';
import type { Output, TextPart } from '../terminal/terminal-output.js';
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
  const notes = shown.map((each) => toLine(explainCase(each, names), 70));
  const rows = shown.map((each, index) => [
    toLine(each.label, 40),
    ...names.map((name) => formatCell(each, name)),
    { dim: notes[index] },
  ]);
  printTable(output, toHeader(['Case', ...names, notes.some(Boolean) ? 'Note' : '']), rows);
  if (hidden > 0)
    output.print({ dim: `… and ${formatCount(hidden, 'case')} that did no worse. --out writes them all.` });
}

function formatCell(evalCase: CaseReport, scorer: string): TextPart {
  if (evalCase.runs.some(({ scores }) => getOwn(scores, scorer)?.error !== undefined)) return { red: 'error' };
  const score = formatScore(getOwn(evalCase.scores, scorer));
  const change = findVisibleChange(evalCase, scorer);
  return change === undefined ? score : { [change > 0 ? 'green' : 'red']: `${score} (${formatChange(change)})` };
}
