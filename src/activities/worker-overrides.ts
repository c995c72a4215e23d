// The places where a test changes what a worker does, without changing the project. A deployed worker has no overrides.

import type { LlmOption } from '../define/options/llm-option.js';
import type { Embedder } from '../define/options/memory-options.js';
import type { Tool } from '../define/tool.js';
import { raceWithAbort } from '../io/abort.js';
import type { Clock } from '../io/clock.js';
import type { ModelReply, ModelRequest } from '../models/model-types.js';
import type { RecordedCall, RecordedRecall } from '../protocol/recording.js';

export type OfferedCall = Pick<RecordedCall, 'source' | 'tool' | 'effect' | 'isStep' | 'args'>;

export interface OfferedModelCall extends Pick<ModelRequest, 'messages' | 'tools'> {
  source: string;
  agent: string;
  model: string;
  /** The name of the model that would take over from `model`. */
  fallback?: string;
  /** From `digestSettings`. */
  settings: string;
}

type SharedData = 'memory' | 'cache' | 'businessKeys';

export interface WorkerOverrides {
  /** Has the last word on the model of every call. `selected` is the model that would be called otherwise. */
  replaceModel?(selected: LlmOption | undefined, caller?: { source: string; agent: string }): LlmOption | undefined;
  /** Returns the embedder to use instead, or nothing for a search by keywords alone. */
  replaceEmbedder?(selected: Embedder): Embedder | undefined;
  /** Returns the tool to use instead, or nothing to keep it. The plan has the original's policy either way. */
  replaceTool?(tool: Tool): Tool | undefined;
  /** Is called before each request to a model. If it returns a reason, the request is not sent, and the run is blocked. */
  refuseModelCall?(model: string, runId: string): Promise<string | undefined>;
  /** Returns a reply that spares the model a call. It may throw a `ModelCallError` instead. */
  findModelReply?(call: OfferedModelCall, signal: AbortSignal): Promise<ModelReply | undefined>;
  /** Returns the function to call in place of the tool, or nothing to call the tool. */
  findToolStandIn?(call: OfferedCall, runId: string): ((signal: AbortSignal) => Promise<unknown>) | undefined;
  /** With this, the function of a `once` step is never called. */
  answerOnceStep?(
    call: OfferedCall,
    signal: AbortSignal,
    runId: string,
  ): Promise<Omit<RecordedCall, keyof OfferedCall>>;
  /** Returns what an agent recalls, or nothing to search memory and knowledge. */
  findRecall?(recall: Omit<RecordedRecall, 'entries'>): RecordedRecall['entries'] | undefined;
  /** Runs around a tool's `run` or `undo`, under the claim on its receipt. An undo is named `<tool>.undo`. */
  interceptToolCall?(name: string, call: () => unknown): unknown;
  /** Receives a function that resolves once the worker's listeners have been called with all that is due. */
  onListenersStarted?(waitUntilIdle: () => Promise<void>): void;
  /** What each run has to itself, although the runs of a tenant would share it. */
  keptPerRun?: readonly SharedData[];
  clock?: Clock;
  /** When this aborts, the worker abandons its operations and writes nothing more to the store. */
  crashed?: AbortSignal;
}

export function callToolFunction(
  { worker: { overrides } }: { worker: { overrides?: WorkerOverrides } },
  name: string,
  call: () => unknown,
): unknown {
  return overrides?.interceptToolCall ? overrides.interceptToolCall(name, call) : call();
}

export function isKeptPerRun({ overrides }: { overrides?: WorkerOverrides }, data: SharedData): boolean {
  return overrides?.keptPerRun?.includes(data) ?? false;
}

/** Rejects when the worker crashes, because work that uses the store then never ends. */
export function untilCrash<Result>(
  { overrides }: { overrides?: WorkerOverrides },
  work: Promise<Result>,
): Promise<Result> {
  return overrides?.crashed ? raceWithAbort(work, overrides.crashed) : work;
}
