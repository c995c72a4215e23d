import { toMs } from '../../define/options/duration.js';
import { type KeepReason, type PruneResult, pruneRuns } from '../../embedded/prune-runs.js';
import { formatCount } from '../../text.js';
import { createUsageError } from '../arguments/usage-error.js';
import type { Session } from '../session.js';
import { formatIdList } from '../views/format-values.js';

const KEEP_REASONS: Record<KeepReason, string> = {
  retained: 'that Temporal still has',
  recent: 'within --older-than',
  related: 'for the sake of a fork or its origin',
  undelivered: 'with events that a listener has yet to hear',
  unknownOutcome: 'with a call whose outcome is unknown',
  elsewhere: 'of another namespace or server',
};

const formatRunCount = (count: number): string => `${count} ${count === 1 ? 'run' : 'runs'}`;

export default async function handlePrune(
  session: Session,
  _args: [],
  { olderThan, unknownOutcomes, dryRun = false }: { olderThan?: string; unknownOutcomes?: boolean; dryRun?: boolean },
): Promise<void> {
  const olderThanMs = toMs(olderThan);
  if (session.hasNoServerData) {
    throw createUsageError(
      `Nothing has run in ${session.location.folder}, so there is nothing to prune. Go to the project's folder, or give --project or TEMPORAL_ADDRESS.`,
    );
  }
  const pruned = await pruneRuns((await session.connect()).context, { olderThanMs, unknownOutcomes, dryRun });
  session.output.printJson({ dryRun, ...pruned });
  printPruned(session, pruned, dryRun);
}

function printPruned(
  { output }: Session,
  { removed, kept, unknownOutcomes, uploads }: PruneResult,
  dryRun: boolean,
): void {
  output.print(`${dryRun ? 'Would remove' : 'Removed'} ${formatRunCount(removed.length)}${formatIdsSuffix(removed)}.`);
  if (uploads)
    output.print(`${dryRun ? 'Would remove' : 'Removed'} ${formatCount(uploads, 'upload')} that no run uses.`);
  for (const [reason, explanation] of Object.entries(KEEP_REASONS) as [KeepReason, string][]) {
    const ids = reason === 'unknownOutcome' ? unknownOutcomes : [];
    if (kept[reason] > 0)
      output.print(
        `${dryRun ? 'Would keep' : 'Kept'} ${formatRunCount(kept[reason])} ${explanation}${formatIdsSuffix(ids)}.`,
      );
  }
  if (kept.unknownOutcome > 0)
    output.printNote({ dim: 'Check those calls with their services, then add --unknown-outcomes.' });
}

function formatIdsSuffix(ids: string[]): string {
  return ids.length === 0 ? '' : `: ${formatIdList(ids)}`;
}
