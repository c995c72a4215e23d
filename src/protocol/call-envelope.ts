// The envelope in which every operation of `operations.ts` travels: the argument of its activity, and the outcome that
// the activity returns. History records both, so no field can be renamed.

import type { Failure } from './failure.js';
import type { StepFunctionRequest, ToolCallRequest } from './operation-payloads.js';
import type { RequestSpec } from './requests.js';
import type { EventDraft } from './run-events.js';
import type { RunInfo } from './run-types.js';
import type { ChildTarget, StepCall } from './step-calls.js';

/**
 * What a workflow has yet to write to the store. A batch travels with a local activity where possible, because history
 * does not record the input of local activities.
 */
export interface OutboxBatch {
  events: EventDraft[];
  /** The checkpoints from which a fork, a replay or a segment can start, and their plans, as JSON text. */
  records: { kind: 'checkpoint' | 'crew' | 'plan' | 'segment'; name: string; json: string }[];
}

/** Where in the run a call is made. */
export type CallLocation = Pick<CallEnvelope, 'key' | 'epoch' | 'attempt' | 'source'>;

/** A call whose request lacks what the call before it will return. History holds these, so the names are fixed. */
export type FollowUp =
  /** After an action's `args`: finds out whether the tool needs approval for those arguments. */
  | { kind: 'checkApproval'; location: CallLocation; request: Pick<ToolCallRequest, 'by' | 'tool'> }
  /** After a call that asks a person: opens the request, as the root's broker would. */
  | { kind: 'openRequest'; nonce: string; now: number }
  /** After `openWait` or `settleWait`: writes the event that the broker is about to emit. */
  | { kind: 'announce'; now: number }
  /** After a step's tool or gate: calls its `save` function with the result. */
  | { kind: 'save'; location: CallLocation; request: StepFunctionRequest };

/** The gate of a flow's crew step, which the crew's workflow calls for its parent as its own last operation. */
export interface HandoffCall {
  /** The activity type. */
  name: string;
  location: CallLocation;
  from: string;
  followUps: FollowUp[];
}

/** The fields that every `OperationCall` has, whatever its operation. */
export interface CallEnvelope {
  version: 1;
  run: RunInfo;
  /** The idempotency key: the run's key and the logical path to this call. */
  key: string;
  /**
   * The key of the run, original or fork, that attempts this work. A fork that retries a visit keeps its `key` but gets
   * a new epoch, so it reuses recorded results but not failures or decisions. The name is stored, so it is fixed.
   */
  epoch: string;
  /** The attempt of each enclosing step, such as `1.2`. A failure is replayed only to the attempt that met it. */
  attempt: string;
  /** The path to this call as people read it, such as `quote/draft/price`. */
  source: string;
  /** The outbox batch to write before the operation runs. The name is stored, so it is fixed. */
  journal?: OutboxBatch;
  /** The calls to make after this one, in the same activity. See `follow-ups.ts`. */
  followUps?: FollowUp[];
  /** Asks the worker which search attributes exist, which saves the workflow an activity before it writes them. */
  asksForIndexing?: true;
  /** The call was not tried as a local activity, because an earlier call of its name was slow. */
  isKnownSlow?: true;
}

/**
 * What an operation's activity returns. Failures are values, so the workflow controls every retry and budget, and
 * Temporal retries an activity only after a crash, a shutdown or an outage of the store.
 */
export type OperationOutcome<Result> =
  | { result: Result }
  | { failure: Failure }
  /**
   * This worker cannot run the operation, but another may. `unread` means that the outbox batch was not written either.
   * The name is stored, so it is fixed.
   */
  | { refused: string; unread?: boolean }
  /** The operation needs a person. The workflow opens this request, and calls again when it is settled. */
  | { ask: RequestSpec }
  /** A Python callback waits for these calls. The workflow makes and answers them, and then calls again. */
  | { calls: StepCall<ChildTarget>[] }
  /** The workflow should sleep, and then call again. */
  | { pauseMs: number; reason: string }
  /** The work is too slow for a local activity. It keeps running, and a normal activity with the same key joins it. */
  | { running: true };

/** The epoch of a held error's retry is the earlier epoch, this mark, and a name that no other retry has. */
export const RETRY_EPOCH_MARK = '~';
