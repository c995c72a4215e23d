import { describeRun } from '../../client/describe-run.js';
import { EvercrewError } from '../../errors.js';
import type { RunResult } from '../../protocol/run-types.js';
import type { Session } from '../session.js';
import { formatDecisionCommands, formatRequest } from '../views/request-view.js';
import { formatUndoReport } from '../views/undo-view.js';

const CANCEL_TIMEOUT_MS = 10_000;

export default async function handleCancel(
  session: Session,
  [id]: [string],
  { undo }: { undo?: boolean },
): Promise<void> {
  const { output } = session;
  const { run, context } = await session.findRun(id);
  const before = await describeRun(context, id);
  if (before.ended && undo)
    throw new EvercrewError(
      'run_closed',
      `Run "${id}" has already ended (${before.ended}). Undo it with: ${session.formatCommand('undo', id)}`,
    );
  let result: RunResult | undefined;
  if (!before.ended) {
    // Cancel before starting a worker, so that the run cannot take another step.
    await run.cancel({ undo });
    await session.ensureWorker();
    const signal = AbortSignal.timeout(CANCEL_TIMEOUT_MS);
    result = await run.result({ signal }).catch((error: unknown): undefined => {
      if (!signal.aborted) throw error;
    });
  }
  const { ended, memo } = await describeRun(context, id);
  output.printJson({ id, status: ended ?? memo?.status ?? 'running', undo: result?.undo });
  // Without a worker, the run has not seen the cancel, and the requests that it lists are those from before.
  const { pending: open = [], notices = [] } = !ended && memo?.status === 'waiting' ? await run.status() : {};
  const pending = notices.some(({ kind }) => kind === 'blocked') ? [] : open;
  if (pending.length > 0) output.print(`Run ${id} was asked to stop. It ends once this has been decided:`);
  else if (!ended)
    output.print(
      `Run ${id} was asked to stop. It ends once a worker runs and its effects in flight have finished${undo ? ' and been undone' : ''}.`,
    );
  else if (ended === 'cancelled' && !before.ended) output.print(`Run ${id} is cancelled.`);
  else output.print(`Run ${id} had already ended (${ended}).`);
  for (const line of formatUndoReport(result?.undo)) output.print(...line);
  for (const request of pending) {
    const commands = formatDecisionCommands(session, id, request);
    for (const line of [[], ...formatRequest(request), ['To decide:'], ...commands]) output.print(...line);
  }
}
