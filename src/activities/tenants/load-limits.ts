import { checkOptions } from '../../define/options/check-options.js';
import { type TenantLimits, tenantLimitSchemas } from '../../define/options/tenant-limits.js';
import type { OperationCall } from '../../protocol/operations.js';
import { truncate } from '../../text.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { isInterruption, toFailure } from '../user-code/to-failure.js';
import { withTimeout } from '../user-code/with-timeout.js';

const TIMEOUT_MS = 60_000;

const limitsByCall = new WeakMap<OperationCall, Promise<TenantLimits>>();

/** The deployed limits of the run's tenant. A run without a tenant has none. */
export function loadTenantLimits(context: OperationContext): Promise<TenantLimits> {
  const loading = limitsByCall.get(context.call) ?? callLimitsFunction(context);
  limitsByCall.set(context.call, loading);
  return loading;
}

async function callLimitsFunction({ project, call, signals }: OperationContext): Promise<TenantLimits> {
  const { tenant } = call.run;
  if (tenant === undefined || !project.tenantLimits) return {};
  const limit = { timeoutMs: TIMEOUT_MS, what: "The project's tenantLimits function" };
  // One outage of the user's database would otherwise fail every run in the queue.
  const waitForFunction = (error: unknown): never => {
    if (isInterruption(error) || signals.interrupted.aborted) throw error;
    return refuseOperation(
      `${limit.what} failed: ${truncate(toFailure(error).message, 300)} The run goes on when it answers.`,
    );
  };
  const loading = withTimeout(signals.interrupted, limit, async () => project.tenantLimits?.(tenant));
  const limits = (await loading.catch(waitForFunction)) ?? {};
  checkOptions('project, tenantLimits', limits, {}, tenantLimitSchemas);
  return limits;
}
