export type Answer = { value: unknown } | { error: unknown };

/** The promise that `call` returns. It is settled from outside, and knows whether anything has waited for it. */
export class CallPromise extends Promise<unknown> {
  #resolve: (value: unknown) => void = () => {};
  #reject: (error: unknown) => void = () => {};
  #answer?: Answer;
  #isAwaited = false;

  static override get [Symbol.species](): PromiseConstructor {
    return Promise;
  }

  static create(): CallPromise {
    let settlers: [(value: unknown) => void, (error: unknown) => void] = [() => {}, () => {}];
    const promise = new CallPromise((resolve, reject) => {
      settlers = [resolve, reject];
    });
    [promise.#resolve, promise.#reject] = settlers;
    // The function may await it only after it has failed, which Node must not report as an unhandled rejection.
    void Promise.prototype.then.call(promise, undefined, () => {});
    return promise;
  }

  // oxlint-disable-next-line unicorn/no-thenable -- This is a promise.
  override then<Fulfilled, Rejected = never>(
    onFulfilled?: ((value: unknown) => Fulfilled | PromiseLike<Fulfilled>) | null,
    onRejected?: ((error: unknown) => Rejected | PromiseLike<Rejected>) | null,
  ): Promise<Fulfilled | Rejected> {
    this.#isAwaited = true;
    return super.then(onFulfilled, onRejected);
  }

  settle(answer: Answer): void {
    this.#answer = answer;
    if ('error' in answer) this.#reject(answer.error);
    else this.#resolve(answer.value);
  }

  throwIfIgnored(): void {
    if (!this.#isAwaited && this.#answer && 'error' in this.#answer) throw this.#answer.error;
  }
}
