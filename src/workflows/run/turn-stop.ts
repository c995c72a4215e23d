// Stops one turn of a conversation. Unlike a cancellation, it ends only the agents that speak in a thread, and the flow
// goes on. A stop holds until the flow takes its next message.

import { CancellationScope, isCancellation } from '@temporalio/workflow';

export class TurnStop {
  #isRequested = false;
  readonly #listeners = new Set<() => void>();

  request(): void {
    this.#isRequested = true;
    for (const stop of this.#listeners) stop();
  }

  beginTurn(): void {
    this.#isRequested = false;
  }

  /** Returns nothing if the turn is stopped before `work` has ended. `onStop` runs before the work is cancelled. */
  async runUntilStopped<Result>(work: () => Promise<Result>, onStop: () => void): Promise<Result | undefined> {
    if (this.#isRequested) {
      onStop();
      return undefined;
    }
    const workScope = new CancellationScope();
    const stop = (): void => {
      onStop();
      workScope.cancel();
    };
    this.#listeners.add(stop);
    try {
      return await workScope.run(work);
    } catch (error) {
      if (isCancellation(error) && workScope.consideredCancelled && !CancellationScope.current().consideredCancelled)
        return undefined;
      throw error;
    } finally {
      this.#listeners.delete(stop);
    }
  }
}
