// Says what became of each effect that a run set out to undo, by what the receipts hold now.

import type { UndoRecord, UndoReport } from '../../protocol/undo.js';
import { formatUndoKey } from '../../store/receipt-keys.js';
import type { Store } from '../../store/store.js';
import type { OperationContext } from '../operation-context.js';

type Reason = UndoReport['remaining'][number]['reason'];

/** Returns nothing if this run has undone nothing of the run with the key `undoneRun`. */
export async function reportUndo(
  { store, call }: OperationContext,
  undoneRun: string,
): Promise<UndoReport | undefined> {
  const records = (await store.records.list('undo', undoneRun)).filter(({ by }) => by === call.run.key);
  if (records.length === 0) return undefined;
  // A parent's undo comes after those of its children, and covers their effects again.
  const effects = new Map(
    records
      .reverse()
      .flatMap((record) => record.effects)
      .map((effect) => [effect.idempotencyKey, effect]),
  );
  const report: UndoReport = { undone: [], remaining: [] };
  for (const effect of effects.values()) {
    const { step: _step, isInherited: _isInherited, ...entry } = effect;
    const reason = await explainRemaining(store, effect);
    if (reason) report.remaining.push({ ...entry, reason });
    else report.undone.push(entry);
  }
  return report;
}

async function explainRemaining(
  { receipts }: Store,
  { idempotencyKey, step, isInherited }: UndoRecord['effects'][number],
): Promise<Reason | undefined> {
  const receipt = await receipts.findByIdempotencyKey(idempotencyKey);
  if (receipt?.undone) return undefined;
  if (isInherited) return 'earlier_run';
  if (receipt?.state !== 'done') return 'unknown';
  if (await receipts.find(formatUndoKey(idempotencyKey))) return 'failed';
  // An effect that ended only after the list was made has no step, although its tool may have an undo.
  return step || receipt.effect?.origin?.hasUndo ? 'not_reached' : 'no_undo';
}
