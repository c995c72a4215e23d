import { type Pruned, prune as pruneStore, type Reason } from '../../client/prune.js';
import { toMs } from '../../define/options.js';
import type { Session } from '../session.js';
import { badUsage } from '../usage.js';

const MOST_NAMED = 10;

const REASONS: Record<Reason, string> = {
  retained: 'that Temporal still has',
  recent: 'within --older-than',
  related: 'for the sake of a fork or its origin',
  undelivered: 'with events that a listener has yet to hear',
  unknownOutcome: 'with a call whose outcome is unknown',
  elsewhere: 'of another namespace or server',
};

const runs = (count: number): string => `${count} ${count === 1 ? 'run' : 'runs'}`;

export default async function prune(
  session: Session,
  _args: [],
  { olderThan, unknownOutcomes, dryRun = false }: { olderThan?: string; unknownOutcomes?: boolean; dryRun?: boolean },
): Promise<void> {
  const olderThanMs = toMs(olderThan);
  if (session.isBlank) {
    throw badUsage(
      `Nothing has run in ${session.place.folder}, so there is nothing to prune. Go to the project's folder, or give --project or TEMPORAL_ADDRESS.`,
    );
  }
  const pruned = await pruneStore((await session.connect()).link, { olderThanMs, unknownOutcomes, dryRun });
  session.output.json({ dryRun, ...pruned });
  print(session, pruned, dryRun);
}

function print({ output }: Session, { removed, kept, unknownOutcomes }: Pruned, dryRun: boolean): void {
  output.print(`${dryRun ? 'Would remove' : 'Removed'} ${runs(removed.length)}${named(removed)}.`);
  for (const [reason, why] of Object.entries(REASONS) as [Reason, string][]) {
    const ids = reason === 'unknownOutcome' ? unknownOutcomes : [];
    if (kept[reason] > 0) output.print(`${dryRun ? 'Would keep' : 'Kept'} ${runs(kept[reason])} ${why}${named(ids)}.`);
  }
  if (kept.unknownOutcome > 0)
    output.note({ dim: 'Check those calls with their services, then add --unknown-outcomes.' });
}

function named(ids: string[]): string {
  const more = ids.length > MOST_NAMED ? ` and ${ids.length - MOST_NAMED} more` : '';
  return ids.length === 0 ? '' : `: ${ids.slice(0, MOST_NAMED).join(', ')}${more}`;
}
