import type { Json } from '../../json/json.js';
import { CANCELLED_MESSAGE } from '../../protocol/failure.js';
import type { CrewResult, RunReport } from '../../protocol/run-types.js';
import { previewStored } from '../../protocol/stored-value.js';
import type { Operation } from '../operation-context.js';
import { reportUndo } from '../undo/report-undo.js';

/** A result up to this size stays whole in history, where Temporal's own tools can read it. */
const INLINE_RESULT_BYTES = 256 * 1024;

/** A run's last operation. It writes the final event, and returns the result with the usage that the store counted. */
export const reportResult: Operation<'report'> = async (context, { status, outcome, error, output, crew, undoOf }) => {
  const { artifacts, spendCounters } = context.store;
  const { id, key } = context.call.run;
  const value = (await artifacts.fetch(output)) ?? null;
  const crewResult = crew ? (value as unknown as CrewResult<Json>) : undefined;
  const head = {
    id,
    status,
    outcome,
    output: crewResult ? crewResult.output : value,
    error,
    ...(await spendCounters.getSpend(key)),
  };
  const undo = await reportUndo(context, undoOf ?? key);
  const whole = { ...head, tasks: crewResult?.tasks, agents: crewResult?.agents, undo };
  // Temporal keeps no result for a cancelled workflow, so one that says more than the usual goes to the store.
  const mustStore = status === 'cancelled' && (undo || outcome || error?.message !== CANCELLED_MESSAGE);
  const stored = await artifacts.offload(whole as unknown as Json, mustStore ? 0 : INLINE_RESULT_BYTES);

  if (error && status === 'failed') await context.emitEvent('run.failed', { code: error.code, message: error.message });
  else if (status === 'cancelled') await context.emitEvent('run.cancelled', {});
  else await context.emitEvent('run.completed', { outcome });
  if (!('artifact' in stored)) return whole as RunReport;
  return {
    ...head,
    output: previewStored(await artifacts.offload(head.output, INLINE_RESULT_BYTES)),
    artifact: stored.artifact,
  } as RunReport;
};
