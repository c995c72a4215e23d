// The position that a run has reached in a flow's graph: its state, its joins and its active visits. Continue-as-new
// and the store's checkpoints carry these types into newer code, so field names are fixed.

import type { Failure } from './failure.js';
import type { StoredValue } from './stored-value.js';

/** What travels along an edge of the graph: the payload, and a record of what happened on the path so far. */
export interface FlowToken {
  /** How often each label was emitted on the path. */
  labels: Record<string, number>;
  /**
   * A version vector: for each state field, the write count that this path has observed. A write with a higher count
   * happened concurrently. The name is stored, so it is fixed.
   */
  seen: Record<string, number>;
  /** The results of the triggering steps, by step name. */
  payloads: Record<string, StoredValue>;
  /** Whether the token passed an `and`. Then the step's payload is all of `payloads` instead of its single value. */
  joined?: boolean;
  /** The failure that led to the latest label on the path, as a step's `error`. */
  error?: StoredValue;
}

export interface AndJoinState {
  round: number;
  /** For each branch, the token that has arrived in this round. */
  arrived: (FlowToken | null)[];
  /** The arrivals that were still missing when the join timed out. */
  late: { branch: number; round: number }[];
}

export interface OrJoinState {
  round: number;
  /** For each branch, how often it has arrived in this round. */
  arrivals: number[];
  /** Earlier rounds that a later one overtook before any of their branches had arrived. */
  overtaken: number[];
}

export interface SchedulerState {
  /** How often each step has been visited. */
  visits: Record<string, number>;
  /** For each step, the visits that count against `maxAttempts`. */
  attempts: Record<string, number>;
  /** `ands` and `ors` are keyed by the join's path: the step's name, then the branch indexes that lead to the join. */
  ands: Record<string, AndJoinState>;
  ors: Record<string, OrJoinState>;
  /** For each step whose join is partly met, the time at which the join times out. */
  joinDeadlines: Record<string, number>;
  /**
   * The steps whose trigger an upgrade or a fork has changed. They number their own visits. A number taken from the new
   * trigger could already have been used, and the visit would then find the receipts of the earlier visit.
   */
  renumbered?: string[];
}

export interface FlowState {
  /** The flow's `stateVersion` that the fields conform to. */
  version: number;
  fields: Record<string, StoredValue>;
  /** For each field, how often it has been written and which step wrote it last. */
  writes: Record<string, { count: number; by: string }>;
}

/** What triggered a visit. A trigger with no steps and no labels is the kickoff. */
export interface StepTrigger {
  /** The steps whose results are in the payload. `kind` comes from `describeResultKind`. */
  steps: { name: string; kind?: string }[];
  labels: string[];
  /** Whether the trigger is an `and`. */
  joined: boolean;
}

/** One execution of one step, including its retries. A step in a loop is visited once per round. */
export interface Visit {
  step: string;
  number: number;
  attempt: number;
  token: FlowToken;
  /** The prefix of the visit's idempotency keys. */
  key: string;
  /** See `OperationCall.epoch`. */
  epoch: string;
  /**
   * The visit's trigger. Set only for a visit carried over from another plan, whose trigger cannot be derived from the
   * current plan. The name is stored, so it is fixed.
   */
  origin?: StepTrigger;
}

/** A snapshot of a flow, from which the same run or a fork can continue. */
export interface FlowPosition {
  input: StoredValue;
  state: FlowState;
  /** The scheduler's state. The name is stored, so it is fixed. */
  schedule: SchedulerState;
  active: Visit[];
  /** The newest transcript of each `.agent` thread. */
  threads: Record<string, StoredValue>;
  /** For each step, its latest failure and how often that failure has occurred in a row. */
  errors: Record<string, { failure: Failure; count: number }>;
  /** The result of the last step to finish. */
  last?: StoredValue;
  /** In a fork: the visits that belong to earlier runs, and so reuse their receipts. The first match applies. */
  inherited?: InheritedVisits[];
  /** In a fork: the keys of the runs that it descends from, nearest first. */
  ancestors?: string[];
  /** How often the run has been upgraded since it began or restarted. This identifies the position's plan record. */
  upgrades?: number;
}

/** The visits of a step numbered `first` to `last`, with the key prefix and epoch that they had in an earlier run. */
export interface InheritedVisits {
  step: string;
  first: number;
  last: number;
  key: string;
  epoch: string;
}

/** A position saved in the store, with the key prefix and epoch of the flow that saved it. */
export interface Checkpoint {
  position: FlowPosition;
  key: string;
  epoch: string;
  /** Whether an `end` step was reached. If so, the visits that are still listed as active were withdrawn. */
  ended?: boolean;
}

/** Returns a visit's key and epoch. An inherited visit gets those of the earlier run, and so finds its receipts. */
export function getVisitKeys(
  { step, number }: Pick<Visit, 'step' | 'number'>,
  inherited: InheritedVisits[] | undefined,
  root: Pick<Visit, 'key' | 'epoch'>,
): Pick<Visit, 'key' | 'epoch'> {
  const { key, epoch } =
    inherited?.find((range) => range.step === step && range.first <= number && number <= range.last) ?? root;
  return { key: `${key}/${step}#${number}`, epoch };
}
