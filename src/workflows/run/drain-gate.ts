import { CancellationScope, condition } from '@temporalio/workflow';

/**
 * Drains a workflow before it continues as new. Closing the gate holds back new activities and child workflows, and
 * `inFlightCount` falls to zero once those that had already started have finished.
 */
export class DrainGate {
  isClosed = false;
  /** The current drain cannot end soon, because this workflow or a child is in a clean-up or an undo. */
  isRefused = false;
  inFlightCount = 0;

  /** Starts `work` once the gate is open. If this execution continues as new first, the next execution starts it. */
  async runWhenOpen<Result>(work: () => Promise<Result>): Promise<Result> {
    // `condition` is called even when the gate is open, because it throws if the current scope has been cancelled.
    do await condition(() => !this.isClosed);
    while (this.isClosed);
    return this.runNow(work);
  }

  /** Like `runWhenOpen`, but a cancel starts `work` at once instead of throwing. */
  async runWhenOpenOrCancelled<Result>(work: () => Promise<Result>): Promise<Result> {
    const scope = CancellationScope.current();
    await CancellationScope.nonCancellable(async () => {
      while (this.isClosed && !scope.consideredCancelled)
        await condition(() => !this.isClosed || scope.consideredCancelled);
    });
    return this.runNow(work);
  }

  /** Starts `work` even when the gate is closed, and makes the drain wait for it. */
  async runNow<Result>(work: () => Promise<Result>): Promise<Result> {
    this.inFlightCount++;
    try {
      return await work();
    } finally {
      this.inFlightCount--;
    }
  }
}
