// Stops one turn of a conversation. It halts the agents that speak in a thread, and the flow goes on. As in any halt, a
// tool call in flight finishes and is recorded. Only a model call is cancelled. A stop holds until the next message.

import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { Halted } from './halt.js';

export class TurnStop {
  readonly #listeners = new Set<() => void>();

  /** `notes` are those of the workflow's top scope, so that a stop outlasts continue-as-new. */
  constructor(private readonly notes: { turnStopped?: unknown }) {}

  request(): void {
    this.notes.turnStopped = true;
    for (const listener of this.#listeners) listener();
  }

  beginTurn(): void {
    delete this.notes.turnStopped;
  }

  /** Calls `onStop` if the turn is stopped before `work` has ended, or has been stopped already. */
  async listenDuring<Result>(work: () => Promise<Result>, onStop: () => void): Promise<Result> {
    if (this.notes.turnStopped) onStop();
    this.#listeners.add(onStop);
    try {
      return await work();
    } finally {
      this.#listeners.delete(onStop);
    }
  }

  /** Cancels `work` on a stop, and then throws `Halted`. */
  async cancelOnStop<Result>(work: () => Promise<Result>): Promise<Result> {
    const workScope = new CancellationScope();
    try {
      return await this.listenDuring(
        () => workScope.run(work),
        () => workScope.cancel(),
      );
    } catch (error) {
      const wasStopped =
        isCancellation(error) && workScope.consideredCancelled && !CancellationScope.current().consideredCancelled;
      throw wasStopped ? new Halted() : error;
    }
  }
}
