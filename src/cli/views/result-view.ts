import { isRecord } from '../../json/json.js';
import { CANCELLED_MESSAGE } from '../../protocol/failure.js';
import type { RunResult } from '../../protocol/run-types.js';
import { formatCount } from '../../text.js';
import type { Output } from '../terminal/terminal-output.js';
import { formatRunState, formatSpend } from './format-values.js';
import { formatUndoReport } from './undo-view.js';

/** Prints how a run ended, and returns the exit code. `extraJson` is merged into the `--json` output. */
export function printRunResult(output: Output, result: RunResult, extraJson: object = {}): number {
  const { status, outcome, error, output: value } = result;
  output.printNote();
  output.printNote('Run ', formatRunState(status), outcome ? { bold: `: ${outcome}` } : '', {
    dim: ` (${formatSpend(result)})`,
  });
  if (error && error.message !== CANCELLED_MESSAGE) output.printNote({ red: `${error.code}: ` }, error.message);
  if (error?.stack) output.printNote({ dim: error.stack });
  for (const line of formatUndoReport(result.undo)) output.printNote(...line);
  // A run of `--each` completes even if some of its rows fail.
  const failedRows = Array.isArray(value)
    ? value.filter((row) => isRecord(row) && 'index' in row && row.status === 'failed')
    : [];
  if (failedRows.length > 0)
    output.printNote({ yellow: `${formatCount(failedRows.length, 'row')} failed; the output has each error.` });

  if (value !== null && value !== undefined)
    output.print(typeof value === 'string' ? value : JSON.stringify(value, null, 2));
  output.printJson({ ...result, output: value ?? null, ...extraJson });
  return status === 'completed' ? 0 : 1;
}
