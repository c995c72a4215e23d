// Carries a flow's position over to another plan, for an upgrade or a fork. Visits that still fit are kept. The others
// are withdrawn, and the arrivals that caused them are delivered again on the new plan. A rebase never repeats or skips
// a step to make the position fit, and reports a problem instead. It is pure, and runs on a worker or a client.

import { getOwn, toCanonicalJson } from '../../json/json.js';
import { describeStepShape, listRoutes, listTriggers } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import { type FlowPosition, getVisitKeys, type Visit } from '../../protocol/flow-position.js';
import { describeResultKind, explainTriggerMismatch, findStepPlan, findTrigger } from '../../protocol/step-trigger.js';
import { listHeldArrivals, listTriggeringArrivals, type PastArrival } from './past-arrivals.js';
import {
  assertNoRenamedStep,
  assertNoRepeatedStep,
  assertNoStrandedStep,
  assertStepCanContinue,
  hasStepRun,
  listStrandedSteps,
  type RebaseDraft,
  RebaseRefusal,
} from './rebase-checks.js';
import { createFreshToken, type SchedulerAction, scheduleArrival, scheduleKickoff } from './scheduler.js';

export interface RebaseOptions {
  from: FlowPlan;
  onto: FlowPlan;
  /** The key prefix and the epoch of new visits. */
  root: Pick<Visit, 'key' | 'epoch'>;
  now: number;
  /** The keys of the visits that are under way. They are kept as they are, with their open requests. */
  begun?: readonly string[];
  /** A fork's starting step. The user has asked for everything after it to run again, so repeats are allowed. */
  target?: string;
  /** Earlier arrivals that the position no longer shows, newest first. */
  arrivals?: readonly PastArrival[];
}

export interface RebasedPosition {
  position: FlowPosition;
  /** The visits that no longer fit. A step that is triggered again gets the same key, and so keeps its receipts. */
  withdrawn: Visit[];
  started: Visit[];
}

export function rebasePosition(position: FlowPosition, options: RebaseOptions): RebasedPosition | { problem: string } {
  try {
    return new Rebase(position, options).run();
  } catch (error) {
    if (error instanceof RebaseRefusal) return { problem: error.message };
    throw error;
  }
}

class Rebase {
  readonly #draft: RebaseDraft;
  /** Every known arrival. `redeliverTo` names the step that had received the arrival and must receive it again. */
  readonly #arrivals: (PastArrival & { redeliverTo?: string })[] = [];
  /** The deliveries made so far, as `step/arrival`. */
  readonly #delivered = new Set<string>();

  constructor(
    before: FlowPosition,
    private readonly options: RebaseOptions,
  ) {
    const { from, onto, target } = options;
    const position = JSON.parse(JSON.stringify(before)) as FlowPosition;
    const rewired = findRewiredSteps(before, from, onto);
    this.#draft = { from, onto, target, before, position, withdrawn: [], started: [], rewired };
  }

  run(): RebasedPosition {
    const draft = this.#draft;
    for (const visit of draft.position.active.splice(0)) this.#keepOrWithdraw(visit);
    this.#resetChangedJoins();
    this.#arrivals.push(...(this.options.arrivals ?? []));
    this.#redeliverArrivals();
    this.#startInsertedSteps();

    assertNoStrandedStep(draft);
    assertNoRenamedStep(draft);
    if (draft.target === undefined) assertNoRepeatedStep(draft);
    return { position: draft.position, withdrawn: draft.withdrawn, started: draft.started };
  }

  #keepOrWithdraw(visit: Visit): void {
    const { from, onto, position, withdrawn, started } = this.#draft;
    const [oldStep, step] = [findStepPlan(from, visit.step), findStepPlan(onto, visit.step)];
    const trigger = findTrigger(from, visit);
    const hasBegun = this.options.begun?.includes(visit.key) ?? false;
    if (hasBegun) assertStepCanContinue(visit.step, oldStep, step);

    const staysActive = hasBegun || (step !== undefined && explainTriggerMismatch(onto, step, trigger) === undefined);
    const redeliverTo = staysActive ? undefined : visit.step;
    this.#arrivals.push(
      ...listTriggeringArrivals(trigger, visit.token).map((arrival) => ({ ...arrival, redeliverTo })),
    );
    if (!staysActive) return this.#withdraw(visit);

    position.active.push({ ...visit, origin: trigger });
    // A step that has changed its shape cannot use the visit's notes, so the visit is started afresh.
    if (oldStep && step && describeStepShape(oldStep) !== describeStepShape(step)) {
      withdrawn.push(visit);
      started.push(visit);
    }
  }

  /** Rolls the step's counters back, so that its next visit has the same number and key as the withdrawn one. */
  #withdraw(visit: Visit): void {
    const { before, position, withdrawn } = this.#draft;
    const { schedule } = position;
    const overlaps = before.active.filter((other) => other.step === visit.step).length > 1;
    if (overlaps || getOwn(schedule.visits, visit.step) !== visit.number)
      throw new RebaseRefusal(`Visits of step "${visit.step}" overlap, and the deployed plan does not trigger it so.`);
    withdrawn.push(visit);
    schedule.visits[visit.step] = visit.number - 1;
    schedule.attempts[visit.step] = visit.attempt - 1;
    this.#markRenumbered([visit.step]);
  }

  /**
   * A join's state is indexed by its branches. When those change, the state is cleared and its arrivals are
   * redelivered.
   */
  #resetChangedJoins(): void {
    const { from, onto, position, rewired } = this.#draft;
    const { schedule } = position;
    for (const { name, on } of from.steps) {
      const step = findStepPlan(onto, name);
      const held = listHeldArrivals(on, name, schedule.ands);
      const isUnchanged = step && !rewired.includes(step) && held.every((arrival) => this.#isUsable(arrival));
      this.#arrivals.push(...held.map((arrival) => ({ ...arrival, redeliverTo: isUnchanged ? undefined : name })));
      const deadline = getOwn(schedule.joinDeadlines, name);
      delete schedule.joinDeadlines[name];
      if (!isUnchanged) {
        for (const states of [schedule.ands, schedule.ors])
          for (const path of Object.keys(states)) if (path.split('/')[0] === name) delete states[path];
      } else if (held.length > 0 && step.joinTimeoutMs !== undefined) {
        schedule.joinDeadlines[name] = deadline ?? this.options.now + step.joinTimeoutMs;
      }
    }
    this.#markRenumbered(rewired.map(({ name }) => name).filter((name) => hasStepRun(this.#draft, name)));
  }

  #markRenumbered(steps: string[]): void {
    const { schedule } = this.#draft.position;
    if (steps.length > 0) schedule.renumbered = [...new Set([...(schedule.renumbered ?? []), ...steps])];
  }

  #redeliverArrivals(): void {
    for (const { redeliverTo, ...arrival } of this.#arrivals) {
      if (redeliverTo === undefined) continue;
      const listens = (step: StepPlan): boolean => step.name === redeliverTo || this.#isNewListener(step, arrival);
      this.#deliver(arrival, this.#draft.onto.steps.filter(listens));
    }
  }

  /** Starts the steps that have never run, whose trigger has already passed, and that a stranded step depends on. */
  #startInsertedSteps(): void {
    const draft = this.#draft;
    const needed = findFeedingSteps(draft.onto, listStrandedSteps(draft), (name) => !hasStepRun(draft, name));
    const kickoff: PastArrival = { token: { labels: {}, seen: {}, payloads: {} } };
    for (const arrival of [...this.#arrivals, kickoff]) {
      const listeners = needed.filter((step) => this.#isNewListener(step, arrival));
      this.#deliver(arrival, listeners);
    }
  }

  /**
   * Delivers an arrival to those listeners that have not had it or been started yet, and adds the visits that it
   * starts.
   */
  #deliver(arrival: PastArrival, listeners: StepPlan[]): void {
    if (!this.#isUsable(arrival)) return;
    const { position, started } = this.#draft;
    const steps = listeners.filter(
      ({ name }) => !started.some((visit) => visit.step === name) && !this.#delivered.has(`${name}/${arrival.name}`),
    );
    for (const { name } of steps) this.#delivered.add(`${name}/${arrival.name}`);

    for (const action of this.#schedule(arrival, steps)) {
      if ('exhausted' in action) throw new RebaseRefusal(`Step "${action.exhausted.name}" has no attempts left.`);
      if (!('start' in action)) continue;
      const unkeyed = { step: action.start.name, number: action.number, attempt: action.attempt, token: action.token };
      const visit = { ...unkeyed, ...getVisitKeys(unkeyed, position.inherited, this.options.root) };
      started.push(visit);
      position.active.push(visit);
    }
  }

  /** Passes a past arrival to the scheduler as if the plan had only these steps. */
  #schedule({ name, token }: PastArrival, steps: StepPlan[]): SchedulerAction[] {
    const { schedule, state } = this.#draft.position;
    const { now } = this.options;
    // The steps run after every write so far, so none of those writes is concurrent with theirs.
    const freshToken = createFreshToken(state);
    if (name === undefined) return scheduleKickoff({ steps }, schedule, freshToken, now);

    const cause = { ...token, seen: freshToken.seen };
    const result = getOwn(token.payloads, name);
    if (result) {
      const number = getOwn(schedule.visits, name) ?? 1;
      return scheduleArrival({ steps }, schedule, { step: name, number, result }, cause, now);
    }
    // The token has already counted the label, and `scheduleArrival` is about to count it again.
    const labels = { ...token.labels, [name]: (getOwn(token.labels, name) ?? 1) - 1 };
    return scheduleArrival({ steps }, schedule, { label: name, error: token.error }, { ...cause, labels }, now);
  }

  /** Whether the step listens for this arrival on the new plan, and did not on the old one. */
  #isNewListener(step: StepPlan, { name }: PastArrival): boolean {
    const listens = (version: StepPlan | undefined): boolean =>
      name === undefined ? Boolean(version?.kickoff) : listTriggers(version?.on).includes(name);
    return listens(step) && !listens(findStepPlan(this.#draft.from, step.name));
  }

  /** If a step has become another kind of step, its old result has a form that no deployed function expects. */
  #isUsable({ name = '' }: PastArrival): boolean {
    const [oldStep, step] = [findStepPlan(this.#draft.from, name), findStepPlan(this.#draft.onto, name)];
    return !oldStep || !step || describeResultKind(oldStep) === describeResultKind(step);
  }
}

/** Returns the named steps, and every step that leads to them by a path whose steps all pass `include`. */
export function findFeedingSteps(
  { steps }: FlowPlan,
  names: readonly string[],
  include: (name: string) => boolean,
): StepPlan[] {
  const found = new Set(steps.filter(({ name }) => names.includes(name)));
  for (const { on } of found) {
    const triggers = listTriggers(on);
    const feeds = (step: StepPlan): boolean =>
      triggers.includes(step.name) || listRoutes(step).some(({ label }) => triggers.includes(label));
    for (const step of steps) if (feeds(step) && include(step.name)) found.add(step);
  }
  return [...found];
}

function findRewiredSteps({ active, schedule }: FlowPosition, from: FlowPlan, onto: FlowPlan): StepPlan[] {
  const heldTokens = Object.values(schedule.ands).flatMap(({ arrived }) => arrived.flatMap((token) => token ?? []));
  const tokens = [...active.map(({ token }) => token), ...heldTokens];
  const emittedLabels = new Set(tokens.flatMap(({ labels }) => Object.keys(labels)));
  return onto.steps.filter((step) => {
    const oldStep = findStepPlan(from, step.name);
    return !oldStep || fingerprintTrigger(oldStep, emittedLabels) !== fingerprintTrigger(step, emittedLabels);
  });
}

/**
 * A loop's label affects a join's round only once it has been emitted, so merely adding a loop changes no fingerprint.
 */
function fingerprintTrigger({ on, kickoff }: StepPlan, emittedLabels: Set<string>): string {
  const json = JSON.stringify(on ?? null, (key, value: unknown) =>
    key === 'rounds' ? (value as string[]).filter((label) => emittedLabels.has(label)).sort() : value,
  );
  return toCanonicalJson([JSON.parse(json), kickoff]);
}
