// The places where a test changes what a worker does, without changing the project. A deployed worker has no overrides.

import type { LlmOption } from '../define/options/llm-option.js';
import type { Embedder } from '../define/options/memory-options.js';
import type { Tool } from '../define/tool.js';
import { raceWithAbort } from '../io/abort.js';
import type { Clock } from '../io/clock.js';

export interface WorkerOverrides {
  /** Has the last word on the model of every call. `selected` is the model that would be called otherwise. */
  replaceModel?(selected: LlmOption | undefined): LlmOption;
  /** Returns the embedder to use instead, or nothing for a search by keywords alone. */
  replaceEmbedder?(selected: Embedder): Embedder | undefined;
  /** Returns the tool to use instead, or nothing to keep it. The plan has the original's policy either way. */
  replaceTool?(tool: Tool): Tool | undefined;
  /** Runs around a tool's `run` or `undo`, under the claim on its receipt. An undo is named `<tool>.undo`. */
  interceptToolCall?(name: string, call: () => unknown): unknown;
  /** Receives a function that resolves once the worker's listeners have been called with all that is due. */
  onListenersStarted?(waitUntilIdle: () => Promise<void>): void;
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

/** Rejects when the worker crashes, because work that uses the store then never ends. */
export function untilCrash<Result>(
  { overrides }: { overrides?: WorkerOverrides },
  work: Promise<Result>,
): Promise<Result> {
  return overrides?.crashed ? raceWithAbort(work, overrides.crashed) : work;
}
