// A run that has ended may be undone only if no other run of its family builds on its effects.

import { throwFailure } from '../../protocol/failure.js';
import type { UndoScope } from '../../protocol/undo.js';
import type { Store } from '../../store/store.js';

/** `effects` holds the idempotency keys of the effects that the undo would cover. */
export async function assertUndoable(store: Store, { of, key }: UndoScope['run'], effects: Set<string>): Promise<void> {
  const { runs, records } = store;
  const family = await runs.listFamily(key);
  if (family.length === 0) throwFailure('run_removed', `The store no longer has the receipts of run "${of}".`);
  for (const relative of family) {
    if (relative.key === key || (await records.list('undo', relative.key)).some(({ isChild }) => !isChild)) continue;
    const origin = await records.get('forkOf', relative.key);
    const reuses = (await records.list('reused', relative.key)).some(({ idempotencyKey }) =>
      effects.has(idempotencyKey),
    );
    // Two failed forks of one run would otherwise each keep the other from being undone.
    if ((origin?.key === key && origin.resumes) || (reuses && !(await hasFailed(store, relative.key))))
      throwFailure(
        'run_forked',
        `The fork "${relative.id}" builds on the effects of run "${of}". Undo that fork first.`,
      );
  }
}

async function hasFailed({ events }: Store, run: string): Promise<boolean> {
  for await (const { type } of events.readAll(run)) if (type === 'run.failed' || type === 'run.cancelled') return true;
  return false;
}
