// What the project's `tenantLimits` function returns for one tenant.

import { z } from 'zod';
import { is, type OptionSchemas } from './check-options.js';
import { type Duration, toMs } from './duration.js';

const CALENDAR_PERIODS = ['hour', 'day', 'month'] as const;

/** The limits of one tenant. They hold across all workers that share the store. */
export interface TenantLimits {
  /** How many of the tenant's runs may be open at once. Further runs wait in line. Default: no limit. */
  concurrentRuns?: number;
  /** The maximum number of model calls a minute, across the tenant's runs. Default: no limit. */
  maxRpm?: number;
  /** Once this much is spent, the tenant's model calls fail with `budget_exceeded`. Default: no limit. */
  cost?: {
    /** The most that the tenant may spend in the period, in US dollars. */
    limit: number;
    /** `'hour'`, `'day'` or `'month'` for the current one in UTC, or a duration such as `'7d'` for the time up to now. */
    per: Duration;
  };
}

export const tenantLimitSchemas: OptionSchemas = {
  concurrentRuns: is.count,
  maxRpm: is.count,
  cost: z.strictObject({
    limit: z.number().min(0),
    per: z.union([z.enum(CALENDAR_PERIODS), is.duration], "expected 'hour', 'day', 'month' or a duration such as '7d'"),
  }),
};

/** When the period of a cost limit began, in epoch milliseconds. */
export function getPeriodStart(per: string, now: number): number {
  const date = new Date(now);
  if (per === 'month') return Date.UTC(date.getUTCFullYear(), date.getUTCMonth());
  if (per === 'day') return date.setUTCHours(0, 0, 0, 0);
  return per === 'hour' ? date.setUTCMinutes(0, 0, 0) : now - toMs(per);
}
