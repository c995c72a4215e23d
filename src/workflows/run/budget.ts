// The workflow's side of budgets. It enforces the time budget itself. Model calls, tokens and cost are counted in the
// store, by spend counters (stored as `ledger` and `ledgers`), and reach the workflow as a failure.

import type { ErrorCode } from '../../errors.js';
import type { Failure } from '../../protocol/failure.js';
import { type BudgetPlan, minLimit } from '../../protocol/policies.js';
import type { Scope } from './scope.js';
import { formatTimeLimit } from './timers.js';

/** Returns the lower of the definition's and the start options' time budgets, and the failure for exceeding it. */
export function resolveTimeBudget(
  { workflow: run }: Scope,
  budget: BudgetPlan | undefined,
): { limitMs?: number; failure: Failure } {
  const limitMs = minLimit(budget?.timeMs, run.args.budget?.timeMs);
  const message = `The time budget of ${formatTimeLimit(limitMs ?? 0)} is spent.`;
  const ownCounterKey = run.info.ledgers.at(-1)?.key ?? '';
  return {
    limitMs,
    failure: {
      code: 'budget_exceeded' satisfies ErrorCode,
      message,
      nonRetryable: true,
      budget: { ledger: ownCounterKey, kind: 'time' },
    },
  };
}

/** Whether the spent budget is this workflow's own or an ancestor's, as opposed to a child's. */
export function isOutOfBudget({ run }: Scope, { budget }: Failure): boolean {
  return run.info.ledgers.some(({ key }) => key === budget?.ledger);
}
