// Applies a step's `retry` and `timeout` options. The workflow retries, and not Temporal, so that the attempts count
// against the run's budgets and survive continue-as-new.

import type { ErrorCode } from '../../errors.js';
import { type Failure, FailureError, listFailureNames } from '../../protocol/failure.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import { finalizeIfCompensated } from '../run/compensation.js';
import type { Scope } from '../run/scope.js';
import { formatTimeLimit, sleepWithNotice, withTimeLimit } from '../run/timers.js';

/** The worker enforces the timeout of these kinds, so that waiting for a worker or an approval does not count. */
const KINDS_TIMED_BY_WORKER: StepPlan['kind'][] = ['code', 'router', 'action', 'end'];

const NOT_RETRIED_SUFFIX = ' (It was not tried again, and may have had an effect.)';

/** This is a note, so its field names are a stored format. */
interface StepRetries {
  /** How many attempts have failed. */
  made: number;
  /** When the backoff ends, and the notice that `status` shows until then. */
  next?: { at: number; reason: string };
}

/** `mapFailure` sees the failure of each attempt, and may replace it. */
export async function withStepRetries<Result>(
  scope: Scope,
  step: Pick<StepPlan, 'name' | 'kind' | 'retry' | 'timeoutMs'>,
  work: (attemptScope: Scope) => Promise<Result>,
  mapFailure = (failure: Failure): Failure => failure,
): Promise<Result> {
  const retries = scope.note<StepRetries>('tries', () => ({ made: 0 }));
  const limitMs = KINDS_TIMED_BY_WORKER.includes(step.kind) ? undefined : step.timeoutMs;
  const timeout = {
    code: 'timeout' satisfies ErrorCode,
    message: `It took longer than its timeout of ${formatTimeLimit(limitMs ?? 0)}.`,
  };

  for (;;) {
    if (retries.next) await sleepWithNotice(scope, retries.next.at, 'retrying', retries.next.reason);
    retries.next = undefined;
    // All attempts share one key, so each reuses the receipts of what an earlier attempt finished. The attempt number
    // keeps an earlier attempt's recorded failure from being returned again.
    const attempt = `${scope.location.attempt}.${retries.made + 1}`;
    const attemptScope = scope.within('try', { key: scope.key, attempt });
    try {
      return await withTimeLimit(attemptScope, limitMs, timeout, () => work(attemptScope));
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      scope.clearWithin('try');
      const failure = mapFailure(finalizeIfCompensated(scope, error.failure));
      throwUnlessRetryable(failure, ++retries.made, step.retry);

      const { code, message } = failure;
      const delayMs = Math.min(step.retry.delayMs * 2 ** (retries.made - 1), step.retry.maxDelayMs);
      attemptScope.emit('step.retrying', { step: step.name, delayMs, code, message });
      retries.next = { at: Date.now() + delayMs, reason: `${step.name} will be tried again after: ${message}` };
    }
  }
}

function throwUnlessRetryable(failure: Failure, attemptsMade: number, { attempts, except }: StepPlan['retry']): void {
  if (attemptsMade >= attempts || listFailureNames(failure).some((name) => except.includes(name)))
    throw new FailureError(failure);
  if (failure.nonRetryable)
    throw new FailureError(failure.inDoubt ? { ...failure, message: failure.message + NOT_RETRIED_SUFFIX } : failure);
}
