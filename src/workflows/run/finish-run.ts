// The end of a workflow. It undoes its effects if that is due, gives up its place in its tenant's queue, and reports
// its result: a root to the store and the caller, and a child to its parent.

import {
  ApplicationFailure,
  CancellationScope,
  CancelledFailure,
  isCancellation,
  workflowInfo,
} from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import { CANCELLED_MESSAGE, type Failure } from '../../protocol/failure.js';
import type { RunReport } from '../../protocol/run-types.js';
import type { UndoScope } from '../../protocol/undo.js';
import { callOperation } from './call-operation.js';
import { finalizeIfCompensated } from './compensation.js';
import { Halted, isHaltOrCancellation } from './halt.js';
import { leaveQueue } from './tenant-queue.js';
import { findUndoScope, undoEffects } from './undo.js';
import { CancelledAfterCleanup, type ChildResult, toWorkflowFailure, type WorkResult } from './work-result.js';
import type { FinalStatus, WorkflowRun } from './workflow-run.js';

/** The result of the work, or the error that it threw. */
type WorkEnding = WorkResult | { error: unknown };

export function finishRun(run: WorkflowRun, ending: WorkEnding): Promise<RunReport | ChildResult> {
  return CancellationScope.nonCancellable(async () => {
    let result = 'error' in ending ? toFailedResult(ending.error) : ending;
    const wasStopped = 'error' in ending && isHaltOrCancellation(ending.error);
    const undoScope = findUndoScope(run, wasStopped ? 'cancelled' : result.failure && 'failed', result.undo);
    if (undoScope) result = await undoAndAmend(run, undoScope, result);
    // The next in line would otherwise find out when it asks again, so an error here must not change the result.
    if (run.info.isQueued && !run.args.parent) await leaveQueue(run.scope.within('leave')).catch(() => {});
    const finalStatus = toFinalStatus(result, 'error' in ending && isCancellation(ending.error));
    await run.close();

    if (run.args.parent) {
      run.setFinalStatus(finalStatus);
      if ('error' in ending && isHalt(ending.error))
        return { halted: true, compensated: run.isCompensating || run.compensatedKeys.length > 0 || undefined };
      const failure = result.failure && finalizeIfCompensated(run.scope, result.failure);
      throwUnlessCompleted(finalStatus, failure, [failure, run.spend]);
      return { output: result.output, outcome: result.outcome, handoff: result.handoff, spend: run.spend };
    }
    const report = await reportResult(run, finalStatus, result);
    run.updateSpend(report);
    run.setFinalStatus(finalStatus, finalStatus.status === 'cancelled' ? report.artifact : undefined);
    throwUnlessCompleted(finalStatus, result.failure, [report]);
    return report;
  });
}

function isHalt(error: unknown): boolean {
  return error instanceof Halted || (error instanceof CancelledAfterCleanup && error.wasHalted);
}

function toFailedResult(error: unknown): WorkResult {
  const failure = toWorkflowFailure(error);
  if (!(error instanceof CancelledAfterCleanup)) return { output: {}, failure };
  const { cleanup } = error;
  const message = cleanup.failure
    ? `The run was cancelled, and its clean-up failed. ${cleanup.failure.message}`
    : failure.message;
  return { ...cleanup, failure: { ...failure, message } };
}

/** Work that has been undone must not be tried again under the same keys, so its failure becomes final. */
async function undoAndAmend(run: WorkflowRun, undoScope: UndoScope, result: WorkResult): Promise<WorkResult> {
  let { failure } = result;
  try {
    const { total, standing } = await undoEffects(run, undoScope);
    if (total === 0) return result;
    if (run.args.undo && standing > 0) {
      const message = `${standing} of the ${total} effects that have an undo still stand.`;
      return { output: {}, failure: { code: 'undo_incomplete' satisfies ErrorCode, message } };
    }
  } catch (error) {
    const cause = toWorkflowFailure(error);
    const message = `${failure ? `${failure.message} ` : ''}The undo stopped: ${cause.message}`;
    if (run.args.undo) return { output: {}, failure: { ...cause, message } };
    failure = { ...(failure ?? cause), message };
  }
  return { ...result, failure: failure && { ...failure, nonRetryable: true, isFinal: true } };
}

function toFinalStatus({ outcome, failure }: WorkResult, wasCancelled: boolean): FinalStatus {
  return {
    status: wasCancelled ? 'cancelled' : failure ? 'failed' : 'completed',
    outcome,
    error: failure && { code: failure.code, message: failure.message },
  };
}

function reportResult(
  run: WorkflowRun,
  { status, outcome, error }: FinalStatus,
  { output, crew, failure }: WorkResult,
): Promise<RunReport> {
  const request = {
    status,
    outcome,
    error: error && { ...error, stack: failure?.stack },
    output,
    crew,
    undoOf: run.args.undo?.key,
  };
  const options = { name: `${workflowInfo().workflowType}.result`, urgent: true };
  return callOperation(run.scope, 'report', request, options).catch((cause: unknown) => {
    // Only an ApplicationFailure fails the workflow. Any other error would make Temporal retry the task forever.
    const { code, message } = toWorkflowFailure(cause);
    run.setFinalStatus({ status: 'failed', error: { code, message } });
    throw ApplicationFailure.nonRetryable(message, code);
  });
}

/** Throws the Temporal failure that marks the workflow as cancelled or failed. */
function throwUnlessCompleted({ status }: FinalStatus, failure: Failure | undefined, details: unknown[]): void {
  if (status === 'cancelled') throw new CancelledFailure(CANCELLED_MESSAGE);
  if (!failure) return;
  const error = ApplicationFailure.nonRetryable(failure.message, failure.code, ...details);
  // The Web UI shows this stack trace, and the failure converter encrypts it together with the message.
  if (failure.stack !== undefined) error.stack = failure.stack;
  throw error;
}
