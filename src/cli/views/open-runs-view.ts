import { formatCount } from '../../text.js';
import type { OpenRunsReport } from '../check/check-open-runs.js';
import { toSingleLine } from '../terminal/safe-text.js';
import type { Output } from '../terminal/terminal-output.js';
import { formatIdList } from './format-values.js';

/** Prints the result of `check --runs`. Runs with the same problems are grouped, as one edit often affects many. */
export function printOpenRunsReport(output: Output, { open, unserved }: OpenRunsReport): void {
  const openRuns = formatCount(open, 'open run');
  if (unserved.length === 0) {
    return output.print({ green: open === 0 ? 'No run is open.' : `This code can serve ${openRuns}.` });
  }

  const groups = new Map<string, { ids: string[]; problems: string[] }>();
  for (const { id, problems } of unserved) {
    const key = JSON.stringify(problems);
    const group = groups.get(key) ?? { ids: [], problems };
    group.ids.push(id);
    groups.set(key, group);
  }
  for (const { ids, problems } of groups.values()) {
    output.print({ bold: `${formatIdList(ids)}:` });
    for (const problem of problems) output.print(`  ${toSingleLine(problem)}`);
  }
  output.print({ red: `This code may leave ${unserved.length} of ${openRuns} waiting.` });
  output.printNote({ dim: 'Let them finish first, or deploy and then try "evercrew upgrade" on them.' });
}
