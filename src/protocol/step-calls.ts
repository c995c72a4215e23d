// A step with `uses` calls crews, agents, tools and flows from its own function. The function runs on a worker, and the
// calls run in the workflow, so the two take turns. In each round the workflow sends the answers that have arrived, and
// the worker lets the function go on until it waits for calls again. History holds these types, so the names are fixed.

import type { Failure } from './failure.js';
import type { ToolPlan } from './policies.js';
import type { PythonCallRef } from './python-calls.js';
import type { StoredValue } from './stored-value.js';

/** This signal has no payload and no authority. It only makes a workflow ask the worker or the store again. */
export const WAKE_SIGNAL = 'evercrew:wake';

/** An agent is called as the crew that wraps it. A tool comes with its deployed plan. */
export type CallTarget = ChildTarget | { kind: 'tool'; name: string; plan: ToolPlan };

export interface ChildTarget {
  kind: 'crew' | 'flow';
  name: string;
  /** Set if a Python program has described the target. */
  python?: PythonCallRef;
}

export interface StepCall<Target extends CallTarget = CallTarget> {
  /** A digest of the target and the input, and the number of this occurrence among the step's equal calls. */
  id: string;
  target: Target;
  input: StoredValue;
}

export type CallAnswer = { id: string } & ({ result: StoredValue } | { failure: Failure });

export interface CallRound {
  /** The workflow to wake if the function makes a call or throws between two rounds. */
  workflowId: string;
  /** The `round` of the previous result. Absent in an attempt's first round. */
  previous?: string;
  /** In the order in which the function gets them. */
  answers: CallAnswer[];
  /** The `workMs` of the previous result. */
  workMs?: number;
}

/** The function waits for calls. `calls` holds those that are new in this round. */
export interface CallRoundResult {
  round: string;
  calls: StepCall[];
  /** How long the function has worked so far, without its waits. */
  workMs: number;
}

/** A round that replays needs time for the earlier work, for a branch that is slow to repeat a call, and for its own work. */
export function getReplayTimeoutMs(timeoutMs: number, workMs = 0): number {
  return 2 * (timeoutMs + workMs);
}
