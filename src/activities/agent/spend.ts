// Admits a model request under the run's budgets and the tenant's cost limit, and charges its reply to both.

import { getPeriodStart } from '../../define/options/tenant-limits.js';
import type { ErrorCode } from '../../errors.js';
import type { TokenCount } from '../../models/model-types.js';
import { calculateCost } from '../../models/prices.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import { getRootName } from '../../protocol/run-types.js';
import type { SqlStatement } from '../../store/database/database.js';
import type { OperationContext } from '../operation-context.js';
import { loadTenantLimits } from '../tenants/load-limits.js';

/** Reserves one request in each of the run's budgets. Throws if a budget is spent, or needs a price that is unknown. */
export async function reserveModelCall(context: OperationContext, model: string): Promise<void> {
  const { store, call, unitOfWork } = context;
  await requireTenantBudget(context, model);
  const unlimited = store.spendCounters.buildUnlimitedAdmission(call.run);
  if (unlimited) return unitOfWork.defer({ statements: unlimited, needsFsync: false });
  if (call.run.ledgers.some(({ limits }) => limits.cost !== undefined)) await requirePrice(context, model, 'run');

  const exceeded = await store.spendCounters.admitRequest(call.run);
  if (!exceeded) return;
  const { counter, kind, used } = exceeded;
  throw new FailureError({
    code: 'budget_exceeded',
    message: `The ${kind} budget of ${counter.limits[kind as 'cost']} is spent (${Number(used.toPrecision(12))} used).`,
    nonRetryable: true,
    budget: { ledger: counter.key, kind },
  });
}

async function requireTenantBudget(context: OperationContext, model: string): Promise<void> {
  const { cost } = await loadTenantLimits(context);
  if (!cost) return;
  await requirePrice(context, model, 'tenant');
  const used = await context.store.usage.sumCost(
    context.call.run.tenant ?? '',
    getPeriodStart(cost.per, context.store.clock.now()),
  );
  if (used < cost.limit) return;
  const message = `The tenant's cost limit of ${cost.limit} per ${cost.per} is spent (${Number(used.toPrecision(12))} used).`;
  throw new FailureError({
    code: 'budget_exceeded',
    aliases: ['tenant_limit' satisfies ErrorCode],
    message,
    nonRetryable: true,
  });
}

async function requirePrice({ project }: OperationContext, model: string, owner: 'run' | 'tenant'): Promise<void> {
  if ((await calculateCost(model, { inputTokens: 1, outputTokens: 1 }, project.prices ?? {})) !== undefined) return;
  throwFailure(
    'price_unknown',
    `The ${owner} has a cost budget, and the price of ${model} is unknown. Add it to project({ prices }).`,
  );
}

/** Builds the statements that add a reply to the run's budgets and to its tenant's usage. Negative amounts refund. */
export async function buildCharge(
  { store, call }: OperationContext,
  model: string,
  tokens: TokenCount,
  cost: number | undefined,
  calls = 1,
): Promise<SqlStatement[]> {
  const series = { tenant: call.run.tenant, name: getRootName(call), model };
  return [
    ...store.spendCounters.buildCharge(call.run, tokens, cost, calls),
    await store.usage.buildAdd(series, tokens, cost, calls),
  ];
}
