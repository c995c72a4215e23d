// The messages between a worker and a Python program, one JSON object a line. `messages.py` is the other side.

import type { Json, JsonObject } from '../../json/json.js';
import type { RunError } from '../../protocol/failure.js';
import type { ClockReadings, Invocation, MethodsRecord, PythonError } from '../../protocol/program-log.js';
import type { CallDescription, LlmDescription, TextMessage } from '../../protocol/python-calls.js';
import type { HttpFacts } from '../outcomes/traffic.js';

export interface Recordings {
  clock: Record<string, ClockReadings['readings']>;
  methods: MethodsRecord[];
}

/** Only a `callback` can run again in a replay. A `tool` cannot, and a `query` changes nothing. */
export type InvocationKind = 'callback' | 'tool' | 'query';

/** The program answers each of these with a `Reply`. */
export type WorkerRequest =
  | ({ type: 'invoke'; kind: InvocationKind } & Invocation)
  | { type: 'restore'; id: string; call: string; function: string; changes: string }
  /** Asks whether all of the program waits for calls. */
  | { type: 'probe'; id: string };

export type WorkerMessage =
  | WorkerRequest
  | { type: 'start'; seed: string; input: Json; hasCalls: boolean; recordings: Recordings }
  | { type: 'recordings'; recordings: Recordings }
  | { type: 'answer'; id: string; result?: Json; failure?: RunError };

export interface Reply {
  type: 'reply';
  id: string;
  result?: Json;
  error?: PythonError;
  /** The HTTP requests of an invocation that raised. */
  exchanges?: (HttpFacts & { host: string })[];
  /** What the invocation changed in the program's memory, if a replay can restore it. */
  changes?: string | null;
}

export interface CallMessage {
  type: 'call';
  id: string;
  branch: string;
  /** The file and line that made the call. */
  site: string;
  description: CallDescription;
}

export interface ModelConnection {
  /** The program's environment, to which it may have added keys. */
  variables: Record<string, string>;
  options: Record<'base_url' | 'api_base' | 'endpoint' | 'api_key' | 'api_version', string | null>;
}

/** A tool calls a model. */
export interface ModelMessage {
  type: 'model';
  id: string;
  branch: string;
  llm: LlmDescription;
  connection: ModelConnection;
  messages: TextMessage[];
  schema: JsonObject | null;
}

export type ProgramMessage =
  | Reply
  | CallMessage
  | ModelMessage
  | { type: 'clock'; clock: Record<string, ClockReadings> }
  | ({ type: 'methods'; id: string } & MethodsRecord)
  | { type: 'print' | 'warning'; id: string; text: string }
  | { type: 'diverged'; text: string }
  | { type: 'end'; output?: Json; error?: PythonError };
