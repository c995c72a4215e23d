// Formats the values and tables that several commands print.
import type { RunState } from '../../protocol/run-types.js';
import type { Spend } from '../../protocol/usage.js';
import { formatCount, formatNumber } from '../../text.js';
import { toSingleLine } from '../terminal/safe-text.js';
import { type Output, type TextPart, toPlainText } from '../terminal/terminal-output.js';

const MAX_IDS_SHOWN = 10;

/** Lists the first few run ids, and counts the rest. */
export function formatIdList(ids: string[]): string {
  const more = ids.length > MAX_IDS_SHOWN ? ` and ${ids.length - MAX_IDS_SHOWN} more` : '';
  return `${ids.slice(0, MAX_IDS_SHOWN).join(', ')}${more}`;
}

export function formatDollars(cost: number): string {
  return cost > 0 && cost < 0.0001 ? '<$0.0001' : `$${cost.toFixed(cost < 1 ? 4 : 2)}`;
}

export function formatSpend({ usage, cost }: Spend): string {
  if (usage.modelCalls === 0) return 'no model calls';
  const tokens = `${formatNumber(usage.inputTokens)} tokens in, ${formatNumber(usage.outputTokens)} out`;
  return [
    formatCount(usage.modelCalls, 'model call'),
    tokens,
    ...(cost === undefined ? [] : [formatDollars(cost)]),
  ].join(', ');
}

/** Formats local time as `YYYY-MM-DD HH:MM:SS`, which is the form of the Swedish locale. */
export function formatLocalTime(iso: string): string {
  return new Date(iso).toLocaleString('sv-SE');
}

const STATE_STYLES = {
  running: 'cyan',
  waiting: 'yellow',
  completed: 'green',
  failed: 'red',
  cancelled: 'red',
} as const;

export const formatRunState = (status: RunState): TextPart => ({ [STATE_STYLES[status]]: status });

export function printTable(output: Output, header: string[], rows: TextPart[][]): void {
  const flattenCell = (cell: TextPart): TextPart =>
    typeof cell === 'string'
      ? toSingleLine(cell)
      : Object.fromEntries(Object.entries(cell).map(([style, text]) => [style, toSingleLine(text)]));
  const lines = [header.map((title): TextPart => ({ bold: title })), ...rows].map((row) => row.map(flattenCell));
  const widths = header.map((_title, column) =>
    lines.reduce((widest, line) => Math.max(widest, toPlainText(line[column] ?? '').length), 0),
  );
  for (const line of lines) {
    const lastColumn = line.findLastIndex((cell) => toPlainText(cell) !== '');
    const padAfter = (cell: TextPart, column: number) =>
      ' '.repeat(column < lastColumn ? (widths[column] ?? 0) - toPlainText(cell).length + 2 : 0);
    output.print(...line.flatMap((cell, column) => [cell, padAfter(cell, column)]));
  }
}

/** Prefixes each line of a run's text with a bar, so that no line can be mistaken for the CLI's own output. */
export function formatQuotedBlock(text: string, indent = '  '): TextPart[][] {
  return text.split(/\r?\n/).map((line) => [{ dim: `${indent}│ ` }, line]);
}
