// A Python program runs as the only step of a flow. Each kickoff, tool call and question that it makes is a call of that
// step (see `step-calls.ts`), whose target is not in the project: the program describes it, and a worker builds a crew
// or a flow from the description. The store holds descriptions, so field names are fixed. `crew_call.py` writes them.

import type { ErrorCode } from '../errors.js';
import type { Json, JsonObject } from '../json/json.js';

/** Where a worker finds the description of the call that a child workflow runs. */
export interface PythonCallRef {
  /** The id of the program's log. */
  log: string;
  call: string;
}

/** These failures end the run. Neither an agent nor the program may go on after one. */
export const FATAL_PYTHON_CODES: string[] = ['python_diverged', 'python_unavailable'] satisfies ErrorCode[];

/** In every description, `function` names what the worker invokes in the program. */
export interface LlmDescription {
  model: string;
  function: string;
  /** By CrewAI's names. */
  settings?: JsonObject;
  /** The model is a class of the project, so Python makes its calls. */
  isCustom?: true;
}

export interface ToolDescription {
  name: string;
  /** The other names by which `evercrew.yaml` may know the tool. */
  aliases: string[];
  function: string;
  description: string;
  schema: JsonObject;
  isRead: boolean;
  resultAsAnswer: boolean;
  maxUsageCount: number | null;
}

export interface NamedText {
  name: string | null;
  text: string;
}

export interface AgentDescription {
  role: string;
  goal: string;
  backstory: string;
  llm: LlmDescription;
  tools: ToolDescription[];
  memory: boolean;
  knowledge: NamedText[];
  options: Record<'allow_delegation' | 'respect_context_window' | 'inject_date', boolean | null> &
    Record<'max_iter' | 'max_rpm' | 'max_retry_limit' | 'max_execution_time' | 'max_tokens', number | null>;
}

export interface TaskDescription {
  name: string | null;
  /** The prefix of the task's functions. */
  function: string;
  description: string;
  expectedOutput: string;
  /** An index into the crew's agents. */
  agent: number | null;
  /** Indexes into the crew's tasks, or null for all earlier ones. */
  context: number[] | null;
  /** The outputs of tasks in its context that ran in an earlier call. */
  earlier: NamedText[];
  tools: ToolDescription[];
  schema: JsonObject | null;
  /** A sentence, or null for a function. */
  guardrails: (string | null)[];
  guardrailMaxRetries: number;
  isAsync: boolean;
  isConditional: boolean;
  humanInput: boolean;
  markdown: boolean;
  inputFiles: string[];
}

export interface TextMessage {
  role: string;
  content: string;
}

/** An agent or a model that is called alone is a crew of one task, which has only the fields that are required here. */
export interface CrewDescription {
  kind: 'crew';
  name: string;
  inputs: Json;
  agents: AgentDescription[];
  tasks: TaskDescription[];
  isHierarchical?: boolean;
  manager?: AgentDescription | null;
  managerLlm?: LlmDescription | null;
  planning?: boolean;
  planningLlm?: LlmDescription | null;
  maxRpm?: number | null;
  memory?: boolean;
  knowledge?: NamedText[];
  /** The messages that come before the task's. */
  history?: TextMessage[];
  /** The model gets the program's messages alone, without the prompts of an agent. */
  isBare?: true;
}

export type CallDescription =
  | CrewDescription
  | { kind: 'tool'; name: string; inputs: Json; tool: ToolDescription }
  | { kind: 'question'; name: string; inputs?: undefined; message: string; options: string[] };
