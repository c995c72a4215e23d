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

export interface MadeCall<Request> extends KnownCall {
  request: Request;
  promise: CallPromise;
}

export class RunningFunction<Request, Result> {
  /** Called when the function makes a call or ends. A function that returns needs no round before its open calls end. */
  #onProgress: (needsRound: boolean) => void = () => {};
  readonly #made = new Map<string, MadeCall<Request>>();
  readonly #occurrences = new Map<string, number>();
  /** The calls that the workflow has, or whose answers have been delivered. */
  readonly #sent: Set<string>;
  #unsent = new Set<MadeCall<Request>>();
  #urgent?: MadeCall<Request>;
  #answeredCount = 0;
  #ending?: { result: Result } | { error: unknown };
  #isClosed = false;
  /** The function has made a call or thrown since `advance` last returned. */
  #needsRound = false;

  /** `graceMs` is how long a function that has made an unexpected call gets to make an expected one in another branch. */
  constructor(
    sentIds: string[],
    private readonly graceMs: number,
  ) {
    this.#sent = new Set(sentIds);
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
    if (!this.#sent.has(call.id)) this.#unsent.add(call);
    this.#reportProgress(true);
    return call.promise;
  }

  /** Returns whether the function has made the call, or makes it before it has been idle for `idleMs`. */
  async makesCall(id: string, idleMs: number, signal: AbortSignal): Promise<boolean> {
    while (!this.#made.has(id)) if (!(await this.#awaitProgress(signal, idleMs))) return false;
    return true;
  }

  /** Waits until the function has made a call that an earlier execution made, and fails if it does something else. */
  async expectCall({ id, target }: KnownCall, signal: AbortSignal): Promise<MadeCall<Request>> {
    for (;;) {
      const call = this.#made.get(id);
      if (call) return call;
      const hasStrayed = this.#throwIfFailed() !== undefined || this.#unsent.size > 0;
      if (await this.#awaitProgress(signal, hasStrayed ? this.graceMs : undefined)) continue;
      const others = quoteNames(new Set([...this.#unsent].map((unsent) => unsent.target)));
      throwFailure(
        'step_diverged',
        `Its function ran again and did not repeat its call of ${target} with the same input. It ${this.#unsent.size > 0 ? `called ${others}` : 'returned'} instead, and no new call was made. Get the time, random values and outside data from a tool or an earlier step.`,
      );
    }
  }

  /** The function reacts to one answer before it gets the next. */
  async deliver(call: MadeCall<Request>, answer: Answer): Promise<void> {
    this.#unsent.delete(call);
    this.#sent.add(call.id);
    call.promise.settle(answer);
    this.#answeredCount++;
    await nextTurn();
  }

  /** Puts these calls first among those that have yet to be sent. */
  prefer(calls: MadeCall<Request>[]): void {
    this.#unsent = new Set([...calls.filter((call) => this.#unsent.has(call)), ...this.#unsent]);
  }

  /** Has this call sent even if the limit of open calls is reached, because the others' answers wait for its answer. */
  sendNext(call: MadeCall<Request>): void {
    this.prefer([call]);
    this.#urgent = call;
  }

  /** Waits until the function has ended with no call open, or waits for calls. It then returns the new ones. */
  async advance(signal: AbortSignal): Promise<{ result: Result } | { calls: (KnownCall & { request: Request })[] }> {
    for (;;) {
      const ending = this.#throwIfFailed();
      const calls = this.#takeSendable();
      this.#needsRound = false;
      if (this.#sent.size > this.#answeredCount) return { calls };
      if (ending) return this.#close(ending);
      await this.#awaitProgress(signal);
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

  hasMade(id: string): boolean {
    return this.#made.has(id);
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
      if (this.#sent.size - this.#answeredCount >= MAX_OPEN_CALLS && call !== this.#urgent) break;
      this.#unsent.delete(call);
      this.#sent.add(call.id);
      calls.push(call);
    }
    return calls;
  }

  /** Returns false if `limitMs` passes first. */
  async #awaitProgress(signal: AbortSignal, limitMs?: number): Promise<boolean> {
    signal.throwIfAborted();
    let finish = (_hasProgressed: boolean): void => {};
    const timer = limitMs === undefined ? undefined : setTimeout(() => finish(false), limitMs);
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
