// Sees one run of an eval to its end. A run that cannot end is terminated, and its history keeps the reason.

import { TerminatedFailure, WorkflowNotFoundError } from '@temporalio/client';
import type { ClientContext } from '../../client/client-context.js';
import { describeRun, type RunDescription } from '../../client/describe-run.js';
import { awaitRunResult, type RunResult } from '../../client/run-result.js';
import { fetchRunStatus } from '../../client/run-status.js';
import { hasErrorCode } from '../../client/server-errors.js';
import { type Duration, toMs } from '../../define/options/duration.js';
import type { EvalBudget } from './eval-budget.js';

export interface RunWatch {
  context: ClientContext;
  budget: EvalBudget;
  timeout: Duration;
}

const MAX_POLL_INTERVAL_MS = 250;

export function findRun(context: ClientContext, id: string): Promise<RunDescription | undefined> {
  return describeRun(context, id).catch((error: unknown) => {
    if (hasErrorCode(error, 'unknown_run')) return undefined;
    throw error;
  });
}

/** `onWaiting` is called again and again while the run waits, and returns a reason to stop it. */
export async function awaitRun(
  { context, budget, timeout }: RunWatch,
  id: string,
  onWaiting?: () => Promise<string | undefined>,
): Promise<RunResult> {
  const handle = context.temporal.workflow.getHandle(id);
  const deadline = performance.now() + toMs(timeout);
  for (let polls = 1; ; polls++) {
    const { ended, memo } = await describeRun(context, id);
    if (ended) break;
    budget.throwIfRefused(id);
    const isWaiting = memo !== undefined && memo.waiting.length + memo.pending.length > 0;
    const reason =
      performance.now() > deadline
        ? await explainTimeout(context, id, timeout)
        : isWaiting
          ? await onWaiting?.()
          : undefined;
    if (reason === undefined) await context.pause(Math.min(20 * polls, MAX_POLL_INTERVAL_MS));
    else await context.callServer(() => handle.terminate(reason)).catch(ignoreClosedRun);
  }

  const result = await awaitRunResult(context, id, {});
  if (result.error?.code !== 'terminated') return result;
  const { cause } = (await context.callServer(() => handle.result()).catch((error: unknown) => error)) as Error;
  if (!(cause instanceof TerminatedFailure)) return result;
  return { ...result, status: 'failed', error: { code: 'stopped', message: cause.message } };
}

async function explainTimeout(context: ClientContext, id: string, timeout: Duration): Promise<string> {
  const { notices } = await fetchRunStatus(context, id);
  return [`The run took longer than the --timeout of ${timeout}.`, ...notices.map(({ reason }) => reason)].join(' ');
}

function ignoreClosedRun(error: unknown): void {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}
