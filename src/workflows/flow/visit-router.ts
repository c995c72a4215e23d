// Moves a flow's position on. It launches the visits that are due, and when one ends, it tells the pure scheduler what
// arrived and launches the visits that the scheduler returns. It waits for nothing and uses none of Temporal's API, so
// the flow's engine and a chain on a worker share it.

import type { ErrorCode } from '../../errors.js';
import type { Failure } from '../../protocol/failure.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import {
  type Checkpoint,
  type FlowPosition,
  type FlowToken,
  getVisitKeys,
  type Visit,
} from '../../protocol/flow-position.js';
import { addTaint, type StoredValue } from '../../protocol/stored-value.js';
import { quoteNames } from '../../text.js';
import { HaltFlag } from '../run/halt.js';
import type { Scope } from '../run/scope.js';
import type { BudgetRouter } from './budget-router.js';
import { getVisitScopeName } from './run-visit.js';
import { type Arrival, type SchedulerAction, scheduleArrival } from './scheduler.js';
import { StepFunctionCaller } from './step-function-caller.js';
import type { VisitContext, VisitOutcome } from './visit-context.js';

/** How a flow ended. `end` is absent if the work ran out without reaching an `end` step. */
export interface FlowEnd {
  end?: StepPlan<'end'>;
  output: StoredValue;
}

/** This is a note, so its field names are a stored format. */
export interface EngineProgress {
  begun: boolean;
  /**
   * The keys of the active visits that have been launched. Other active visits are still due, or are left for a fork.
   */
  running: string[];
  /** The BudgetRouter's record of the budget labels that this engine has emitted. */
  overBudget: Record<string, number>;
  /** The time budget has run out, and the running visits are being cancelled. */
  timeIsUp?: boolean;
  /** Why the flow is stopping. The engine returns or throws this once the running visits have ended. */
  stop?: { failure: Failure } | FlowEnd;
}

interface RoutedFlow {
  plan: FlowPlan;
  position: FlowPosition;
  progress: EngineProgress;
  /** Only a root workflow saves checkpoints. */
  isRoot: boolean;
  /** Absent in a chain, whose steps call no model and so spend no budget. */
  budgetRouter?: BudgetRouter;
  /** A visit that may not start stays due. */
  mayStart(visit: Visit): boolean;
  start(visit: Visit): void;
}

export class VisitRouter {
  readonly functions: StepFunctionCaller;
  /** Raised when the flow has failed or has reached an `end`. */
  readonly halt: HaltFlag;

  constructor(
    private readonly scope: Scope,
    private readonly flow: RoutedFlow,
  ) {
    this.functions = new StepFunctionCaller(flow.plan, flow.position);
    this.halt = new HaltFlag(scope.location.halt);
  }

  get runningVisits(): Visit[] {
    return this.flow.position.active.filter(({ key }) => this.flow.progress.running.includes(key));
  }

  applyActions(actions: SchedulerAction[]): void {
    for (const action of actions) {
      if ('start' in action) this.#addVisit(action);
      else if ('exhausted' in action) this.#reportExhausted(action.exhausted);
      else this.#reportJoinTimeout(action.timedOut, action.missing);
    }
    this.launchDueVisits();
  }

  #addVisit({ start, number, attempt, token }: Extract<SchedulerAction, { start: unknown }>): void {
    const visit = { step: start.name, number, attempt, token };
    this.flow.position.active.push({
      ...visit,
      ...getVisitKeys(visit, this.flow.position.inherited, this.scope.location),
    });
  }

  /** Of the visits that are due together, an `end` goes last, and nothing is launched while an `end` runs. */
  launchDueVisits(): void {
    const { running } = this.flow.progress;
    const { active } = this.flow.position;
    const isEnd = (visit: Visit): boolean => this.getStep(visit).kind === 'end';
    const isEndRunning = (): boolean => active.some((visit) => isEnd(visit) && running.includes(visit.key));
    const due = active.filter(({ key }) => !running.includes(key));
    for (const visit of [...due.filter((dueVisit) => !isEnd(dueVisit)), ...due.filter(isEnd)]) {
      if (this.halt.raised || isEndRunning() || !this.flow.mayStart(visit)) break;
      running.push(visit.key);
      this.flow.start(visit);
    }
    this.scope.run.markStatusChanged();
  }

  emitStarted(visit: Visit): void {
    const event = { step: visit.step, kind: this.getStep(visit).kind, attempt: visit.attempt };
    this.getVisitScope(visit).emit('step.started', event, this.flow.position.upgrades);
  }

  createVisitContext(visit: Visit): VisitContext {
    const { plan, position } = this.flow;
    return { step: this.getStep(visit), visit, plan, position, functions: this.functions };
  }

  /** Schedules whatever follows from a visit's outcome. A visit without one was halted or cancelled. */
  finishVisit(scope: Scope, visit: Visit, outcome: VisitOutcome | undefined): void {
    const { running } = this.flow.progress;
    running.splice(running.indexOf(visit.key), 1);
    this.scope.clearWithin(getVisitScopeName(visit));
    if (outcome === undefined) scope.emit('step.withdrawn', { step: visit.step });
    else if ('failure' in outcome) this.#routeFailure(scope, visit, outcome.failure, outcome.label);
    else this.#routeResult(scope, visit, outcome.result, outcome.label);
  }

  #routeResult(scope: Scope, visit: Visit, result: StoredValue, label?: string): void {
    const step = this.getStep(visit);
    scope.emit('step.finished', { step: step.name, label });
    this.flow.position.last = result;
    if (step.kind === 'end') {
      this.flow.progress.stop ??= { end: step, output: result };
      this.halt.raise();
    }
    const finished = { step: step.name, number: visit.number, result };
    this.#completeVisit(visit, label === undefined ? [finished] : [finished, { label }]);
  }

  #routeFailure(scope: Scope, visit: Visit, failure: Failure, errorLabel?: string): void {
    const { code, message, comment, taint = [] } = failure;
    const budgetRoute = this.flow.budgetRouter?.findRoute(failure, visit.token);
    const label = budgetRoute?.label ?? errorLabel;
    scope.emit('step.failed', { step: visit.step, label, code, message });
    // A visit whose failure has no label stays active, so that a fork can start from it.
    if (label === undefined) return this.failFlow({ ...failure, message: `Step "${visit.step}" failed: ${message}` });
    if (budgetRoute?.isAlreadyEmitted) return this.#completeVisit(visit, []);
    if (budgetRoute) this.flow.budgetRouter?.recordLabel(budgetRoute.kind, label, visit.token);
    const error = addTaint({ value: { step: visit.step, code, message, ...(comment && { comment }) } }, taint);
    return this.#completeVisit(visit, [{ label, error }]);
  }

  #completeVisit(visit: Visit, arrivals: Arrival[]): void {
    const { active } = this.flow.position;
    active.splice(active.indexOf(visit), 1);
    if (!this.#hasReachedEnd) this.deliverArrivals(arrivals, visit.token);
  }

  deliverArrivals(arrivals: Arrival[], cause: FlowToken): void {
    const { plan, position } = this.flow;
    this.applyActions(
      arrivals.flatMap((arrival) => scheduleArrival(plan, position.schedule, arrival, cause, Date.now())),
    );
  }

  #reportExhausted({ name, maxAttempts, onExhausted: label }: StepPlan): void {
    const idSuffix = JSON.stringify(this.flow.position.schedule.visits);
    this.#getStepScope(name).emit('step.exhausted', { step: name, label }, idSuffix);
    const message = `Step "${name}" has used its ${maxAttempts} attempts, and has no onExhausted label.`;
    if (label === undefined) this.failFlow({ code: 'attempts_exhausted' satisfies ErrorCode, message });
  }

  #reportJoinTimeout({ name, onJoinTimeout: label }: StepPlan, missing: string[]): void {
    const idSuffix = JSON.stringify(this.flow.position.schedule.visits);
    this.#getStepScope(name).emit('step.joinTimedOut', { step: name, missing, label }, idSuffix);
    const message = `Step "${name}" gave up waiting for ${quoteNames(missing)}.`;
    if (label === undefined) this.failFlow({ code: 'join_timeout' satisfies ErrorCode, message });
  }

  /** The first failure wins. It also overrides an `end` that is still waiting for the work in flight. */
  failFlow(failure: Failure): void {
    const { stop } = this.flow.progress;
    if (!stop || !('failure' in stop)) this.flow.progress.stop = { failure };
    this.halt.raise();
  }

  /** Records the position in the store, so that a fork can start from it. */
  saveCheckpoint(name: string): void {
    const { run, location } = this.scope;
    if (!this.flow.isRoot) return;
    const { key, epoch } = location;
    const checkpoint: Checkpoint = { position: this.flow.position, key, epoch, ended: this.#hasReachedEnd };
    run.outbox.addRecord('checkpoint', `${run.info.key}/${name}`, checkpoint);
  }

  get #hasReachedEnd(): boolean {
    return this.flow.progress.stop !== undefined && 'output' in this.flow.progress.stop;
  }

  getStep(visit: Visit): StepPlan {
    return this.flow.plan.steps.find(({ name }) => name === visit.step) as StepPlan;
  }

  /** The scope for events about a step that has no visit. */
  #getStepScope(step: string): Scope {
    return this.scope.with({ key: `${this.scope.key}/${step}`, source: `${this.scope.source}/${step}` });
  }

  getVisitScope(visit: Visit): Scope {
    const { step, key, epoch } = visit;
    const source = `${this.scope.source}/${step}`;
    return this.scope.within(getVisitScopeName(visit), { key, epoch, source, halt: this.halt });
  }
}
