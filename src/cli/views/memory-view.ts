import type { MemoryEntry } from '../../protocol/memory-entries.js';
import { formatNumber } from '../../text.js';
import { toSingleLine } from '../terminal/safe-text.js';
import type { Output } from '../terminal/terminal-output.js';
import { formatLocalTime, formatQuotedBlock } from './format-values.js';

export const formatEntryCount = (count: number): string =>
  `${formatNumber(count)} ${count === 1 ? 'entry' : 'entries'}`;

export function printMemoryEntries(output: Output, entries: MemoryEntry[]): void {
  for (const { id, kind, namespace, agent, tenant, run, source, shared, taint, writtenAt, about, text } of entries) {
    const tags = [source, `run ${run}`, tenant && `tenant ${tenant}`, shared && 'shared', formatLocalTime(writtenAt)];
    output.print(
      { bold: `${id} ` },
      toSingleLine(`${kind} of ${namespace}/${agent}`),
      { dim: `  ${toSingleLine(tags.filter(Boolean).join(', '))}` },
      { yellow: taint.length > 0 ? `  untrusted: ${toSingleLine(taint.join(', '))}` : '' },
    );
    if (about !== '') output.print({ dim: `  │ ${toSingleLine(about)}` });
    for (const line of formatQuotedBlock(text)) output.print(...line);
  }
}
