// Ends a rehearsal from inside one of its calls. The call must not fail instead, because the flow might route the
// failure and go on along a path that nothing would ever take.

import { once, setMaxListeners } from 'node:events';
import { NoEffectError } from '../../define/call-context.js';

/** Why a rehearsal did not reach the end of its run. */
export interface StopReason {
  /** What the run needed that the recording does not have, or `endless` if its timers never led to an end. */
  code: 'new_effect' | 'new_read' | 'new_model_call' | 'new_request' | 'no_progress' | 'endless';
  /** An explanation for people, with what to do about it. */
  message: string;
}

export class RehearsalStop {
  readonly #requested = new AbortController();
  readonly #released = new AbortController();

  constructor() {
    setMaxListeners(0, this.#released.signal);
  }

  get reason(): StopReason | undefined {
    return this.#requested.signal.reason as StopReason | undefined;
  }

  get signal(): AbortSignal {
    return this.#requested.signal;
  }

  /** Only the first reason counts. */
  request(reason: StopReason): void {
    this.#requested.abort(reason);
  }

  /** Requests the stop, and holds the caller until the run has been ended. */
  async hold(reason: StopReason): Promise<never> {
    this.request(reason);
    if (!this.#released.signal.aborted) await once(this.#released.signal, 'abort');
    throw new NoEffectError('The rehearsal was stopped.');
  }

  release(): void {
    this.#released.abort();
  }
}
