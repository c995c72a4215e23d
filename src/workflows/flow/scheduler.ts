// Decides which steps of a flow run next. These are pure functions over plain data: they change only the SchedulerState
// that they are given, and return actions for the FlowEngine to carry out.

import { getOwn } from '../../json/json.js';
import { listTriggers } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import type { FlowState, FlowToken, SchedulerState } from '../../protocol/flow-position.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { abandonPartialJoins, applyArrival, listMissingTriggers } from './joins.js';

export type SchedulerAction =
  /** Start a visit. `number` identifies it in keys, and `attempt` counts it against `maxAttempts`. */
  | { start: StepPlan; number: number; attempt: number; token: FlowToken }
  /** The step was triggered, but has used up its `maxAttempts`. */
  | { exhausted: StepPlan }
  /** The step's join has timed out while these branches were missing. */
  | { timedOut: StepPlan; missing: string[] };

/** A visit has finished, or a label has been emitted. */
export type Arrival = { step: string; number: number; result: StoredValue } | { label: string; error?: StoredValue };

type Steps = Pick<FlowPlan, 'steps'>;

export function createSchedulerState(): SchedulerState {
  return { visits: {}, attempts: {}, ands: {}, ors: {}, joinDeadlines: {} };
}

/** Creates a token that has seen every write so far, so that no earlier write conflicts with the visits it leads to. */
export function createFreshToken({ writes }: FlowState): FlowToken {
  const seen = Object.fromEntries(Object.entries(writes).map(([field, { count }]) => [field, count]));
  return { labels: {}, seen, payloads: {} };
}

export function scheduleKickoff(
  plan: Steps,
  schedule: SchedulerState,
  token: FlowToken,
  now: number,
): SchedulerAction[] {
  return plan.steps.flatMap((step) => (step.kickoff ? scheduleVisit(plan, schedule, step, token, now) : []));
}

/** Returns the actions that follow from an arrival. `cause` is the token of the visit that produced the arrival. */
export function scheduleArrival(
  plan: Steps,
  schedule: SchedulerState,
  arrival: Arrival,
  cause: FlowToken,
  now: number,
): SchedulerAction[] {
  const isLabel = 'label' in arrival;
  const name = isLabel ? arrival.label : arrival.step;
  const token = createArrivalToken(arrival, cause);
  if (isLabel) for (const step of plan.steps) if (step.resetOn.includes(name)) delete schedule.attempts[step.name];

  return plan.steps.flatMap((step) => {
    if (step.on === undefined || !listTriggers(step.on).includes(name)) return [];
    // A label is a deliberate decision, and a router must see every trigger, so an `or` never drops either as late.
    const alwaysPassesOr = isLabel || step.kind === 'router';
    const visitToken = applyArrival(step.on, step.name, { states: schedule, name, token, alwaysPassesOr });
    updateJoinDeadline(schedule, step, visitToken !== undefined, now);
    if (visitToken === undefined) return [];
    return scheduleVisit(plan, schedule, step, visitToken, now, getInheritedVisitNumber(schedule, step, arrival));
  });
}

/** Times out the joins whose deadline has passed. Their missing branches are ignored if they arrive later. */
export function expireJoins(plan: Steps, schedule: SchedulerState, now: number): SchedulerAction[] {
  return plan.steps.flatMap((step): SchedulerAction[] => {
    if (step.on === undefined || (getOwn(schedule.joinDeadlines, step.name) ?? Number.POSITIVE_INFINITY) > now)
      return [];
    delete schedule.joinDeadlines[step.name];
    const missing = listMissingBranches(step, schedule);
    const token = abandonPartialJoins(step.on, step.name, schedule);
    const label = step.onJoinTimeout;
    return [
      { timedOut: step, missing },
      ...(label === undefined ? [] : scheduleArrival(plan, schedule, { label }, token, now)),
    ];
  });
}

/** Lists the branches that a partly satisfied `and` of this step is still waiting for. */
export function listMissingBranches(step: StepPlan, schedule: SchedulerState): string[] {
  return step.on === undefined ? [] : listMissingTriggers(step.on, step.name, schedule);
}

/**
 * A label adds one to its count in the token, and a finished visit puts its result there as the payload. An error stays
 * in the token until the next label.
 */
function createArrivalToken(arrival: Arrival, { labels, seen, error }: FlowToken): FlowToken {
  if ('step' in arrival) return { labels, seen, payloads: { [arrival.step]: arrival.result }, ...(error && { error }) };
  const counted = { ...labels, [arrival.label]: (getOwn(labels, arrival.label) ?? 0) + 1 };
  return { labels: counted, seen, payloads: {}, ...(arrival.error && { error: arrival.error }) };
}

/** A join's timeout starts with its first arrival, and is cleared when the join fires. */
function updateJoinDeadline(schedule: SchedulerState, step: StepPlan, hasFired: boolean, now: number): void {
  const { joinDeadlines } = schedule;
  if (hasFired || listMissingBranches(step, schedule).length === 0) delete joinDeadlines[step.name];
  else if (step.joinTimeoutMs !== undefined)
    joinDeadlines[step.name] = getOwn(joinDeadlines, step.name) ?? now + step.joinTimeoutMs;
}

/**
 * Overlapping visits may finish in a different order after a reset. So a step that follows exactly one other step takes
 * the number of the visit that triggered it, and still finds its own receipts.
 */
function getInheritedVisitNumber(schedule: SchedulerState, step: StepPlan, arrival: Arrival): number | undefined {
  const followsOneStep = step.on !== undefined && 'step' in step.on && !step.kickoff;
  return followsOneStep && 'step' in arrival && !schedule.renumbered?.includes(step.name) ? arrival.number : undefined;
}

/** Starts a visit of a triggered step, or takes its `onExhausted` label if it has no attempts left. */
function scheduleVisit(
  plan: Steps,
  schedule: SchedulerState,
  step: StepPlan,
  token: FlowToken,
  now: number,
  visitNumber?: number,
): SchedulerAction[] {
  const attempt = (getOwn(schedule.attempts, step.name) ?? 0) + 1;
  if (typeof step.maxAttempts === 'number' && attempt > step.maxAttempts) {
    const label = step.onExhausted;
    return [
      { exhausted: step },
      ...(label === undefined ? [] : scheduleArrival(plan, schedule, { label }, token, now)),
    ];
  }
  const highest = getOwn(schedule.visits, step.name) ?? 0;
  const number = visitNumber ?? highest + 1;
  schedule.attempts[step.name] = attempt;
  schedule.visits[step.name] = Math.max(highest, number);
  return [{ start: step, number, attempt, token }];
}
