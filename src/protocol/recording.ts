// A whole run as one JSON document. Users keep these files in their repositories, so the field names are fixed.

import type { Json, JsonObject } from '../json/json.js';
import type { Failure, RunError } from './failure.js';
import type { FileRef } from './file-refs.js';
import type { BudgetPlan, Effect } from './policies.js';
import type { PendingRequest } from './requests.js';
import type { RunEvent } from './run-events.js';
import type { RunState } from './run-types.js';
import type { Spend } from './usage.js';

export const RECORDING_VERSION = 1;
/** A recording holds its uploads, so it may be far longer than other text files. */
export const MAX_RECORDING_BYTES = 256 * 1024 * 1024;

/** One request to a model, and its reply. What an earlier call has in common with it is written only there. */
export interface RecordedModelCall {
  /** Where in the run the call was made. */
  source: string;
  /** The role of the agent that made it. */
  agent: string;
  /** The model that answered. */
  model: string;
  /** If `model` is a fallback: the model that it stood in for, or an empty text if a function chose that one. */
  fallbackFor?: string;
  /** A digest of the settings, the tool choice and the output schema. Absent if the run did not record it. */
  settings?: string;
  /** The index of the call whose messages and reply precede `messages`. Its `system` and `tools` hold here too. */
  after?: number;
  /** The system prompt. */
  system?: string;
  /** The tools that the model was offered. */
  tools?: JsonObject[];
  /** The messages that the model was sent, without the system prompt. */
  messages: JsonObject[];
  /** The text, reasoning and tool calls of the reply. */
  reply: JsonObject[];
  /** Why the reply ended. */
  finish: 'complete' | 'length' | 'filtered';
  /** The tokens that the provider counted. */
  tokens: { inputTokens: number; outputTokens: number };
  /** In US dollars, if the model has a known price. */
  cost?: number;
}

/** A request that a provider refused for its length or its content, and so would refuse again. */
export interface RecordedRefusal
  extends Pick<RecordedModelCall, 'source' | 'agent' | 'model' | 'settings' | 'system' | 'tools' | 'messages'> {
  /** Why it was refused. */
  error: { code: 'model_context_full' | 'model_rejected'; message: string };
}

/** One call of a tool, of a tool's undo, or of a step that declared `effect: 'once'`. */
export interface RecordedCall {
  /** Where in the run the call was made. */
  source: string;
  /** The name of the tool or the step. That of an undo ends in `.undo`. */
  tool: string;
  /** The call's effect class. */
  effect: Effect;
  /** Set for a step. Its `args` are the state and the payload that it was given, if the run recorded those. */
  isStep?: true;
  /** The arguments with which the call was made. */
  args?: Json;
  /** What it returned. */
  result?: Json;
  /** For a step: the state fields that it wrote. */
  writes?: JsonObject;
  /** For a step: the state fields that it removed. */
  removes?: string[];
  /** For a step: the untrusted sources that it read. */
  taint?: string[];
  /** What it threw. A call that was cut off has the code `outcome_unknown`. */
  error?: Pick<Failure, 'code' | 'message' | 'aliases' | 'nonRetryable'>;
}

/** A request that was put to a person, with its answer. */
export interface RecordedRequest
  extends Pick<PendingRequest, 'kind' | 'source' | 'tool' | 'message' | 'options' | 'args'> {
  /** Absent if the request expired, was withdrawn or is still open. */
  answer?: { decision: string; by: string[]; waitedMs: number; comment?: string; data?: Json; args?: JsonObject };
}

/** A message that a `.receive` step took. */
export interface RecordedMessage {
  /** The step that received it. */
  source: string;
  /** The message's name. */
  name: string;
  /** How long the step had waited for it. */
  waitedMs: number;
  /** The step's waits since its previous message that ended without one, and the time from the first to this wait. */
  earlierWaits?: { count: number; durationMs: number };
  /** The message's data. */
  data?: Json;
}

/** What was put before an agent's prompt from memory and knowledge. */
export interface RecordedRecall {
  /** Where in the run the agent was at work. */
  source: string;
  /** The agent's role. */
  agent: string;
  /** What was searched for. */
  query: string;
  /** What was found. */
  entries: { kind: 'memory' | 'knowledge' | 'advice'; from: string; text: string; taint: string[] }[];
}

/** The part of a recording that the store holds. */
export interface RunRecords {
  /** The time of the run's first event, as an ISO timestamp. */
  startedAt: string;
  /** The time from the run's first event to its latest. */
  durationMs: number;
  /** Each step and task that ended, with the label that it chose. */
  path: string[];
  /** The model calls, in the order of their replies. */
  modelCalls: RecordedModelCall[];
  /** The model requests that were refused. Absent if there were none. */
  refusals?: RecordedRefusal[];
  /** The calls of tools, undos and `once` steps. */
  calls: RecordedCall[];
  /** What people were asked, and what they answered. */
  requests: RecordedRequest[];
  /** The messages that steps received. */
  messages: RecordedMessage[];
  /** What agents recalled. */
  recalls: RecordedRecall[];
  /** The content of each upload, in base64. */
  uploads: (FileRef & { untrusted: boolean; content: string })[];
  /** The text of each task's output file, by path. */
  files: Record<string, string>;
  /** What the recording lacks. */
  warnings: string[];
}

/** How a run ended, or that it waits. */
export interface RecordedOutcome {
  /** The run's status. It is `running` for a rehearsal that was stopped. */
  status: RunState;
  /** The name of the `end` step that was reached. */
  outcome?: string;
  /** Why the run did not complete. */
  error?: RunError;
}

/** A run as `run.record()` returns it. Treat it as opaque, but for the fields that are documented. */
export interface Recording extends RunRecords, RecordedOutcome, Spend {
  /** The version of the format. */
  recording: typeof RECORDING_VERSION;
  /** The run's id. */
  id: string;
  /** The name of its flow, crew or agent. */
  name: string;
  /** The run's tenant. */
  tenant?: string;
  /** The options that it was started with. */
  options: { model?: string; budget?: BudgetPlan; each?: { concurrency: number }; score?: { llm?: string } };
  /** The input that the run was started with. */
  input: Json;
  /** The output that the run ended with. */
  output: Json;
  /** The names of the fields that were redacted. */
  redacted?: string[];
}

/** What an event adds to the `path` of a recording. */
export function describePathEntry({ type, source, payload }: RunEvent): string[] {
  const label = 'label' in payload && payload.label !== undefined ? ` -> ${payload.label}` : '';
  if (type === 'step.finished' || type === 'task.finished') return [source + label];
  return /^(step\.(failed|exhausted|joinTimedOut)|task\.(failed|skipped))$/.test(type)
    ? [`${source} (${type.split('.')[1]})${label}`]
    : [];
}
