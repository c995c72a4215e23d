// Runs one visit of a step under the step's error policy: its retries and timeout, its limit on repeated errors, and
// the label that its final failure leads to.

import { type ErrorCode, STORE_REJECTED } from '../../errors.js';
import { getOwn } from '../../json/json.js';
import { type Failure, FailureError, listFailureNames } from '../../protocol/failure.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import type { Visit } from '../../protocol/flow-position.js';
import { isOutOfBudget } from '../run/budget.js';
import { withErrorHold } from '../run/hold-errors.js';
import type { Scope } from '../run/scope.js';
import { runStep } from './run-step.js';
import { withStepRetries } from './step-retries.js';
import type { VisitContext, VisitOutcome } from './visit-context.js';

/** The name of the nested scope in which the engine keeps a visit's notes. */
export function getVisitScopeName({ step, number }: Visit): string {
  return `${step}#${number}`;
}

export function runVisit(scope: Scope, context: VisitContext): Promise<VisitOutcome> {
  return scope.run.info.holdsErrors ? runWithHold(scope, context) : runAttempts(scope, context);
}

async function runWithHold(scope: Scope, context: VisitContext): Promise<VisitOutcome> {
  try {
    return await withErrorHold(scope, `Step "${context.step.name}"`, async (roundScope) => {
      const outcome = await runAttempts(roundScope, context);
      if ('failure' in outcome && outcome.label === undefined) throw new FailureError(outcome.failure);
      return outcome;
    });
  } catch (error) {
    if (!(error instanceof FailureError)) throw error;
    return { failure: error.failure };
  }
}

async function runAttempts(scope: Scope, context: VisitContext): Promise<VisitOutcome> {
  const { step, position } = context;
  // In a fan-out, the retries and the timeout apply to each item, not to the step as a whole.
  const fansOut = 'each' in step && step.each !== undefined;
  const policy = fansOut ? { ...step, retry: { ...step.retry, attempts: 1 }, timeoutMs: undefined } : step;
  try {
    const outcome = await withStepRetries(
      scope,
      policy,
      (attemptScope) => runStep(attemptScope, context),
      (failure) => countRepeatedError(context, failure),
    );
    delete position.errors[step.name];
    return outcome;
  } catch (error) {
    if (!(error instanceof FailureError)) throw error;
    return { failure: error.failure, label: findErrorLabel(scope, step, error.failure) };
  }
}

/** Counts a step's identical errors in a row, across attempts and visits. At the limit it returns `repeated_error`. */
function countRepeatedError({ step, position: { errors } }: VisitContext, failure: Failure): Failure {
  if (step.maxRepeatedErrors === undefined) return failure;
  const previous = getOwn(errors, step.name);
  const isRepeat = previous?.failure.code === failure.code && previous.failure.message === failure.message;
  const count = isRepeat ? previous.count + 1 : 1;
  errors[step.name] = { failure: { code: failure.code, message: failure.message }, count };
  if (count < step.maxRepeatedErrors) return failure;
  delete errors[step.name];
  const message = `The same error came ${count} times in a row: ${failure.message}`;
  return { ...failure, code: 'repeated_error' satisfies ErrorCode, aliases: undefined, message, nonRetryable: true };
}

/**
 * The catch-all `onError.default` is meant for ordinary errors. A rejection, an expiry, a repeated error, a state
 * conflict and a spent budget each need a label that names them.
 */
function findErrorLabel(scope: Scope, step: StepPlan, failure: Failure): string | undefined {
  const { code } = failure;
  const labelForCode = listFailureNames(failure)
    .map((name) => getOwn(step.onError, name))
    .find((label) => label !== undefined);
  if (code === 'rejected' && step.kind === 'action') return step.onRejected ?? labelForCode;
  if (code === 'expired' && (step.kind === 'action' || step.kind === 'humanFeedback' || step.kind === 'receive'))
    return step.onExpired ?? labelForCode;
  if (code === 'repeated_error' && step.maxRepeatedErrors !== undefined) return step.onRepeatedError ?? labelForCode;
  if (code === 'state_conflict' || isOutOfBudget(scope, failure)) return labelForCode;
  // The step may have had its effect although the store rejected its result, and a catch-all would assume it had not.
  if (code === STORE_REJECTED) return labelForCode;
  return labelForCode ?? step.onError.default;
}
