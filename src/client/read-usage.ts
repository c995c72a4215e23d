import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import type { Duration } from '../define/options/duration.js';
import { SYSTEM_CLOCK } from '../io/clock.js';
import { NO_USAGE, USAGE_DIMENSIONS, type UsageDimension, type UsageReport } from '../protocol/usage.js';
import type { ClientContext } from './client-context.js';
import { readSharedStore } from './read-shared-store.js';
import { timeSchema, toTime } from './time-options.js';

/** The options of `client.usage()`. Times are rounded down to the minute. */
export interface UsageOptions {
  /** Only this tenant's calls. Default: everyone's. */
  tenant?: string;
  /** Only calls from this time on: a date, an ISO date or time, or a duration before now such as `'7d'`. */
  since?: Date | Duration;
  /** Only calls before this time, in the same forms. */
  until?: Date | Duration;
  /** What to group the totals by. Default: nothing. */
  by?: UsageDimension | readonly UsageDimension[];
}

const dimensionSchema = z.enum(USAGE_DIMENSIONS);
const optionSchemas = {
  tenant: is.text,
  since: timeSchema,
  until: timeSchema,
  by: z.union([dimensionSchema, z.array(dimensionSchema)], `expected any of ${USAGE_DIMENSIONS.join(', ')}`),
};

export async function readUsage(context: ClientContext, options: UsageOptions): Promise<UsageReport> {
  checkOptions('The usage report', options, {}, optionSchemas);
  const { tenant, since, until, by = [] } = options;
  const now = (context.options.clock ?? SYSTEM_CLOCK).now();
  const query = { tenant, since: toTime(since, now), until: toTime(until, now), by: [by].flat() };
  return (await readSharedStore(context, 'usage', query)) ?? EMPTY_USAGE_REPORT;
}

export const EMPTY_USAGE_REPORT: UsageReport = { usage: NO_USAGE, cost: 0, groups: [] };
