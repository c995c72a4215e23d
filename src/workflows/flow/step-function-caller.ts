// Calls a step's functions on a worker, and commits what they wrote to the flow's state. Nothing else writes the state.
// Concurrent writes to one field are combined if the field declares a `merge`, and otherwise fail the step. If a deploy
// has raised the state's version, the worker asks for a migration first.

import { condition } from '@temporalio/workflow';
import { getOwn, toCanonicalJson } from '../../json/json.js';
import { FailureError, taintError, throwFailure } from '../../protocol/failure.js';
import { describeStepShape } from '../../protocol/flow-graph.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition, FlowState, Visit } from '../../protocol/flow-position.js';
import type { StateWrites, StepFunction, StepFunctionRequest, StepResult } from '../../protocol/operation-payloads.js';
import type { OperationRequest } from '../../protocol/operations.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import { type CallRound, type CallRoundResult, getReplayTimeoutMs } from '../../protocol/step-calls.js';
import { findTrigger } from '../../protocol/step-trigger.js';
import { getTaint, isRemoved, removeTaint, type StoredValue } from '../../protocol/stored-value.js';
import { callOperation, type OperationOptions } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';

type RequestExtras = Partial<Pick<StepFunctionRequest, 'given' | 'item' | 'emit' | 'once'>>;

export interface StepVisit<Step extends StepPlan = StepPlan> {
  step: Step;
  visit: Visit;
}

export class StepFunctionCaller {
  #callsInFlight = 0;

  constructor(
    private readonly plan: FlowPlan,
    private readonly position: FlowPosition,
  ) {}

  /** Whether only one visit is active and no join timeout can start another, so that only it can write the state. */
  get isOneVisitActive(): boolean {
    const { active, schedule } = this.position;
    return active.length === 1 && Object.keys(schedule.joinDeadlines).length === 0;
  }

  /** Calls one of a step's functions on the current state, commits its writes, and remembers its result. */
  call(
    scope: Scope,
    step: StepPlan,
    visit: Visit,
    functionName: StepFunction,
    extras: RequestExtras = {},
    listFollowUps?: OperationOptions['listFollowUps'],
  ): Promise<Pick<StepResult, 'result' | 'count' | 'digest'>> {
    const activityName = functionName === 'run' ? step.name : `${step.name}.${functionName}`;
    return scope.remember(functionName, async (inner) => {
      for (;;) {
        const stateAtCall = this.position.state;
        const request = this.createRequest(step, visit, functionName, extras);
        const options = {
          name: activityName,
          timeoutMs: request.timeoutMs,
          local: !extras.once,
          listFollowUps,
          runsAlone: this.isOneVisitActive && !extras.item,
        };
        this.#callsInFlight++;
        try {
          const response = await callOperation(inner, 'step', request, options);
          if ('result' in response) {
            await this.#commitWrites(inner, visit, response, stateAtCall);
            return { result: response.result, count: response.count, digest: response.digest };
          }
        } finally {
          this.#callsInFlight--;
        }
        await this.#migrateState(inner, stateAtCall.version);
      }
    });
  }

  /**
   * Runs one round of a function that makes calls. Every round gets the state that the first one got, which `pinned`
   * holds, so that a replay of the function makes the same calls.
   */
  async runRound(
    scope: Scope,
    { step, visit }: StepVisit,
    pinned: { state: FlowState },
    round: CallRound,
  ): Promise<CallRoundResult | Pick<StepResult, 'result'>> {
    for (;;) {
      const { version, fields } = pinned.state;
      const request = { ...this.createRequest(step, visit, 'run'), state: { version, fields }, round };
      this.#callsInFlight++;
      try {
        const response = await callOperation(scope, 'step', request, {
          name: step.name,
          timeoutMs: getReplayTimeoutMs(request.timeoutMs, round.workMs),
        });
        if ('calls' in response) return response;
        if ('result' in response) {
          await this.#commitWrites(scope, visit, response, pinned.state);
          return { result: response.result };
        }
      } finally {
        this.#callsInFlight--;
      }
      await this.#migrateState(scope, version);
      const flow = this.plan.name;
      pinned.state = await callOperation(
        scope.within('migrate-pinned'),
        'migrate',
        { flow, state: pinned.state },
        { name: `${flow}.migrate` },
      );
    }
  }

  createRequest(
    step: StepPlan,
    visit: Visit,
    functionName: StepFunction,
    extras: RequestExtras = {},
  ): StepFunctionRequest {
    const { state, input } = this.position;
    const { payloads, joined, error } = visit.token;
    return {
      flow: this.plan.name,
      step: step.name,
      shape: describeStepShape(step),
      origin: findTrigger(this.plan, visit),
      merges: this.plan.merges,
      function: functionName,
      input,
      state: { version: state.version, fields: state.fields },
      attempt: visit.attempt,
      timeoutMs: step.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      ...extras,
      given: {
        payload: joined ? { fields: payloads } : (Object.values(payloads)[0] ?? {}),
        ...(error && { error }),
        ...extras.given,
      },
    };
  }

  pickStateFields(names: string[]): FlowState['fields'] {
    return Object.fromEntries(Object.entries(this.position.state.fields).filter(([name]) => names.includes(name)));
  }

  /** Clears the taint of the named fields, if each still has the value that a person was shown. That is not a write. */
  clearTaint(scope: Scope, shown: FlowState['fields'], names: string[]): void {
    const { state } = this.position;
    const isReviewed = ([name, field]: [string, StoredValue]): boolean =>
      names.includes(name) && !isRemoved(field) && toCanonicalJson(field) === toCanonicalJson(getOwn(shown, name));
    const cleared = Object.entries(state.fields)
      .filter(isReviewed)
      .map(([name, field]) => [name, removeTaint(field)]);
    this.position.state = { ...state, fields: { ...state.fields, ...Object.fromEntries(cleared) } };
    scope.run.markStatusChanged();
  }

  async #commitWrites(scope: Scope, visit: Visit, response: StepResult, stateAtCall: FlowState): Promise<void> {
    const { writes, version } = response;
    const writtenFields = Object.keys(writes);
    if (writtenFields.length === 0) return;
    if (version !== this.position.state.version)
      throwFailure('state_migrated', `It wrote to version ${version} of the state, which has since been migrated.`);
    const { name: flow, merges } = this.plan;
    for (;;) {
      const { state } = this.position;
      for (const field of writtenFields)
        if (!merges.includes(field)) throwIfConflicting(field, visit, state, stateAtCall);
      const fields = findFieldsToMerge(merges, response, state);
      const merged =
        Object.keys(fields).length === 0
          ? {}
          : await callOperation(scope.within('merge'), 'merge', { flow, fields }, { name: `${visit.step}.merge` });
      // If another step wrote while the merge ran, the merge is repeated against the newer state.
      if (state === this.position.state) return this.#applyWrites(scope, visit, { ...writes, ...merged });
    }
  }

  /** The state is replaced and never changed in place, so a call in flight keeps the state that it was given. */
  #applyWrites(scope: Scope, visit: Visit, values: StateWrites): void {
    const { version, fields, writes } = this.position.state;
    const counts = Object.keys(values).map((field) => [field, (getOwn(writes, field)?.count ?? 0) + 1] as const);
    this.position.state = {
      version,
      fields: Object.fromEntries(
        Object.entries({ ...fields, ...values }).filter((entry): entry is [string, StoredValue] => entry[1] !== null),
      ),
      writes: { ...writes, ...Object.fromEntries(counts.map(([field, count]) => [field, { count, by: visit.step }])) },
    };
    visit.token = { ...visit.token, seen: { ...visit.token.seen, ...Object.fromEntries(counts) } };
    scope.run.markStatusChanged();
  }

  /** First waits for the calls that still work on the old version, since their writes could not be migrated later. */
  async #migrateState(scope: Scope, from: number): Promise<void> {
    if (scope.segment) return scope.segment.returnToWorkflow();
    await condition(() => this.#callsInFlight === 0 || this.position.state.version !== from);
    const { state } = this.position;
    if (state.version !== from) return;
    const flow = this.plan.name;
    const migrated = await callOperation(
      scope.within('migrate'),
      'migrate',
      { flow, state },
      { name: `${flow}.migrate` },
    );
    if (state !== this.position.state) return;
    this.position.state = migrated;
    scope.emit('flow.migrated', { flow, from, to: migrated.version });
  }
}

/** Finds the written fields that declare a merge, and that another step has changed since the function read them. */
function findFieldsToMerge(
  merges: string[],
  { writes, bases }: StepResult,
  state: FlowState,
): OperationRequest<'merge'>['fields'] {
  const entries = Object.entries(writes).flatMap(([field, written]) => {
    if (!merges.includes(field)) return [];
    const [base, current] = [getOwn(bases, field) ?? {}, getOwn(state.fields, field) ?? {}];
    if (toCanonicalJson(base) === toCanonicalJson(current)) return [];
    return [[field, { base, current, mine: written ?? {} }] as const];
  });
  return Object.fromEntries(entries);
}

/**
 * A write conflicts with any earlier write that is not on the path that led to this visit. That depends on the graph
 * and not on timing, so the run fails whichever step finishes first. A step's own earlier visits conflict only if they
 * overlap.
 */
function throwIfConflicting(field: string, visit: Visit, state: FlowState, stateAtCall: FlowState): void {
  const lastWrite = getOwn(state.writes, field);
  if (lastWrite === undefined || lastWrite.count <= (getOwn(visit.token.seen, field) ?? 0)) return;
  if (lastWrite.by === visit.step && lastWrite.count === getOwn(stateAtCall.writes, field)?.count) return;
  const [first, second] = [lastWrite.by, visit.step].sort();
  const message = `The concurrent steps "${first}" and "${second}" both write state.${field}. Give each its own field, or declare merge: { ${field}: ... }.`;
  // The message quotes the field's name, which may be untrusted text.
  throw taintError(
    new FailureError({ code: 'state_conflict', message, nonRetryable: true }),
    getTaint({ fields: state.fields }),
  );
}
