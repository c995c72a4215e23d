// The data that an agent's conversation passes between the workflow and its operations. History holds these types, so
// field names are fixed.

import type { ErrorCode } from '../errors.js';
import type { ToolPlan } from './policies.js';
import type { StoredValue } from './stored-value.js';

/** Says which agent works on what. A worker resolves the agent, its tools and its output schema from this reference. */
export type AgentRef =
  | { as: 'task'; crew: string; task: string }
  | { as: 'coworker'; crew: string; task: string; agent: string }
  | { as: 'judge'; crew: string; task: string; guardrail: number }
  | { as: 'scorer'; crew: string; task: string; llm?: string }
  | { as: 'planner'; crew: string }
  | { as: 'step'; flow: string; step: string }
  | { as: 'classifier'; flow: string; step: string; labels: string[] };

/** Who makes a tool call: an agent, or a flow's `.action` step. */
export type ToolCaller = { seat: AgentRef; agent: string } | { flow: string; step: string };

/** The inputs from which a worker writes the initial prompt of a conversation. */
export interface PromptInputs {
  /** The values for placeholders. */
  inputs?: StoredValue;
  /** The prompt of a step, the work given to a coworker, or the text to judge. */
  subject?: StoredValue;
  /** The outputs of earlier tasks. */
  context?: { name: string; text: StoredValue }[];
  /** The references to the uploads that a step gives its agent. */
  files?: StoredValue;
  /** The planner's answer. */
  plan?: StoredValue;
  /** The transcript that this conversation continues. */
  thread?: StoredValue;
  /** The chain of agents whose delegations led to this conversation. */
  chain?: string[];
}

/** An agent's settings, frozen in history when its conversation opens. */
export interface AgentPlan {
  role: string;
  maxIter: number;
  maxRetryLimit: number;
  maxRepeatedCalls: number;
  maxExecutionTimeMs?: number;
  retryForMs: number;
  timeoutMs: number;
  /** How long the primary model is retried before the fallback model takes over. Absent without a fallback. */
  fallbackAfterMs?: number;
  whenContextFull: 'summarise' | 'trim' | 'fail';
  tools: ToolPlan[];
  /** Whether the agent calls tools in plain text instead of through the provider's tool calling. */
  textMode: boolean;
  coworkers: { name: string; role: string }[];
  mustDelegate: boolean;
  /** Set if the agent has a memory. `about` summarises the work, and is saved with the answer. */
  memory?: { about: string };
}

/** A message that the workflow appends to a transcript between two turns. */
export type TranscriptAddition =
  /** A tool's result. `repeat` means that this is the result of an identical effect earlier in the task. */
  | { kind: 'result'; callId: string; name: string; text: StoredValue; failed?: boolean; repeat?: boolean }
  /** Text that is sent as it is, such as the correction of an unusable reply. */
  | { kind: 'note'; text: StoredValue }
  /** A guardrail's objection, or a reviewer's comment. */
  | { kind: 'guardrail' | 'comment'; text: StoredValue }
  /** A standard instruction, whose text comes from the worker's prompts. */
  | { kind: 'answer-now' | 'delegate-first' | 'repeating' };

/**
 * One call in a model's reply. Calls with the same name and arguments have the same `fingerprint`. A `mistake` is an
 * invalid call, and `problem` tells the model what is wrong.
 */
export type ParsedToolCall = { id: string; name: string; fingerprint: string } & (
  | { kind: 'tool'; args: StoredValue }
  | { kind: 'delegation'; coworker: string; work: StoredValue }
  | { kind: 'mistake'; problem: string }
);

export interface AgentAnswer {
  raw: StoredValue;
  /** The parsed value, if there is an output schema. */
  value?: StoredValue;
}

/** A model's reply after parsing. A `fault` is an unusable reply, and `correction` is sent back to the model. */
export type ParsedReply =
  | { kind: 'calls'; calls: ParsedToolCall[] }
  | { kind: 'answer'; answer: AgentAnswer }
  | { kind: 'fault'; code: ErrorCode; problem: string; correction: StoredValue };
