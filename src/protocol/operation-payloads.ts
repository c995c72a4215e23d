// The requests and results of the operations that do a run's work: a step's function, a model turn and a tool call.
// History records their fields, so none can be renamed.

import type { AgentPlan, AgentRef, ParsedReply, ToolCaller, TranscriptAddition } from './conversation-types.js';
import type { Failure } from './failure.js';
import type { FlowState, StepTrigger } from './flow-position.js';
import type { ToolPlan } from './policies.js';
import type { CallRound } from './step-calls.js';
import type { StoredValue } from './stored-value.js';
import type { Spend, Usage } from './usage.js';

/** The step options that hold a user's function. */
export type StepFunction =
  'run' | 'each' | 'inputs' | 'prompt' | 'inputFiles' | 'args' | 'message' | 'for' | 'save' | 'output';

export interface StepFunctionRequest {
  flow: string;
  step: string;
  /** From `describeStepShape`. A worker whose deployed step has another shape refuses the call. */
  shape: string;
  /** The visit's trigger. Absent in calls that format 1 scheduled. The name is stored, so it is fixed. */
  origin?: StepTrigger;
  /** The state fields that the plan merges. */
  merges: string[];
  function: StepFunction;
  input: StoredValue;
  state: Omit<FlowState, 'writes'>;
  attempt: number;
  /** Extra fields for the function's argument: `payload`, `error`, `result`, `results`, `errors`, `feedback` or `data`. */
  given: Record<string, StoredValue>;
  /** The current item of a fan-out. */
  item?: { items: StoredValue; index: number };
  /** The labels that a router may return. */
  emit?: string[];
  /** Whether the step declares `effect: 'once'`. */
  once?: boolean;
  /** Set for the `run` function of a step with `uses`. */
  round?: CallRound;
  timeoutMs: number;
}

/** The new value of each written state field. `null` removes the field. */
export type StateWrites = Record<string, StoredValue | null>;

export interface StepResult {
  result: StoredValue;
  /** The version of the state that the function saw. */
  version: number;
  writes: StateWrites;
  /** For each written field that declares a merge, its value before the function ran. */
  bases: Record<string, StoredValue>;
  /** For an `each` function: the number of items. */
  count?: number;
  /** For an `inputs` function: a short digest of the inputs. */
  digest?: string;
}

/** How a fan-out item or a tool call ended. */
export type ItemRecord = { result: StoredValue } | { failure: Failure };

export interface TurnRequest {
  /** The `AgentRef` of the agent. Wherever `seat` occurs, the name is stored, so it is fixed. */
  seat: AgentRef;
  agent: Pick<AgentPlan, 'role' | 'coworkers' | 'timeoutMs' | 'textMode'> & { tools: string[] };
  /** The conversation's name, under which its transcript is recorded. */
  conversation: string;
  /** The digest of the transcript's latest node. */
  transcript: string;
  additions: TranscriptAddition[];
  turn: number;
  /** `work` is a normal turn, `answer` offers no tools, and `summary` and `trim` compact the transcript. */
  mode: 'work' | 'answer' | 'summary' | 'trim';
  /** How often this turn has exceeded the context window. */
  shrinks?: number;
  /** Whether to call the fallback model. */
  fallback?: boolean;
  /** How long the workflow retries the primary model before the fallback takes over. Absent without a fallback. */
  fallbackAfterMs?: number;
  /** Set on the first request to the fallback: the transient failure that kept the primary model down for that long. */
  outage?: string;
}

/** An operation that follows an agent's answer, and that has nothing to do under the deployed project. */
export type EmptyOperation = 'closeTask' | 'screen';

export type TurnResult =
  /** `move` is the parsed reply. The name is stored, so it is fixed. `spend` is the whole run's total so far. */
  | {
      /** The start of the reply's text, for people who read the history. */
      said?: string;
      transcript: string;
      move?: ParsedReply;
      usage: Usage;
      cost?: number;
      spend: Spend;
      emptyOperation?: EmptyOperation;
    }
  | { modelFailure: Failure & { transient: boolean; retryAfterMs?: number } };

export interface ToolCallRequest {
  by: ToolCaller;
  tool: ToolPlan;
  args: StoredValue;
  /** For an agent: the key of its task, or of its step's visit. Identical effects under this key share one receipt. */
  visit?: string;
  /** Whether the agent has already made an identical call of this effect under `visit`. */
  repeat?: boolean;
  /** Only obtains any approval that the call needs, and does not run the tool. */
  authoriseOnly?: boolean;
}

/** Whether an agent makes a tool call, as opposed to an `.action` step. */
export function isAgentCaller(caller: ToolCaller): caller is { seat: AgentRef; agent: string } {
  return 'seat' in caller;
}
