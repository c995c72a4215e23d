// A cancelled run records its end in the store, and waits for that write. If the store is gone for good, the wait would
// never end, and the run could only be terminated. So a cancelled root checks the store, and ends without it if it
// must. A run that may have to undo or clean up keeps waiting, because a short outage looks just like a lost store.

import { CancellationScope, CancelledFailure, patched, scheduleLocalActivity, sleep } from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import { STORE_CHECK_ACTIVITY } from '../../protocol/run-types.js';
import type { WorkflowRun } from './workflow-run.js';

const INITIAL_DELAY_MS = 2000;
const MAX_DELAY_MS = 3_600_000;
const MAX_FAILED_CHECKS = 3;

/** Rejects once the run has been cancelled and its store has failed several checks in a row. It never resolves. */
export function endIfCancelledWithoutStore(run: WorkflowRun): Promise<never> {
  return CancellationScope.current().cancelRequested.catch(() =>
    patched('cancel-without-store')
      ? CancellationScope.nonCancellable(() => watchStore(run))
      : new Promise<never>(() => {}),
  );
}

async function watchStore(run: WorkflowRun): Promise<never> {
  const options = { startToCloseTimeout: '1m', retry: { maximumAttempts: 1 } } as const;
  for (let failures = 0, delayMs = INITIAL_DELAY_MS; failures < MAX_FAILED_CHECKS; ) {
    await sleep(delayMs, { summary: 'check the store' });
    run.taskBoundaries.beforeLocalActivity();
    // A check that could not run says nothing about the store, so it does not count as a failure.
    const isUsable = await scheduleLocalActivity<boolean>(STORE_CHECK_ACTIVITY, [run.info.store], options).catch(
      () => true,
    );
    failures = isUsable ? 0 : failures + 1;
    delayMs = isUsable ? Math.min(delayMs * 2, MAX_DELAY_MS) : INITIAL_DELAY_MS;
  }
  if (mayCompensate(run) && patched('compensate-after-store-outage')) return new Promise<never>(() => {});
  const message = 'The run was cancelled. Its store could not be used, so its last events are not recorded.';
  run.setFinalStatus({ status: 'cancelled', error: { code: 'cancelled' satisfies ErrorCode, message } });
  throw new CancelledFailure(message);
}

/** Whether the root, or a crew or flow below it, may still undo effects or run a clean-up. */
function mayCompensate({ isCompensating, scope, args, progressView: { plan } }: WorkflowRun): boolean {
  if (isCompensating || scope.hasNote('undoOnCancel') || plan?.undoOn?.includes('cancelled')) return true;
  // The rows of a batch are children, and one that has failed may be in its undo.
  if (plan?.kind !== 'flow') return args.each !== undefined && Boolean(plan?.undoOn?.length);
  return plan.onCancelled !== undefined || plan.steps.some((step) => 'compensatesOn' in step && step.compensatesOn);
}
