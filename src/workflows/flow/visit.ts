import { Failed, type Failure } from '../../plan/failure.js';
import type { StepPlan } from '../../plan/flow.js';
import { own } from '../../plan/json.js';
import type { Scope } from '../run/scope.js';
import { pause, spoken, withTimeLimit } from '../run/waiting.js';
import { type Job, runStep, type StepEnding } from './steps.js';

/** The worker times these itself, so that waiting for a worker or an approval does not count. */
const TIMED_BY_WORKER: StepPlan['kind'][] = ['code', 'router', 'action', 'end'];

/** One visit of a step: its tries, and the label that its failure leads to. */
export async function runVisit(scope: Scope, job: Job): Promise<StepEnding> {
  const { step, position } = job;
  const { attempts, delayMs, maxDelayMs, except } = step.retry;
  const tries = scope.note<{ made: number; next?: { at: number; reason: string } }>('tries', () => ({ made: 0 }));
  const limitMs = TIMED_BY_WORKER.includes(step.kind) ? undefined : step.timeoutMs;
  const timeout = { code: 'timeout', message: `It took longer than its timeout of ${spoken(limitMs ?? 0)}.` };

  for (;;) {
    if (tries.next) await pause(scope, tries.next.at, 'retrying', tries.next.reason);
    tries.next = undefined;
    // Every try has the same key, so it reuses whatever an earlier try finished. The number sets their failures apart.
    const attempt = scope.within('try', { key: scope.key, attempt: `${scope.place.attempt}.${tries.made + 1}` });
    try {
      const ending = await withTimeLimit(attempt, limitMs, timeout, () => runStep(attempt, job));
      delete position.errors[step.name];
      return ending;
    } catch (error) {
      if (!(error instanceof Failed)) throw error;
      const { failure } = error;
      scope.forget('try');
      const before = position.errors[step.name];
      const count =
        before?.failure.code === failure.code && before.failure.message === failure.message ? before.count + 1 : 1;
      if (step.maxRepeatedErrors !== undefined) position.errors[step.name] = { failure, count };
      if (count >= (step.maxRepeatedErrors ?? Number.POSITIVE_INFINITY)) {
        delete position.errors[step.name];
        const message = `The same error came ${count} times in a row: ${failure.message}`;
        return {
          failure: { code: 'repeated_error', message },
          label: step.onRepeatedError ?? own(step.onError, 'repeated_error'),
        };
      }
      if (++tries.made >= attempts || failure.nonRetryable || except.includes(failure.code)) {
        return { failure, label: routeFor(step, failure) };
      }
      const waitMs = Math.min(delayMs * 2 ** (tries.made - 1), maxDelayMs);
      attempt.emit('step.retrying', { step: step.name, delayMs: waitMs, code: failure.code, message: failure.message });
      tries.next = { at: Date.now() + waitMs, reason: `${step.name} will be tried again after: ${failure.message}` };
    }
  }
}

function routeFor(step: StepPlan, { code }: Failure): string | undefined {
  const byCode = own(step.onError, code);
  // A person's no, a lapsed wait and a fault in the graph are not what a catch-all for errors is written for.
  if (code === 'rejected' && step.kind === 'action') return step.onRejected ?? byCode;
  if (code === 'expired' && (step.kind === 'action' || step.kind === 'humanFeedback' || step.kind === 'receive')) {
    return step.onExpired ?? byCode;
  }
  return code === 'state_conflict' ? byCode : (byCode ?? step.onError.default);
}
