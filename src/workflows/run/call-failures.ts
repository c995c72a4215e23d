import { STORE_REJECTED } from '../../errors.js';
import { FailureError } from '../../protocol/failure.js';
import { FATAL_PYTHON_CODES } from '../../protocol/python-calls.js';
import { isOutOfBudget } from './budget.js';
import type { Scope } from './scope.js';

/** The function that made a call must not be able to catch a spent budget, or a result that the store could not keep. */
export function isCatchable(scope: Scope, error: unknown): error is FailureError {
  if (!(error instanceof FailureError)) return false;
  return ![STORE_REJECTED, ...FATAL_PYTHON_CODES].includes(error.failure.code) && !isOutOfBudget(scope, error.failure);
}
