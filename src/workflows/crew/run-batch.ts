import { DEFAULT_CONCURRENCY, MAX_CONCURRENCY } from '../../protocol/policies.js';
import { resolveTimeBudget } from '../run/budget.js';
import { callOperation } from '../run/call-operation.js';
import { runChild } from '../run/child-workflow.js';
import { runFanOut } from '../run/fan-out.js';
import type { LoadedRun } from '../run/load-run.js';
import type { Scope } from '../run/scope.js';
import { withTimeLimit } from '../run/timers.js';
import type { WorkResult } from '../run/work-result.js';

/** Runs a crew once for each row, each in a child workflow. A row that fails is reported, and the other rows go on. */
export function runBatch(
  scope: Scope,
  { plan, input: items, count = 0 }: LoadedRun,
  each: { concurrency: number },
): Promise<WorkResult> {
  const { limitMs, failure } = resolveTimeBudget(scope, undefined);
  const concurrency = Math.min(Math.max(1, Math.floor(each.concurrency) || DEFAULT_CONCURRENCY), MAX_CONCURRENCY);
  return withTimeLimit(scope, limitMs, failure, async () => {
    await runFanOut(scope, {
      items,
      count,
      concurrency,
      stopsOnError: false,
      work: async (rowScope, row) => (await runChild(rowScope, plan.name, row, { handles: true })).output,
    });
    const { results } = await callOperation(scope.within('collect'), 'collect', { key: scope.key, items, rows: true });
    return { output: results };
  });
}
