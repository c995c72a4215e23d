// Handles the Update that moves one workflow to the deployed plan. A plan cannot be swapped under code that is running
// on it, so the workflow continues as new, and the next execution changes the plan before it resumes any work. Open
// requests, buffered messages and timers carry over as they do with any continue-as-new.

import { ApplicationFailure, HandlerUnfinishedPolicy } from '@temporalio/common';
import { CancellationScope, condition, defineUpdate, setHandler, sleep } from '@temporalio/workflow';
import { isRecord } from '../../json/json.js';
import {
  type PlanChange,
  type PlanProgress,
  UPGRADE_UPDATE,
  type UpgradePreview,
  type UpgradeResult,
} from '../../protocol/upgrade-types.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { toWorkflowFailure } from '../run/work-result.js';

/** The note that carries an accepted upgrade into the next execution. */
const UPGRADE_DUE_NOTE = 'upgrade';

export class Upgrader {
  /** An upgrade has been accepted, so the workflow should continue as new now. */
  requested = false;
  /** Why the workflow cannot be upgraded at present. */
  obstacle: string | undefined;
  #describeProgress: (() => PlanProgress | undefined) | undefined;

  constructor(private readonly scope: Scope) {}

  registerHandler(): void {
    setHandler(defineUpdate<UpgradePreview, [unknown]>(UPGRADE_UPDATE), (request) => this.#handleUpdate(request), {
      description: 'Moves this workflow to the deployed plan. Use "evercrew upgrade".',
      unfinishedPolicy: HandlerUnfinishedPolicy.ABANDON,
    });
  }

  /** An earlier execution accepted an upgrade, so `applyDueUpgrade` must be called before any work resumes. */
  get isDue(): boolean {
    return this.scope.hasNote(UPGRADE_DUE_NOTE);
  }

  /**
   * Call this when the work begins. `describeProgress` returns undefined if the workflow has no plan that could change.
   */
  trackProgress(describeProgress: () => PlanProgress | undefined): void {
    this.#describeProgress = describeProgress;
  }

  /**
   * The run may have moved on since the upgrade was accepted. If the deployed plan no longer fits, the old one stays.
   */
  async applyDueUpgrade(progress: PlanProgress, adopt: (change: PlanChange) => void): Promise<void> {
    const comparison = await this.#compareWithDeployed(progress);
    if ('change' in comparison) adopt(comparison.change);
    this.scope.deleteNote(UPGRADE_DUE_NOTE);
  }

  async #handleUpdate(request: unknown): Promise<UpgradePreview> {
    try {
      await condition(() => (this.#describeProgress ?? this.obstacle) !== undefined);
      if (this.obstacle !== undefined) return { problem: this.obstacle };
      const progress = this.#describeProgress?.();
      const comparison = progress ? await this.#compareWithDeployed(progress) : { current: true as const };
      if (!('change' in comparison)) return comparison;
      if (isRecord(request) && request.dryRun === false) {
        // The server fails a task that continues as new if a signal has arrived meanwhile, and an Update that only this
        // task had accepted would be lost with it. The timer puts the acceptance into history first.
        await CancellationScope.nonCancellable(() => sleep(1, { summary: 'upgrade' }));
        this.scope.note(UPGRADE_DUE_NOTE, () => true);
        this.requested = true;
      }
      return {
        change: { starts: comparison.change.starts, withdraws: comparison.change.withdrawn.map(({ step }) => step) },
      };
    } catch (error) {
      // Only an ApplicationFailure fails just the Update. Any other error would fail the workflow task again and again.
      const { code, message } = toWorkflowFailure(error);
      throw ApplicationFailure.nonRetryable(message, code);
    }
  }

  #compareWithDeployed(progress: PlanProgress): Promise<UpgradeResult> {
    const options = { name: `${progress.plan.name}.upgrade`, urgent: true };
    return CancellationScope.nonCancellable(() =>
      callOperation(this.scope.within('upgrade'), 'upgrade', progress, options),
    );
  }
}
