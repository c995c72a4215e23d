// Runs workflow code on a worker. It stands in for the workflow: it runs each operation that the code calls, with that
// operation's own context and receipt, and writes the code's events with the next one.
//
// Nothing is thrown through the code to suspend it. A call that needs the workflow never resolves, and the segment is
// halted so that nothing new begins. Once the calls in flight have ended, the notes say where the code stood.

import { setImmediate } from 'node:timers/promises';
import { Context as ActivityContext } from '@temporalio/activity';
import { isStoreRejection } from '../../errors.js';
import type { OperationOutcome } from '../../protocol/call-envelope.js';
import { FailureError } from '../../protocol/failure.js';
import type { OperationCall, OperationName, OperationResult } from '../../protocol/operations.js';
import type { RunInfo } from '../../protocol/run-types.js';
import {
  MAX_SEGMENT_CHARACTERS,
  SEGMENT_LIMIT_MS,
  type SegmentProgress,
  type SegmentRequest,
} from '../../protocol/segments.js';
import type { Spend } from '../../protocol/usage.js';
import { Conversation } from '../../workflows/agent/conversation.js';
import { runChain } from '../../workflows/flow/chain.js';
import { EventOutbox } from '../../workflows/run/event-outbox.js';
import { Halted, HaltFlag } from '../../workflows/run/halt.js';
import { Scope, type SegmentCallOptions, type SegmentContext } from '../../workflows/run/scope.js';
import { getCallId } from '../cancellation.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { deferOutboxBatch, type OperationTable, runOperation } from '../run-operation.js';
import { toFailure } from '../user-code/to-failure.js';

type SegmentResult = OperationResult<'segment'>;

export class SegmentRun implements SegmentContext {
  readonly outbox = new EventOutbox();
  readonly info: RunInfo;
  readonly #progress: SegmentProgress;
  readonly #asked: SegmentResult['asked'] = [];
  readonly #halt = new HaltFlag();
  readonly #inFlight = new Set<Promise<unknown>>();
  /** What should fail the activity, such as an outage of the store or a shutdown. */
  readonly #errors: unknown[] = [];
  /** It also fires when Temporal no longer waits for the activity, as after a reset, which aborts no call. */
  readonly #activityEnded = ActivityContext.current().cancellationSignal;
  #hasSentCall = false;
  #onHalted = (): void => {};

  constructor(
    private readonly operations: OperationTable,
    private readonly claimed: ClaimedWork,
    private readonly key: string,
    { notes, spend }: SegmentProgress,
  ) {
    this.info = claimed.context.call.run;
    this.#progress = copyAsJson({ notes, spend });
  }

  async run({ work, scopeKey }: SegmentRequest): Promise<SegmentResult> {
    const { epoch, attempt, source } = this.claimed.context.call;
    const scope = new Scope(this, { key: scopeKey, epoch, attempt, source, halt: this.#halt }, this.#progress.notes);
    await new Promise<void>((resolve) => {
      this.#onHalted = resolve;
      const running = work.kind === 'agent' ? Conversation.continueInSegment(scope, work) : runChain(scope, work);
      running.then(resolve, (error: unknown) => this.#fail(error));
    });
    do {
      await Promise.all(this.#inFlight);
      await setImmediate();
    } while (this.#inFlight.size > 0);
    if (this.#errors.length > 0) throw this.#errors[0];
    return { ...this.#progress, asked: this.#asked };
  }

  async callOperation<Name extends OperationName>(
    call: OperationCall<Name>,
    { taskQueue, timeoutMs = 0 }: SegmentCallOptions,
  ): Promise<OperationResult<Name>> {
    const outlastsActivity = Date.now() + timeoutMs > this.claimed.startedAt + SEGMENT_LIMIT_MS;
    if (taskQueue || outlastsActivity) return this.returnToWorkflow();
    const sending = this.#send(copyAsJson(call)).catch((error: unknown) => this.#fail(error));
    this.#inFlight.add(sending);
    const outcome = await sending;
    this.#inFlight.delete(sending);
    if (outcome && 'result' in outcome) return copyAsJson(outcome.result) as OperationResult<Name>;
    if (outcome && 'failure' in outcome) throw new FailureError(copyAsJson(outcome.failure));
    if (outcome && 'ask' in outcome) this.#asked.push({ call, ask: outcome.ask });
    return this.returnToWorkflow();
  }

  returnToWorkflow(): Promise<never> {
    this.#raiseHalt();
    return new Promise(() => {});
  }

  updateSpend(spend: Spend): void {
    // Totals can arrive out of order. They only ever grow, so a smaller total is stale.
    if (spend.usage.modelCalls >= (this.#progress.spend?.usage.modelCalls ?? 0)) this.#progress.spend = spend;
  }

  markStatusChanged(): void {}

  /** Resolves to nothing if the call is left to the workflow. */
  async #send(call: OperationCall): Promise<OperationOutcome<unknown> | undefined> {
    // The notes are whole only when no promise chain is part way through, which is so at the start of a macrotask.
    await setImmediate();
    const progress = JSON.stringify(this.#progress);
    // A person's answer may take days, so the request must not wait for the calls beside it.
    const mayAskBesideOthers = 'authoriseOnly' in call.request && this.#inFlight.size > 1;
    if (mayAskBesideOthers || progress.length > MAX_SEGMENT_CHARACTERS) this.#raiseHalt();
    if (this.#halt.raised) return undefined;
    this.outbox.addRecordJson('segment', this.key, progress);

    if (this.#hasSentCall) await this.claimed.confirmLease();
    else await this.#haltIfStopped();
    // The other calls of the same reply get the chance to return to the workflow before this one is sent.
    if (this.#inFlight.size > 1) await setImmediate();
    if (this.#halt.raised) return undefined;
    this.#hasSentCall = true;
    const outcome = await this.#runOperation(call);
    // This comes before the code gets the outcome, because the code counts its next call as begun unless it is halted.
    await this.#haltIfStopped();
    return outcome;
  }

  async #runOperation(call: OperationCall): Promise<OperationOutcome<unknown>> {
    const context = this.claimed.context.createForCall(call);
    try {
      return await this.outbox.deliver(
        async (batch) => {
          await deferOutboxBatch(context, batch);
          return runOperation(this.operations, context);
        },
        () => true,
      );
    } catch (error) {
      if (isStoreRejection(error)) return { failure: { ...toFailure(error), nonRetryable: true } };
      throw error;
    }
  }

  /** A worker that drains stops too, since the worker that replaces it may have a stricter policy. */
  async #haltIfStopped(): Promise<void> {
    const { signal, context } = this.claimed;
    const { store, worker, call } = context;
    const isInterrupted = signal.aborted || this.#activityEnded.aborted || worker.isDraining?.();
    if (isInterrupted || (await store.records.get('stop', getCallId(call)))) this.#raiseHalt();
  }

  #fail(error: unknown): undefined {
    if (!(error instanceof Halted)) this.#errors.push(error);
    this.#raiseHalt();
  }

  #raiseHalt(): void {
    this.#halt.raise();
    this.#onHalted();
  }
}

/** The code must see what it would see in a workflow, where every request and result passes through JSON. */
function copyAsJson<Value>(value: Value): Value {
  return JSON.parse(JSON.stringify(value)) as Value;
}
