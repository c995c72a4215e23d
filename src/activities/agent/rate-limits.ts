// The limits on model calls a minute that apply to one call: the agent's, the crew's and the tenant's.

import { type OperationContext, OperationSuspended } from '../operation-context.js';
import { loadTenantLimits } from '../tenants/load-limits.js';
import type { ResolvedAgent } from './resolve-agent.js';
import { WakeSpreader } from './spread-wakes.js';

/** In a project with `tenantLimits`, one tenant may take only this much of a `maxRpm` that all tenants share. */
const MAX_TENANT_SHARE = 0.8;

const wakeSpreader = new WakeSpreader();

export interface RateLimit {
  bucket: string;
  perMinute: number;
}

/** `hasOwnModel` means that the model comes from a function. Each tenant then has the provider's limit to itself. */
export async function listRateLimits(
  context: OperationContext,
  { agent, crew }: ResolvedAgent,
  hasOwnModel: boolean,
): Promise<RateLimit[]> {
  const { tenant } = context.call.run;
  const declared = [
    { bucket: `agent/${agent.name}`, perMinute: agent.maxRpm ?? 0 },
    { bucket: `crew/${crew?.name}`, perMinute: crew?.maxRpm ?? 0 },
  ].filter(({ perMinute }) => perMinute > 0);
  if (tenant === undefined) return declared;

  const forTenant = ({ bucket, perMinute }: RateLimit, share = 1): RateLimit => ({
    bucket: `tenant/${JSON.stringify(tenant)}/${bucket}`,
    perMinute: Math.max(1, Math.floor(perMinute * share)),
  });
  const { maxRpm } = await loadTenantLimits(context);
  const own = maxRpm === undefined ? [] : [forTenant({ bucket: '', perMinute: maxRpm })];
  if (hasOwnModel) return [...own, ...declared.map((limit) => forTenant(limit))];
  const shares = context.project.tenantLimits ? declared.map((limit) => forTenant(limit, MAX_TENANT_SHARE)) : [];
  return [...own, ...declared, ...shares];
}

/** Takes a slot under every limit, or suspends the operation until one is free. */
export async function requireRateSlot(
  { store, project }: OperationContext,
  limits: RateLimit[],
  role: string,
): Promise<void> {
  const untilFreeMs = await store.rateLimits.acquireSlot(limits);
  const [tightest] = limits.toSorted((first, second) => first.perMinute - second.perMinute);
  if (untilFreeMs === 0 || !tightest) return;
  const pauseMs = project.tenantLimits
    ? wakeSpreader.getPauseMs(`${store.id}/${tightest.bucket}`, tightest.perMinute, untilFreeMs, store.clock.now())
    : untilFreeMs;
  throw new OperationSuspended({ pauseMs, reason: `${role} waits for room under maxRpm.` });
}
