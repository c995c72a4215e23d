// Undoes a run that has ended. The undo is a run of its own, so it is durable and can put requests to a person.
import { EvercrewError } from '../errors.js';
import type { ClientContext } from './client-context.js';
import { describeRun, fetchOriginalStart } from './describe-run.js';
import { findParsedInputDigest } from './prepare-fork.js';
import { hasErrorCode } from './server-errors.js';
import { startRun } from './start-run.js';

const MAX_ID_PREFIX = 40;

/** Returns the id of the undo's run. While an undo of this run is open, that one's id is returned. */
export async function startUndo(context: ClientContext, id: string): Promise<string> {
  const run = await describeRun(context, id);
  if (!run.ended) throw new EvercrewError('run_open', `Run "${id}" is still open. Cancel it with undo, or let it end.`);
  const original = await fetchOriginalStart(context, run);
  if (original?.start?.undo)
    throw new EvercrewError('bad_undo', `Run "${id}" is itself the undo of run "${original.start.undo.of}".`);
  const undo = { of: id, key: run.key, input: findParsedInputDigest(original?.start) };
  const start = { version: 1, tenant: original?.start?.tenant ?? run.memo?.tenant, undo } as const;
  const prepared = { name: run.name, input: original?.input ?? {}, start };
  // The key keeps the id short, and apart from the ids that users choose.
  const prefix = `${Array.from(id).slice(0, MAX_ID_PREFIX).join('')}-undo-${run.key.slice(-8)}`;
  for (let number = 1; ; number++) {
    const undoId = number === 1 ? prefix : `${prefix}-${number}`;
    const earlier = await describeRun(context, undoId).catch((error: unknown) => {
      if (!hasErrorCode(error, 'unknown_run')) throw error;
    });
    if (!earlier?.ended) return startRun(context, prepared, undoId, run.taskQueue);
  }
}
