// A receipt as users see it.

import type { Json } from '../json/json.js';
import type { Effect } from './policies.js';

/** One effect of a run, as the store recorded it. */
export interface Receipt {
  /** The idempotency key that the tool was given. */
  idempotencyKey: string;
  /** The name of the tool, or of the step that declared `effect: 'once'`. */
  tool: string;
  /** The tool's effect class. */
  effect: Effect;
  /** Where in the run the call was made. */
  source: string;
  /** `unknown` means that the call started, and its end was never recorded. `undone` means that it was reversed. */
  state: 'running' | 'done' | 'failed' | 'unknown' | 'undone';
  /** Set on the receipt of an undo, whose `tool` ends in `.undo`: the idempotency key of the call that it reverses. */
  undoes?: string;
  /** How often the call was started. */
  starts: number;
  /** When the call was last started, as an ISO timestamp. */
  startedAt: string;
  /** The arguments with which the call was made. */
  args?: Json;
  /** Set if an approver edited the call: the arguments as the agent or the step had proposed them. */
  proposedArgs?: Json;
  /** What the call acts on, from the tool's `key`. */
  resource?: string;
  /**
   * The call's approval and its signers. If the project lists no approvers, `by` is empty, `verified` is false, and
   * `claimedBy` is the name that the decision gave.
   */
  approval?: { request: string; verified: boolean; by: string[]; claimedBy?: string; signatures?: string[] };
  /** Set if the outcome came from the tool's `reconcile` function or from a person, instead of from the call itself. */
  settledBy?: 'reconcile' | 'person';
  /** Why the call failed. */
  error?: string;
}
