// Waits for a run to end, and turns every kind of ending into a result. A workflow returns its report, or attaches
// the report to its failure. When the server ended the workflow, the report is rebuilt from the memo.
import {
  ApplicationFailure,
  CancelledFailure,
  TerminatedFailure,
  TimeoutFailure,
  WorkflowFailedError,
} from '@temporalio/client';
import type { NameSet } from '../define/flow.js';
import type { ErrorCode } from '../errors.js';
import { isRecord } from '../json/json.js';
import { CANCELLED_MESSAGE, type RunError } from '../protocol/failure.js';
import type { RunResult as ReportedResult, RunReport } from '../protocol/run-types.js';
import { NO_USAGE } from '../protocol/usage.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import { describeRun } from './describe-run.js';
import { readRunStore } from './read-run-store.js';

// The two interfaces below spell out the protocol's result. TypeScript compares two uses of one interface by their type arguments,
// and any `NameSet` is assignable to any other, so one variable can hold the results of two flows.
type CommonFields = Omit<ReportedResult, 'status' | 'outcome' | 'output' | 'error'>;

/** The result of a run that completed. `Outcomes` is the `NameSet` of its flow's `.end` steps. */
export interface CompletedRunResult<Output = unknown, Outcomes extends NameSet = NameSet> extends CommonFields {
  /** How the run ended. Only a completed run is sure to have an output. */
  status: 'completed';
  /** The name of the `end` step that was reached. */
  outcome?: keyof Outcomes & string;
  /** A crew's last output, or the output of a flow's `end` step. */
  output: Output;
  /** A completed run has no error. */
  error?: undefined;
}

/** The result of a run that failed or was cancelled. */
export interface FailedRunResult<Output = unknown, Outcomes extends NameSet = NameSet> extends CommonFields {
  /** How the run ended. */
  status: 'failed' | 'cancelled';
  /** The name of the `end` step that was reached. */
  outcome?: keyof Outcomes & string;
  /** The output of a flow's `end` step, if one was reached. */
  output: Output | null;
  /** Why the run did not complete. */
  error: RunError;
}

/** How a run ended. */
export type RunResult<Output = unknown, Outcomes extends NameSet = NameSet> =
  CompletedRunResult<Output, Outcomes> | FailedRunResult<Output, Outcomes>;

/** Returns the full result. A result that is too large for history is loaded from its artifact. */
export async function awaitRunResult(context: ClientContext, id: string, rpcOptions: RpcOptions): Promise<RunResult> {
  const { artifact, ...result } = await awaitRunReport(context, id, rpcOptions);
  if (artifact === undefined) return result;
  const run = await describeRun(context, id, rpcOptions);
  return (await readRunStore(context, run, 'artifact', { digest: artifact }, rpcOptions)) as unknown as RunResult;
}

/** Returns the report that the run's history holds, without reading the store. */
export async function awaitRunReport(context: ClientContext, id: string, rpcOptions: RpcOptions): Promise<RunReport> {
  try {
    const pollResult = () => context.temporal.workflow.getHandle<() => Promise<RunReport>>(id).result();
    return await context.callServer(pollResult, { ...rpcOptions, deadlineMs: Infinity });
  } catch (error) {
    if (!(error instanceof WorkflowFailedError)) throw error;
    const { cause } = error;
    const report: unknown = cause instanceof ApplicationFailure ? cause.details?.[0] : undefined;
    if (isRecord(report) && 'usage' in report) return report as unknown as RunReport;
    const { memo } = await describeRun(context, id, rpcOptions);
    const spend = { usage: memo?.usage ?? NO_USAGE, ...(memo?.cost !== undefined && { cost: memo.cost }) };
    // A run that was cancelled has stored its result if there is more to tell, as after a clean-up or an undo.
    const stored = memo?.report !== undefined && {
      outcome: memo.outcome,
      error: memo.error as RunError,
      artifact: memo.report,
    };
    // A run that ended without its store has no report, and says so in the memo.
    const told = cause instanceof CancelledFailure && memo?.error && { error: memo.error as RunError };
    return { id, ...describeUnreportedEnd(cause), output: null, ...spend, ...told, ...stored };
  }
}

/** Describes an ending that left the workflow no chance to write a report. */
function describeUnreportedEnd(cause: Error | undefined): { status: 'failed' | 'cancelled'; error: RunError } {
  if (cause instanceof CancelledFailure) {
    return { status: 'cancelled', error: { code: 'cancelled' satisfies ErrorCode, message: CANCELLED_MESSAGE } };
  }
  if (cause instanceof TerminatedFailure) {
    const message = `The run was terminated in Temporal (${cause.message}). Its receipts show any effect that was in flight.`;
    return { status: 'cancelled', error: { code: 'terminated' satisfies ErrorCode, message } };
  }
  if (cause instanceof TimeoutFailure) {
    const message = 'The run outlived the workflow timeout that it was started with.';
    return { status: 'failed', error: { code: 'timed_out' satisfies ErrorCode, message } };
  }
  const code = (cause instanceof ApplicationFailure && cause.type) || ('workflow_failed' satisfies ErrorCode);
  return { status: 'failed', error: { code, message: cause?.message ?? 'The workflow failed.' } };
}
