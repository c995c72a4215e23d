// One execution of the function of a step with `uses`, in this process. A call returns a promise that stays pending
// until its answer is delivered, so nothing is ever thrown through the function to suspend it.
//
// Calls are matched by id and not by position, because parallel branches may make them in any order. An execution that
// replays an earlier one must make all of that one's calls again before any new call is let through.

import { setImmediate as nextTurn } from 'node:timers/promises';
import { throwFailure } from '../../../protocol/failure.js';
import { quoteNames } from '../../../text.js';
import { type Answer, CallPromise } from './call-promise.js';

const MAX_OPEN_CALLS = 100;
const MAX_CALLS = 10_000;

/** `target` is the name for messages. */
export interface KnownCall {
  id: string;
  target: string;
}

interface MadeCall<Request> extends KnownCall {
  request: Request;
  promise: CallPromise;
}

export interface Expectations {
  /** The calls that the workflow already has, from the earlier rounds of this attempt. */
  sent: KnownCall[];
  /** The calls of earlier attempts that may have had an effect. A new call of the same target might repeat it. */
  earlier: KnownCall[];
  /** How long a function that has made an unexpected call gets to make the expected ones, as in another branch. */
  graceMs: number;
}

export class RunningFunction<Request, Result> {
  /** Called when the function makes a call or ends. A function that returns needs no round before its open calls end. */
  #onProgress: (needsRound: boolean) => void = () => {};
  readonly #made = new Map<string, MadeCall<Request>>();
  readonly #occurrences = new Map<string, number>();
  readonly #sent: Set<string>;
  readonly #unsent = new Set<MadeCall<Request>>();
  readonly #earlier: Set<string>;
  /** By target, the calls of earlier attempts that this execution has yet to make. */
  readonly #unmadeEarlier = new Map<string, Set<string>>();
  #answeredCount = 0;
  #ending?: { result: Result } | { error: unknown };
  #isClosed = false;
  /** The function has made a call or thrown since `advance` last returned. */
  #needsRound = false;

  constructor(private readonly expected: Expectations) {
    this.#sent = new Set(expected.sent.map(({ id }) => id));
    this.#earlier = new Set(expected.earlier.map(({ id }) => id));
    for (const { id, target } of expected.earlier)
      this.#unmadeEarlier.set(target, (this.#unmadeEarlier.get(target) ?? new Set()).add(id));
  }

  watch(running: Promise<Result>): void {
    running.then(
      (result) => this.#end({ result }),
      (error: unknown) => this.#end({ error }),
    );
  }

  /** `digest` covers the target and the input. */
  addCall(digest: string, target: string, request: Request): Promise<unknown> {
    if (this.#isClosed) throwFailure('bad_call', `${target} was called after the step had ended.`);
    if (this.#made.size >= MAX_CALLS)
      throwFailure('too_many_calls', 'A step may make up to 10,000 calls. Split the work over steps, or use each.');
    const occurrence = (this.#occurrences.get(digest) ?? 0) + 1;
    this.#occurrences.set(digest, occurrence);
    const call = { id: `${digest}-${occurrence}`, target, request, promise: CallPromise.create() };
    this.#made.set(call.id, call);
    this.#unmadeEarlier.get(target)?.delete(call.id);
    if (!this.#sent.has(call.id)) this.#unsent.add(call);
    this.#reportProgress(true);
    return call.promise;
  }

  /** `load` is called once the function has made the call. The function reacts to one answer before it gets the next. */
  async deliver(id: string, load: (request: Request) => Promise<Answer>, signal: AbortSignal): Promise<void> {
    const { request, promise } = await this.#awaitCall(id, signal);
    promise.settle(await load(request));
    this.#answeredCount++;
    await nextTurn();
  }

  /** Waits until the function has ended with no call open, or waits for calls. It then returns the new ones. */
  async advance(signal: AbortSignal): Promise<{ result: Result } | { calls: (KnownCall & { request: Request })[] }> {
    if (this.#made.size - this.#unsent.size < this.#sent.size)
      for (const { id } of this.expected.sent) await this.#awaitCall(id, signal);
    for (;;) {
      const ending = this.#throwIfFailed();
      const calls = this.#takeSendable();
      this.#needsRound = false;
      if (this.#sent.size > this.#answeredCount) return { calls };
      const [held] = this.#unsent;
      if (ending && !held) return this.#close(ending);
      if (await this.#awaitProgress(signal, held !== undefined)) continue;
      throwFailure(
        'step_diverged',
        `An earlier attempt called ${held?.target} with other input than this one does, so the call might repeat an effect and was not made. To make it all the same, fork the run from this step.`,
      );
    }
  }

  /** Calls `listener` as soon as `advance` has something new to return, which may be at once. */
  notifyOnce(listener: () => void): void {
    this.#onProgress = (needsRound) => {
      if (!needsRound) return;
      this.#onProgress = () => {};
      listener();
    };
    this.#onProgress(this.#needsRound);
  }

  #end(ending: { result: Result } | { error: unknown }): void {
    this.#ending = ending;
    this.#reportProgress('error' in ending);
  }

  #reportProgress(needsRound: boolean): void {
    this.#needsRound ||= needsRound;
    this.#onProgress(needsRound);
  }

  #throwIfFailed(): { result: Result } | undefined {
    if (this.#ending && 'error' in this.#ending) throw this.#ending.error;
    return this.#ending;
  }

  /** A failed call that the function never awaited must not pass for a success. */
  #close(ending: { result: Result }): { result: Result } {
    this.#isClosed = true;
    for (const { promise } of this.#made.values()) promise.throwIfIgnored();
    return ending;
  }

  #takeSendable(): MadeCall<Request>[] {
    const calls: MadeCall<Request>[] = [];
    for (const call of this.#unsent) {
      if (this.#sent.size - this.#answeredCount >= MAX_OPEN_CALLS) break;
      if (!this.#earlier.has(call.id) && this.#unmadeEarlier.get(call.target)?.size) continue;
      this.#unsent.delete(call);
      this.#sent.add(call.id);
      calls.push(call);
    }
    return calls;
  }

  async #awaitCall(id: string, signal: AbortSignal): Promise<MadeCall<Request>> {
    for (;;) {
      const call = this.#made.get(id);
      if (call) return call;
      const hasEnded = this.#throwIfFailed() !== undefined;
      if (await this.#awaitProgress(signal, hasEnded || this.#unsent.size > 0)) continue;
      const missing = this.expected.sent.find((known) => known.id === id)?.target ?? 'a target';
      const others = quoteNames(new Set([...this.#unsent].map(({ target }) => target)));
      const instead = this.#unsent.size > 0 ? `made other calls, of ${others}` : 'returned';
      throwFailure(
        'step_diverged',
        `Its function ran again and did not repeat its call of ${missing} with the same input. It ${instead}, and no new call was made. Get the time, random values and outside data from a tool or an earlier step.`,
      );
    }
  }

  /** Returns false if `isLimited` and the grace period passes first. */
  async #awaitProgress(signal: AbortSignal, isLimited: boolean): Promise<boolean> {
    signal.throwIfAborted();
    let finish = (_hasProgressed: boolean): void => {};
    const timer = isLimited ? setTimeout(() => finish(false), this.expected.graceMs) : undefined;
    const onAbort = (): void => finish(false);
    signal.addEventListener('abort', onAbort);
    const hasProgressed = await new Promise<boolean>((resolve) => {
      finish = resolve;
      this.#onProgress = () => resolve(true);
    });
    clearTimeout(timer);
    signal.removeEventListener('abort', onAbort);
    signal.throwIfAborted();
    // The calls of one `Promise.all` are sent together.
    await nextTurn();
    return hasProgressed;
  }
}
