import { checkOptions } from '../../define/options/check-options.js';
import { type TenantLimits, tenantLimitSchemas } from '../../define/options/tenant-limits.js';
import type { OperationCall } from '../../protocol/operations.js';
import type { OperationContext } from '../operation-context.js';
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
  const limits = (await withTimeout(signals.interrupted, limit, async () => project.tenantLimits?.(tenant))) ?? {};
  checkOptions('project, tenantLimits', limits, {}, tenantLimitSchemas);
  return limits;
}
