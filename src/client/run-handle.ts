// The public `Run` handle. It holds only the run's id: every method asks Temporal or the store.
import { WorkflowNotFoundError } from '@temporalio/client';
import type { NameSet } from '../define/flow.js';
import type { Receipt } from '../protocol/receipt.js';
import type { Recording } from '../protocol/recording.js';
import type { PendingRequest } from '../protocol/requests.js';
import type { Chunk, RunEvent } from '../protocol/run-events.js';
import type { RunStatus } from '../protocol/run-types.js';
import type { StoreReads } from '../protocol/store-reads.js';
import { STOP_TURN_SIGNAL, type StreamPart, type ThreadMessage } from '../protocol/stream-parts.js';
import type { Transcript } from '../protocol/transcript.js';
import { UNDO_ON_CANCEL_SIGNAL } from '../protocol/undo.js';
import { formatRunUrl } from '../temporal/connection-settings.js';
import { awaitRequest } from './await-request.js';
import type { ClientContext } from './client-context.js';
import { describeRun } from './describe-run.js';
import { followParts, type PartOptions } from './follow-parts.js';
import { readRunStore } from './read-run-store.js';
import { type RecordOptions, recordRun } from './record-run.js';
import { reportBlockersDuring } from './report-blockers.js';
import { type EventOptions, followChunks, followEvents } from './run-feeds.js';
import { awaitRunResult, type RunResult } from './run-result.js';
import { fetchRunStatus } from './run-status.js';
import { type DecisionOptions, requireOption, sendDecision } from './send-decision.js';
import { sendMessage } from './send-message.js';
import { type Delivery, signalRun } from './send-signal.js';
import { startUndo } from './undo-run.js';

/** The options of `run.cancel()`. */
export interface CancelOptions {
  /** Also undoes the run's finished effects, once its work has stopped. Default: false. */
  undo?: boolean;
}

/** The options of a method that waits. */
export interface WaitOptions {
  /** Aborts the wait. The run continues. */
  signal?: AbortSignal;
}

/** A name that is not a literal is left for the run to check. */
type UncheckedName<Name extends string> = Record<never, never> extends Record<Name, true> ? Name : never;

/** A handle on a run. It holds no state of its own, so any process can get one with `client.get()`. */
export class Run<Output = unknown, Outcomes extends NameSet = NameSet, Message extends string = string> {
  /** The run's id, which is also its workflow id in Temporal. */
  readonly id: string;
  /** The run's page in Temporal's Web UI. For an outside server, it needs `TEMPORAL_UI_URL`. */
  readonly url: string | undefined;
  readonly #context: ClientContext;

  /** @internal */
  constructor(context: ClientContext, id: string) {
    this.id = id;
    this.#context = context;
    const { uiUrl, namespace } = context.options;
    this.url = uiUrl && formatRunUrl(uiUrl, namespace, id);
  }

  /** Returns where the run is and what it waits for. With no worker, returns what the server knows and a notice. */
  status(): Promise<RunStatus> {
    return fetchRunStatus(this.#context, this.id);
  }

  /** Waits for the run to end. A failed or cancelled run gives a result with an `error`, and does not throw. */
  result({ signal }: WaitOptions = {}): Promise<RunResult<Output, Outcomes>> {
    const result = awaitRunResult(this.#context, this.id, { retryWhileUnavailable: true, signal });
    return reportBlockersDuring(this.#context, this.id, result as Promise<RunResult<Output, Outcomes>>);
  }

  /** Waits until the run has a request for a person, and returns the oldest open request. */
  nextRequest({ signal }: WaitOptions = {}): Promise<PendingRequest> {
    return reportBlockersDuring(this.#context, this.id, awaitRequest(this.#context, this.id, signal));
  }

  /** Approves a tool call, or accepts a task's draft. Throws if the run ignores the decision. */
  async approve(request: PendingRequest, options: DecisionOptions = {}): Promise<Delivery> {
    requireOption(request, 'approve');
    return this.answer(request, 'approve', options);
  }

  /** Rejects a tool call that waits for approval. Throws if the run ignores the decision. */
  async reject(request: PendingRequest, options: DecisionOptions = {}): Promise<Delivery> {
    requireOption(request, 'reject');
    return this.answer(request, 'reject', options);
  }

  /** Answers with one of the request's `options`, or any text if it has `freeText`. Throws if the run ignores the answer. */
  answer(request: PendingRequest, decision: string, options: DecisionOptions = {}): Promise<Delivery> {
    return sendDecision(this.#context, this.id, request, decision, options);
  }

  /** Sends data to the `.receive` step of this name. A second message with the same `id` is dropped. */
  send<Name extends string>(
    name: Message | UncheckedName<Name>,
    data?: unknown,
    options: { id?: string } = {},
  ): Promise<Delivery & { id: string }> {
    return sendMessage(this.#context, this.id, name, data, options.id);
  }

  /** Yields the run's events in order, until the run ends. */
  events(options: EventOptions = {}): AsyncGenerator<RunEvent> {
    return followEvents(this.#context, this.id, options);
  }

  /** Yields the run's messages, replies, tool calls, requests and ends of turns. It must have been started with `stream`. */
  stream(options: PartOptions): AsyncGenerator<StreamPart>;
  /** Yields the chunks of model replies as they are generated. The run must have been started with `stream`. */
  stream(options?: WaitOptions): AsyncGenerator<Chunk>;
  stream(options: WaitOptions | PartOptions = {}): AsyncGenerator<Chunk | StreamPart> {
    return 'parts' in options && options.parts
      ? followParts(this.#context, this.id, options)
      : followChunks(this.#context, this.id, options.signal);
  }

  /** Returns a thread's conversation, with each message once. `name` may be left out if the flow has only one thread. */
  async thread(name?: string): Promise<ThreadMessage[]> {
    const run = await describeRun(this.#context, this.id);
    return run.memo?.store === undefined ? [] : readRunStore(this.#context, run, 'thread', { run: run.key, name });
  }

  /** Stops the agents that answer the latest message in a thread. The flow goes on. The run needs `stream`. */
  stopTurn(): Promise<void> {
    return signalRun(this.#context, this.id, STOP_TURN_SIGNAL);
  }

  /** Returns exactly what each agent was sent, and what it replied. */
  transcripts(): Promise<Transcript[]> {
    return this.#readStore('transcripts', []);
  }

  /** Returns the receipt of every effect that the run has started. */
  receipts(): Promise<Receipt[]> {
    return this.#readStore('receipts', []);
  }

  /** Returns the text of each task's output file, by path. */
  files(): Promise<Record<string, string>> {
    return this.#readStore('files', {});
  }

  /** Returns the run as one JSON document, which `rehearse()` can run again. The run must have ended, or be waiting. */
  record(options: RecordOptions = {}): Promise<Recording> {
    return recordRun(this.#context, this.id, options);
  }

  /** Requests cancellation. `result` resolves when the run has stopped. A run that has already ended is unaffected. */
  async cancel(options: CancelOptions = {}): Promise<void> {
    const handle = this.#context.temporal.workflow.getHandle(this.id);
    try {
      if (options.undo) await this.#context.callServer(() => handle.signal(UNDO_ON_CANCEL_SIGNAL));
      await this.#context.callServer(() => handle.cancel());
    } catch (error) {
      if (!(error instanceof WorkflowNotFoundError)) throw error;
    }
  }

  /** Undoes the effects of a run that has ended, newest first. Returns the run that does so, whose result has `undo`. */
  async undo(): Promise<Run<null>> {
    return new Run(this.#context, await startUndo(this.#context, this.id));
  }

  /** Returns `empty` for a run that no worker has begun, which has nothing in any store yet. */
  async #readStore<Name extends 'transcripts' | 'receipts' | 'files'>(name: Name, empty: StoreReads[Name][1]) {
    const run = await describeRun(this.#context, this.id);
    return run.memo?.store === undefined ? empty : readRunStore(this.#context, run, name, { run: run.key });
  }
}
