// Decides which steps run next. Pure functions over plain data: the schedule is the only thing that they change.
import type { Condition, FlowPlan, JoinMemory, Schedule, StepPlan, Token } from '../../plan/flow.js';
import { triggersOf } from '../../plan/graph.js';
import type { Stored } from '../../plan/stored.js';

export type Action =
  | { start: StepPlan; number: number; attempt: number; token: Token }
  | { exhausted: StepPlan }
  | { timedOut: StepPlan; missing: string[] };

/** A step has finished, or a label was emitted. */
export type Arrival = { step: string; result: Stored } | { label: string };

/** A branch that failed never arrives, so in a long loop the oldest are forgotten. */
const MOST_LATE = 100;

type Steps = Pick<FlowPlan, 'steps'>;

export function emptySchedule(): Schedule {
  return { visits: {}, attempts: {}, joins: {}, joinDeadlines: {} };
}

export function kickoff(plan: Steps, schedule: Schedule, token: Token, now: number): Action[] {
  return plan.steps.flatMap((step) => (step.kickoff ? trigger(plan, schedule, step, token, now) : []));
}

/** What follows from an arrival. `from` is the token of the visit that caused it. */
export function advance(plan: Steps, schedule: Schedule, arrival: Arrival, from: Token, now: number): Action[] {
  const token: Token = { labels: from.labels, seen: from.seen, payloads: {} };
  if ('label' in arrival) {
    token.labels = { ...from.labels, [arrival.label]: (from.labels[arrival.label] ?? 0) + 1 };
    for (const { name, resetOn } of plan.steps) if (resetOn.includes(arrival.label)) delete schedule.attempts[name];
  } else {
    token.payloads = { [arrival.step]: arrival.result };
  }

  const name = 'label' in arrival ? arrival.label : arrival.step;
  return plan.steps.flatMap((step) => {
    if (step.on === undefined || !triggersOf(step.on).includes(name)) return [];
    // A label is a decision that someone made, and a router must see every trigger, so neither is ever a straggler.
    const always = 'label' in arrival || step.kind === 'router';
    const met = meet(step.on, step.name, { schedule, name, token, always });
    if (met !== undefined || missingFor(step, schedule).length === 0) delete schedule.joinDeadlines[step.name];
    else if (step.joinTimeoutMs !== undefined) schedule.joinDeadlines[step.name] ??= now + step.joinTimeoutMs;
    return met === undefined ? [] : trigger(plan, schedule, step, met, now);
  });
}

/** Gives up on the joins whose time has come. Their missing branches are ignored if they finish later. */
export function expireJoins(plan: Steps, schedule: Schedule, now: number): Action[] {
  return plan.steps.flatMap((step): Action[] => {
    if ((schedule.joinDeadlines[step.name] ?? Number.POSITIVE_INFINITY) > now) return [];
    delete schedule.joinDeadlines[step.name];
    const missing = missingFor(step, schedule);
    const arrived: Token[] = [];
    for (const { memory, branches } of halfMet(step.on, step.name, schedule)) {
      arrived.push(...memory.arrived.filter(isToken));
      const owed = branches.flatMap((_branch, branch) =>
        memory.arrived[branch] ? [] : [{ branch, round: memory.round }],
      );
      memory.late = [...(memory.late ?? []), ...owed].slice(-MOST_LATE);
      memory.arrived = [];
    }
    const label = step.onJoinTimeout;
    return [
      { timedOut: step, missing },
      ...(label === undefined ? [] : advance(plan, schedule, { label }, join(arrived), now)),
    ];
  });
}

/** The branches that a half-met `and` of this step still lacks. */
export function missingFor(step: StepPlan, schedule: Schedule): string[] {
  const joins = halfMet(step.on, step.name, schedule);
  const lacking = joins.flatMap(({ memory, branches }) => branches.filter((_branch, index) => !memory.arrived[index]));
  const arrived = joins.flatMap(({ memory, branches }) => branches.filter((_branch, index) => memory.arrived[index]));
  return [...new Set(lacking.flatMap(triggersOf))].filter((name) => !arrived.flatMap(triggersOf).includes(name));
}

function trigger(plan: Steps, schedule: Schedule, step: StepPlan, token: Token, now: number): Action[] {
  const attempt = (schedule.attempts[step.name] ?? 0) + 1;
  if (typeof step.maxAttempts === 'number' && attempt > step.maxAttempts) {
    const label = step.onExhausted;
    return [{ exhausted: step }, ...(label === undefined ? [] : advance(plan, schedule, { label }, token, now))];
  }
  const number = (schedule.visits[step.name] ?? 0) + 1;
  schedule.attempts[step.name] = attempt;
  schedule.visits[step.name] = number;
  return [{ start: step, number, attempt, token }];
}

interface Meeting {
  schedule: Schedule;
  name: string;
  token: Token;
  always: boolean;
}

/** Takes an arrival through a condition. Returns the token that comes out, if the condition is now met. */
function meet(condition: Condition, path: string, meeting: Meeting): Token | undefined {
  if ('step' in condition) return condition.step === meeting.name ? meeting.token : undefined;
  if ('label' in condition) return condition.label === meeting.name ? meeting.token : undefined;

  const branches = 'or' in condition ? condition.or : condition.and;
  let met: Token | undefined;
  for (const [index, branch] of branches.entries()) {
    const token = meet(branch, `${path}/${index}`, meeting);
    if (token === undefined) continue;
    const round = condition.rounds.reduce((sum, label) => sum + (token.labels[label] ?? 0), 0);
    const memory = (meeting.schedule.joins[path] ??= { round: -1, arrived: [] });
    if ('and' in condition) met = meetAnd(memory, branches.length, index, round, token) ?? met;
    else if (meetOr(memory, index, round) || meeting.always) met ??= token;
  }
  return met;
}

/** Whether this is the first arrival of a round. A branch that comes round again by itself begins one too. */
function meetOr(memory: JoinMemory, index: number, round: number): boolean {
  if (round < memory.round) return false;
  const first = round > memory.round || Boolean(memory.arrived[index]);
  if (first) memory.arrived = [];
  memory.round = round;
  memory.arrived[index] = true;
  return first;
}

function meetAnd(memory: JoinMemory, size: number, index: number, round: number, token: Token): Token | undefined {
  const owed = memory.late?.find((late) => late.branch === index && late.round === round);
  if (owed) {
    memory.late = memory.late?.filter((late) => late !== owed);
    return undefined;
  }
  memory.round = Math.max(memory.round, round);
  memory.arrived[index] = token;
  const tokens = memory.arrived.filter(isToken);
  if (tokens.length < size) return undefined;
  memory.arrived = [];
  return { ...join(tokens), joined: true };
}

function isToken(arrived: Token | true | null): arrived is Token {
  return typeof arrived === 'object' && arrived !== null;
}

function join(tokens: Token[]): Token {
  const most = (pick: (token: Token) => Record<string, number>): Record<string, number> =>
    Object.fromEntries(tokens.flatMap((token) => Object.entries(pick(token))).sort(([, a], [, b]) => a - b));
  const payloads = Object.fromEntries(tokens.flatMap((token) => Object.entries(token.payloads)));
  return { labels: most(({ labels }) => labels), seen: most(({ seen }) => seen), payloads };
}

/** The half-met `and`s of a condition, but for those in an `or` that another branch has satisfied. */
function halfMet(
  condition: Condition | undefined,
  path: string,
  schedule: Schedule,
): { memory: JoinMemory; branches: Condition[] }[] {
  if (condition === undefined || 'step' in condition || 'label' in condition) return [];
  const memory = schedule.joins[path];
  const branches = 'or' in condition ? condition.or : condition.and;
  const inner = branches.flatMap((branch, index) => halfMet(branch, `${path}/${index}`, schedule));
  if ('or' in condition) return inner.filter((and) => memory === undefined || and.memory.round > memory.round);
  return memory?.arrived.some(Boolean) ? [{ memory, branches }, ...inner] : inner;
}
