import type { UndoEntry, UndoReport } from '../../protocol/undo.js';
import { toSingleLine } from '../terminal/safe-text.js';
import type { TextPart } from '../terminal/terminal-output.js';

const REASONS: Record<UndoReport['remaining'][number]['reason'], string> = {
  no_undo: 'it has no undo',
  failed: 'its undo failed',
  unknown: 'it is not known whether the call happened',
  earlier_run: 'it belongs to the run that this one was forked from',
  not_reached: 'the undo did not get to it, so undo the run again',
};

export function formatUndoReport(report: UndoReport | undefined): TextPart[][] {
  if (!report) return [];
  const describe = ({ tool, resource, source }: UndoEntry): TextPart[] => [
    toSingleLine([tool, resource].filter(Boolean).join(' ')),
    { dim: ` (${toSingleLine(source)})` },
  ];
  const lines: TextPart[][] = [
    ...report.undone.map((entry) => [{ green: 'Undone: ' }, ...describe(entry)]),
    ...report.remaining.map((entry) => [
      { yellow: 'Not undone: ' },
      ...describe(entry),
      `, because ${REASONS[entry.reason]}`,
    ]),
  ];
  return lines.length > 0 ? lines : [['There was no effect to undo.']];
}
