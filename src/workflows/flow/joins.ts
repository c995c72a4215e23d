// The state of `or` and `and` triggers between arrivals. An `or` fires on the first arrival of each round of a loop,
// and an `and` fires once every branch has arrived. A join is identified by its path: the name of its step, followed by
// the branch indexes that lead down to it. These functions are pure, apart from changing the state that they are given.

import { getOwn } from '../../json/json.js';
import type { TriggerCondition } from '../../protocol/flow-plan.js';
import type { AndJoinState, FlowToken, OrJoinState, SchedulerState } from '../../protocol/flow-position.js';

/** A failed branch never arrives, so a long loop would track its rounds forever. Only this many are kept. */
const MAX_TRACKED_ROUNDS = 100;

type Join = Extract<TriggerCondition, { rounds: string[] }>;
type JoinStates = Pick<SchedulerState, 'ands' | 'ors'>;

interface JoinInput {
  states: JoinStates;
  /** The step or label that has arrived. */
  name: string;
  token: FlowToken;
  /** The arrival passes an `or` even if another branch came first in this round. */
  alwaysPassesOr: boolean;
}

const listBranches = (join: Join): TriggerCondition[] => ('or' in join ? join.or : join.and);
const getLeafName = (leaf: Exclude<TriggerCondition, Join>): string => ('step' in leaf ? leaf.step : leaf.label);
/** A token's round is how often the loops around the join have restarted on the way to it. */
const getRound = ({ rounds }: Join, { labels }: FlowToken): number =>
  rounds.reduce((sum, label) => sum + (getOwn(labels, label) ?? 0), 0);

function ensureAndState({ ands }: JoinStates, path: string): AndJoinState {
  return (ands[path] = getOwn(ands, path) ?? { round: -1, arrived: [], late: [] });
}

function ensureOrState({ ors }: JoinStates, path: string, size: number): OrJoinState {
  return (ors[path] = getOwn(ors, path) ?? { round: -1, arrivals: Array<number>(size).fill(0), overtaken: [] });
}

/** Applies an arrival to a condition. If the condition is now satisfied, returns the token for the step's visit. */
export function applyArrival(condition: TriggerCondition, path: string, input: JoinInput): FlowToken | undefined {
  if (!('rounds' in condition)) return getLeafName(condition) === input.name ? input.token : undefined;
  const branches = listBranches(condition);
  let output: FlowToken | undefined;
  for (const [index, branch] of branches.entries()) {
    const token = applyArrival(branch, `${path}/${index}`, input);
    if (token === undefined) continue;
    const round = getRound(condition, token);
    if ('and' in condition)
      output = applyAndArrival(ensureAndState(input.states, path), branches.length, index, round, token) ?? output;
    else if (applyOrArrival(ensureOrState(input.states, path, branches.length), index, round) || input.alwaysPassesOr)
      output ??= token;
  }
  return output;
}

/** Returns true for the first arrival of a round, and for a branch that has now arrived more often than any other. */
function applyOrArrival(state: OrJoinState, index: number, round: number): boolean {
  if (round < state.round) {
    // A later round has overtaken this one, so it fires only if none of its branches had arrived by then.
    const isFirst = state.overtaken.includes(round);
    state.overtaken = state.overtaken.filter((other) => other !== round);
    return isFirst;
  }
  if (round > state.round) {
    const length = Math.min(round - state.round - 1, MAX_TRACKED_ROUNDS);
    const skippedRounds = Array.from({ length }, (_unused, offset) => round - length + offset);
    state.overtaken = [...state.overtaken, ...skippedRounds].slice(-MAX_TRACKED_ROUNDS);
    state.arrivals.fill(0);
    state.round = round;
  }
  const maxArrivals = Math.max(...state.arrivals);
  return (state.arrivals[index] = (state.arrivals[index] ?? 0) + 1) > maxArrivals;
}

/** Holds the arrival, and returns the merged tokens of all branches once the last one has arrived. */
function applyAndArrival(
  state: AndJoinState,
  branchCount: number,
  index: number,
  round: number,
  token: FlowToken,
): FlowToken | undefined {
  const lateIndex = state.late.findIndex((late) => late.branch === index && late.round === round);
  if (lateIndex >= 0) {
    // The join has already timed out without this branch.
    state.late.splice(lateIndex, 1);
    return undefined;
  }
  state.round = Math.max(state.round, round);
  state.arrived[index] = token;
  const tokens = listArrivedTokens(state);
  if (tokens.length < branchCount) return undefined;
  state.arrived = [];
  return { ...mergeTokens(tokens), joined: true };
}

function listArrivedTokens(state: AndJoinState | undefined): FlowToken[] {
  return state?.arrived.flatMap((token) => token ?? []) ?? [];
}

/** Keeps all payloads and the highest of each count. The counts are sorted upwards because the last entry wins. */
function mergeTokens(tokens: FlowToken[]): FlowToken {
  const mergeMaxCounts = (pick: (token: FlowToken) => Record<string, number>): Record<string, number> =>
    Object.fromEntries(tokens.flatMap((token) => Object.entries(pick(token))).sort(([, a], [, b]) => a - b));
  const payloads = Object.fromEntries(tokens.flatMap((token) => Object.entries(token.payloads)));
  const error = tokens.find((token) => token.error)?.error;
  return {
    labels: mergeMaxCounts(({ labels }) => labels),
    seen: mergeMaxCounts(({ seen }) => seen),
    payloads,
    ...(error && { error }),
  };
}

/** Finds the outermost `and`s that hold an arrival, except those inside an `or` that another branch has satisfied. */
function findPartialJoins(
  condition: TriggerCondition,
  path: string,
  states: JoinStates,
): { join: Join; path: string; round: number; tokens: FlowToken[] }[] {
  if (!('rounds' in condition)) return [];
  const inner = listBranches(condition).flatMap((branch, index) =>
    findPartialJoins(branch, `${path}/${index}`, states),
  );
  if ('or' in condition) return inner.filter(({ round }) => round > (getOwn(states.ors, path)?.round ?? -1));
  const state = getOwn(states.ands, path);
  const tokens = [...listArrivedTokens(state), ...inner.flatMap((and) => and.tokens)];
  const round = Math.max(state?.round ?? -1, ...inner.map((and) => and.round));
  return tokens.length > 0 ? [{ join: condition, path, round, tokens }] : [];
}

/** Lists the steps and labels that the partly satisfied `and`s of a condition are still waiting for. */
export function listMissingTriggers(condition: TriggerCondition, path: string, states: JoinStates): string[] {
  const listMissing = (part: TriggerCondition, partPath: string): string[] =>
    'rounds' in part
      ? listBranches(part).flatMap((branch, index) =>
          getOwn(states.ands, partPath)?.arrived[index] ? [] : listMissing(branch, `${partPath}/${index}`),
        )
      : [getLeafName(part)];
  return [...new Set(findPartialJoins(condition, path, states).flatMap((and) => listMissing(and.join, and.path)))];
}

/** Empties the partly satisfied `and`s and makes them ignore their missing branches. Returns their merged tokens. */
export function abandonPartialJoins(condition: TriggerCondition, path: string, states: JoinStates): FlowToken {
  const partialJoins = findPartialJoins(condition, path, states);
  const token = mergeTokens(partialJoins.flatMap(({ tokens }) => tokens));
  const markMissingAsLate = (part: TriggerCondition, partPath: string): void => {
    if (!('rounds' in part)) return;
    const state = 'and' in part ? ensureAndState(states, partPath) : undefined;
    for (const [index, branch] of listBranches(part).entries()) {
      if (state?.arrived[index]) continue;
      markMissingAsLate(branch, `${partPath}/${index}`);
      // A nested `and` ignores its own missing branches, so it never arrives and need not be marked.
      if (!('and' in branch)) state?.late.push({ branch: index, round: getRound(part, token) });
    }
    if (state) Object.assign(state, { arrived: [], late: state.late.slice(-MAX_TRACKED_ROUNDS) });
  };
  for (const and of partialJoins) markMissingAsLate(and.join, and.path);
  return token;
}
