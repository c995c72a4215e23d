// Runs a flow's graph from a position to its end. A visit is one run of one step. The engine runs the visits that the
// VisitRouter launches, and gives it their outcomes. The main loop only waits: for the work to run out, for a join to
// time out, or for the time budget to end.

import { CancellationScope, isCancellation } from '@temporalio/workflow';
import { FailureError } from '../../protocol/failure.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition, FlowToken, Visit } from '../../protocol/flow-position.js';
import { minLimit } from '../../protocol/policies.js';
import { previewStored } from '../../protocol/stored-value.js';
import { quoteNames } from '../../text.js';
import { Halted, isHaltOrCancellation } from '../run/halt.js';
import { mayBeginSegment, runSegment } from '../run/run-segment.js';
import type { Notes, Scope } from '../run/scope.js';
import { waitUntil } from '../run/timers.js';
import { toWorkflowFailure } from '../run/work-result.js';
import { BudgetRouter, type BudgetState } from './budget-router.js';
import { type ChainNotes, canBeginChain } from './chain.js';
import { getVisitScopeName, runVisit } from './run-visit.js';
import { createFreshToken, expireJoins, listMissingBranches, scheduleKickoff } from './scheduler.js';
import type { VisitOutcome } from './visit-context.js';
import { type EngineProgress, type FlowEnd, VisitRouter } from './visit-router.js';

export class FlowEngine {
  readonly #progress: EngineProgress;
  readonly #router: VisitRouter;
  readonly #budgetRouter: BudgetRouter;
  readonly #outerCancellation = CancellationScope.current();
  /** All visits run in this cancellation scope, so that the time budget can cancel them together. */
  #visitCancellation = new CancellationScope();

  constructor(
    private readonly scope: Scope,
    private readonly plan: FlowPlan,
    private readonly position: FlowPosition,
    private readonly budget: BudgetState,
    /** Set for the clean-up after a cancel, which begins with this label and leaves the checkpoints as they were. */
    private readonly cleanupLabel?: string,
  ) {
    this.#progress = scope.note<EngineProgress>('progress', () => ({ begun: false, running: [], overBudget: {} }));
    this.#budgetRouter = new BudgetRouter(scope, plan, budget, this.#progress.overBudget);
    this.#router = new VisitRouter(scope, {
      plan,
      position,
      progress: this.#progress,
      isRoot: this.#savesCheckpoints,
      budgetRouter: this.#budgetRouter,
      mayStart: () => !this.#isStopping,
      start: (visit) => this.#startVisit(visit),
    });
    scope.workflow.progressView = {
      plan,
      key: scope.key,
      stage: () => position.active.map(({ step }) => step),
      state: () => previewStored({ fields: position.state.fields }),
    };
  }

  async run(): Promise<FlowEnd> {
    const progress = this.#progress;
    this.#resumeRunningVisits();
    this.#launchFirstVisits();
    try {
      while (!this.#isIdle || progress.timeIsUp) {
        if (progress.timeIsUp && progress.running.length === 0) this.#routeSpentTimeBudget();
        const deadline = this.#nextDeadline;
        await waitUntil(() => this.#isIdle || this.#nextDeadline !== deadline, deadline, 'join timeout or time budget');
        if (!this.#isStopping) this.#handleDeadlines();
      }
    } catch (error) {
      // A cancelled flow waits for its visits to wind down, so that no effect is in flight when the run ends.
      if (isCancellation(error))
        await CancellationScope.nonCancellable(() => waitUntil(() => progress.running.length === 0, undefined, ''));
      throw error;
    } finally {
      this.#router.saveCheckpoint('/stopped');
    }
    return this.#getFlowEnd();
  }

  /** After continue-as-new, runs again the visits that were running. Their notes make them skip what they had done. */
  #resumeRunningVisits(): void {
    const progress = this.#progress;
    const { active } = this.position;
    if (progress.stop) this.#router.halt.raise();
    if (progress.timeIsUp) this.#visitCancellation.cancel();
    // An upgrade may have withdrawn some of them.
    progress.running = progress.running.filter((key) => active.some((visit) => visit.key === key));
    for (const visit of active) if (progress.running.includes(visit.key)) this.#resumeVisit(visit);
  }

  /**
   * A new flow starts at its kickoff steps, a fork at its active visits, and an upgraded flow at any that were added.
   */
  #launchFirstVisits(): void {
    const { plan, position } = this;
    if (this.cleanupLabel !== undefined) {
      this.#startOverAt(this.cleanupLabel, createFreshToken(position.state));
    } else if (!this.#progress.begun) {
      this.#progress.begun = true;
      const isFork = position.active.length > 0;
      this.#router.applyActions(
        isFork ? [] : scheduleKickoff(plan, position.schedule, createFreshToken(position.state), Date.now()),
      );
    } else if (position.upgrades) {
      this.#router.launchDueVisits();
    }
  }

  #startVisit(visit: Visit): void {
    const beginsChain = this.#canBeginChain(visit) && mayBeginSegment(this.scope, () => this.#chainNotes);
    // A chain saves its own checkpoints. One from here could be written again after a crash, over a later one.
    if (!beginsChain) this.#router.saveCheckpoint(visit.step);
    this.#router.emitStarted(visit);
    void (beginsChain ? this.#runChain(visit) : this.#runAndRoute(visit));
  }

  /** Goes on with a visit that an earlier execution or a chain had launched, perhaps without its checkpoint. */
  #resumeVisit(visit: Visit): void {
    if (this.#canBeginChain(visit)) this.#router.saveCheckpoint(visit.step);
    void this.#runAndRoute(visit);
  }

  /** Runs one visit, and then schedules whatever follows from its outcome. */
  async #runAndRoute(visit: Visit): Promise<void> {
    const scope = this.#router.getVisitScope(visit);
    let outcome: VisitOutcome | undefined;
    try {
      outcome = await this.#visitCancellation.run(() => runVisit(scope, this.#router.createVisitContext(visit)));
    } catch (error) {
      outcome = isHaltOrCancellation(error) ? undefined : { failure: toWorkflowFailure(error) };
    }
    if (this.#isRoot) scope.workflow.withdrawUnder(visit.key);
    this.#router.finishVisit(scope, visit, outcome);
  }

  /** Has a worker run the chain that begins with this visit, and goes on from where the chain ended. */
  async #runChain(first: Visit): Promise<void> {
    const { scope, plan } = this;
    const work = { kind: 'chain', plan, isRoot: this.#savesCheckpoints } as const;
    const chainScope = scope.with({ key: `${first.key}/chain`, halt: this.#router.halt });
    // A `once` step is never run by a local activity, which history may lose.
    const local = !plan.steps.some((step) => step.kind === 'code' && step.once);
    const options = { name: `${first.step}.chain`, local };
    try {
      const notes = await this.#visitCancellation.run(() =>
        runSegment(chainScope, { work, scopeKey: scope.key, notes: this.#chainNotes }, options),
      );
      if (notes) this.#adoptChainNotes(first, notes as ChainNotes & Notes);
    } catch (error) {
      return this.#router.finishVisit(this.#router.getVisitScope(first), first, { failure: toWorkflowFailure(error) });
    }
    for (const visit of this.#router.runningVisits) this.#resumeVisit(visit);
    this.#router.launchDueVisits();
  }

  #adoptChainNotes(first: Visit, { position, progress: { running, stop }, ...visitNotes }: ChainNotes & Notes): void {
    Object.assign(this.position, position);
    Object.assign(this.#progress, { running, stop });
    this.scope.clearWithin(getVisitScopeName(first));
    this.scope.adoptNotes(visitNotes);
    if (stop) this.#router.halt.raise();
  }

  #canBeginChain(visit: Visit): boolean {
    if (this.scope.run.info.granularity !== 'task' || !this.#router.functions.isOneVisitActive) return false;
    return canBeginChain(this.plan, this.#router.getStep(visit));
  }

  /** The copy keeps the request as it was sent, although the time budget may change the progress meanwhile. */
  get #chainNotes(): ChainNotes {
    return { position: this.position, progress: { ...this.#progress } };
  }

  get #isRoot(): boolean {
    return !this.scope.workflow.args.parent;
  }

  get #savesCheckpoints(): boolean {
    return this.#isRoot && this.cleanupLabel === undefined;
  }

  #handleDeadlines(): void {
    if (Date.now() >= (this.budget.deadline ?? Number.POSITIVE_INFINITY)) {
      this.#progress.timeIsUp = true;
      this.budget.deadline = undefined;
      this.#visitCancellation.cancel();
    } else {
      this.#router.applyActions(expireJoins(this.plan, this.position.schedule, Date.now()));
    }
  }

  /** Emits the time label, once the cancelled visits have wound down. */
  #routeSpentTimeBudget(): void {
    const label = this.plan.budget?.onExceeded.time;
    this.#progress.timeIsUp = false;
    this.#visitCancellation = new CancellationScope({ parent: this.#outerCancellation, cancellable: true });
    if (this.#progress.stop) return;
    if (label === undefined) return this.#router.failFlow(this.budget.failure);
    const token = createFreshToken(this.position.state);
    this.#budgetRouter.recordLabel('time', label, token);
    this.#startOverAt(label, token);
  }

  /** Drops the active visits and the partial joins, and goes on from a label. */
  #startOverAt(label: string, token: FlowToken): void {
    this.position.active.length = 0;
    Object.assign(this.position.schedule, { ands: {}, joinDeadlines: {} });
    this.#router.deliverArrivals([{ label }], token);
  }

  #getFlowEnd(): FlowEnd {
    const { stop } = this.#progress;
    if (stop && 'failure' in stop) throw new FailureError(stop.failure);
    if (stop) return stop;
    if (this.position.active.length > 0 || this.#router.halt.raised) throw new Halted();
    for (const step of this.plan.steps) {
      const missing = listMissingBranches(step, this.position.schedule);
      if (missing.length === 0) continue;
      const message = `Work ran out while step "${step.name}" still waited for ${quoteNames(missing)}.`;
      throw new FailureError({ code: 'join_incomplete', message });
    }
    return { output: this.position.last ?? {} };
  }

  get #isStopping(): boolean {
    return this.#router.halt.raised || this.#outerCancellation.consideredCancelled || this.#progress.timeIsUp === true;
  }

  /** No visit is running, and no join timeout can start another. */
  get #isIdle(): boolean {
    if (this.#progress.running.length > 0) return false;
    return this.#isStopping || Object.keys(this.position.schedule.joinDeadlines).length === 0;
  }

  get #nextDeadline(): number | undefined {
    if (this.#isStopping) return undefined;
    return minLimit(this.budget.deadline, ...Object.values(this.position.schedule.joinDeadlines));
  }
}
