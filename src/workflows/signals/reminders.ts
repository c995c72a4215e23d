// When an open request is due to be announced again or escalated. The RequestBroker sets the timers.

import type { OpenWait } from './broker-state.js';

export function getNextReminderTime({ spec, since, reminded = 0 }: OpenWait): number | undefined {
  const everyMs = spec.kind === 'message' ? undefined : spec.reminders?.everyMs;
  return everyMs === undefined ? undefined : since + (reminded + 1) * everyMs;
}

export function getEscalationTime({ spec, since, escalated }: OpenWait): number | undefined {
  const escalate = spec.kind === 'message' || escalated ? undefined : spec.reminders?.escalate;
  return escalate && since + escalate.afterMs;
}

/** The reminders that were missed while no worker ran are counted, and become one. */
export function countDueReminders({ spec, since }: OpenWait, now: number): number {
  const everyMs = spec.kind === 'message' ? undefined : spec.reminders?.everyMs;
  return everyMs === undefined ? 0 : Math.floor((now - since) / everyMs);
}
