// A point in time as an option: a date, an ISO date or time, or a duration before now.
import { z } from 'zod';
import { is } from '../define/options/check-options.js';
import { parseDuration } from '../define/options/duration.js';

export const timeSchema = z.union(
  [z.date(), z.iso.date(), z.iso.datetime({ offset: true }), is.duration],
  "expected a date such as '2026-01-31', a time with its zone such as '2026-01-31T09:00:00Z', or a duration such as '7d'",
);

/** Returns epoch milliseconds. */
export function toTime(time: Date | string | undefined, now = Date.now()): number | undefined {
  if (time === undefined) return undefined;
  const agoMs = parseDuration(time);
  return agoMs === undefined ? new Date(time).getTime() : now - agoMs;
}
