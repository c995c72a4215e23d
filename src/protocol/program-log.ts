// The entries of a Python program's log, from which any worker can replay the program. The store holds them, so field
// names are fixed. A branch is a part of the program that runs in order, and its id is a path (see `branches.py`).

import type { Json, JsonObject } from '../json/json.js';
import type { Failure } from './failure.js';
import type { CallDescription, CrewDescription } from './python-calls.js';

export interface ClockReadings {
  /** How many pairs the branch has had before these. */
  from: number;
  /** Pairs of a time in milliseconds, and how often in a row it was read. */
  readings: [number, number][];
}

/** Flow methods that have finished, with their results and what they changed, as `snapshot.py` writes it. */
export interface MethodsRecord {
  branches: string[];
  changes: string;
}

/** The worker runs a function of an open call, such as a tool or a callback of a crew. */
export interface Invocation {
  id: string;
  call: string;
  function: string;
  args: JsonObject;
}

/** What closing a task returns: the file that it wrote, and the crew's description if a callback has changed it. */
export interface ClosedTask {
  file?: { path: string; text: string } | null;
  revision?: CrewDescription | null;
}

export interface PythonError {
  /** The exception and its causes. */
  chain: {
    name: string;
    message: string;
    code: string | null;
    status: number | null;
    smtpCode: number | null;
    wasKilled: boolean;
    isNeverSent: boolean;
  }[];
  traceback: string;
  noEffect: boolean;
  /** The call whose failure this is, or was caused by. */
  failedCall: string | null;
}

export interface CallEntry {
  type: 'call';
  id: string;
  branch: string;
  site: string;
  description: CallDescription;
  /** The invocation that made the call. Absent for a call of the step itself. */
  within?: string;
}

export type AnswerEntry = { type: 'answer'; id: string } & ({ result: Json } | { failure: Failure });

/** A callback has finished. Without `changes`, a replay runs it again. */
export type ReturnEntry = { type: 'return'; result: Json; changes?: string } & Invocation;

export type ProgramEntry = (
  | { type: 'start'; seed: string; input: Json }
  | CallEntry
  | AnswerEntry
  /** A callback is about to make its first call. */
  | ({ type: 'invoke' } & Invocation)
  | ReturnEntry
  /** A tool has changed the program's memory. */
  | { type: 'changes'; call: string; function: string; changes: string }
  | ({ type: 'methods' } & MethodsRecord)
  | { type: 'clock'; clock: Record<string, ClockReadings> }
  /** All of the program waits for calls, so it has nothing to do until the next answer. */
  | { type: 'idle' }
  | { type: 'end'; output?: Json; error?: PythonError }
) & {
  /** The process that the entry came from, and that need not replay it. */
  by?: string;
  /** The untrusted sources of what the entry gives the program. */
  taint?: string[];
};
