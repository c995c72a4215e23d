// A span is one piece of a run's work: a visit of a step, a task, an agent's conversation, a turn or a tool call. Events
// name their span but hold no content, so workers save a record that points to the content in the store.

import type { Json } from '../json/json.js';
import type { Failure, RunError } from './failure.js';
import type { StepFunction } from './operation-payloads.js';
import type { Receipt } from './receipt.js';
import type { StoredValue } from './stored-value.js';
import type { Transcript } from './transcript.js';

/** It is stored, so its field names are fixed. `receipt` is an idempotency key. */
export type SpanRecord =
  /** The step's latest function. `state` holds the stored fields that the function was given. */
  | { kind: 'step'; function: StepFunction; state: StoredValue; receipt: string }
  | { kind: 'conversation'; transcript: string }
  /**
   * A call of a tool, or of a `once` step. `taint` is what the result will have at least. The call keeps its own
   * `failure`, because a later call may succeed under the same receipt. `result` is set if the tool has an
   * `afterToolCall` hook, which may withhold what the receipt holds. It is empty until the hook has returned.
   */
  | {
      kind: 'tool';
      tool: string;
      source: string;
      args: StoredValue;
      taint: string[];
      receipt: string;
      result?: StoredValue;
      failure?: Failure;
    };

export interface StepContent {
  kind: 'step';
  /** The state with the step's own writes. It lacks what parallel steps have written meanwhile. */
  state: Json;
  /** The fields that the step has written. */
  written: string[];
  result?: Json;
  taint: string[];
  error?: RunError;
  receipt?: Receipt;
}

export interface ConversationContent {
  kind: 'conversation';
  /** What preceded the messages that are new in this turn. With `isCut`, it is only the latest part of that. */
  earlier: Transcript['entries'];
  isCut: boolean;
  prompt: Transcript['entries'];
  reply: Transcript['entries'];
}

export interface ToolContent {
  kind: 'tool';
  args: Json;
  argsTaint: string[];
  result?: Json;
  taint: string[];
  error?: RunError;
  receipt?: Receipt;
}

export type SpanContent = StepContent | ConversationContent | ToolContent;
