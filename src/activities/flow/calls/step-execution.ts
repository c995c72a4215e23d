// Starts the function of a step with `uses`, and translates between its `call` and the workflow's calls and answers.
// A call's input has the taint of all that the function has read so far, and each answer counts as read.

import type { UsedDefinition } from '../../../define/flow-definition.js';
import { runToEnd } from '../../../define/run-generator.js';
import { listUses } from '../../../define/steps/step-targets.js';
import { planTool } from '../../../define/tool.js';
import { isRecord, type Json, toCanonicalJson } from '../../../json/json.js';
import { toStrictJson } from '../../../json/strict-json.js';
import { type Failure, FailureError, throwFailure } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operation-payloads.js';
import type { CallAnswer, CallTarget, StepCall } from '../../../protocol/step-calls.js';
import { addTaint, getTaint } from '../../../protocol/stored-value.js';
import { hashKey } from '../../../security/hash.js';
import { quoteNames } from '../../../text.js';
import type { OperationContext } from '../../operation-context.js';
import type { ClaimedWork } from '../../receipts/claim-runner.js';
import { buildStepResult } from '../build-step-result.js';
import { callStepFunction, type FinishedStepCall, type StepInvocation } from '../call-step-function.js';
import { AnswerOrder } from './answer-order.js';
import type { Answer } from './call-promise.js';
import type { EarlierAttempt } from './earlier-attempt.js';
import { type MadeCall, RunningFunction } from './running-function.js';
import { trackRejections } from './unhandled-rejections.js';

/** How long a retried function may be idle before it is taken to wait for a failure that was held back. */
const IDLE_MS = 200;

interface CallRequest {
  used: UsedDefinition;
  input: Json;
  taint: string[];
}

/** What a failed call throws. If the function lets it pass, the step fails with the call's own failure. */
class CallError extends FailureError {
  readonly code: string;
  readonly comment?: string;

  constructor(failure: Failure) {
    super(failure);
    this.code = failure.code;
    this.comment = failure.comment;
  }
}

export class StepExecution {
  readonly running: RunningFunction<CallRequest, FinishedStepCall>;
  /** Aborts the function's `signal`, which outlives each round. */
  readonly lifetime = new AbortController();
  readonly startedAt = Date.now();
  readonly order = new AnswerOrder();
  readonly #calls: Map<string, StepCall>;
  readonly #rejections: ReturnType<typeof trackRejections>;

  constructor(
    private readonly context: OperationContext,
    readonly invocation: StepInvocation,
    /** The calls of the rounds that are replayed. */
    recordedCalls: StepCall[],
    { isRetry, graceMs }: { isRetry: boolean; graceMs: number },
  ) {
    this.#calls = new Map(recordedCalls.map((recorded) => [recorded.id, recorded]));
    this.running = new RunningFunction(isRetry ? [] : [...this.#calls.keys()], graceMs);
    const { signal } = this.lifetime;
    const runUserFunction = async (userFunction: () => unknown) => runToEnd(await userFunction(), signal);
    // An async function would wrap the promise, and so count as having awaited it.
    const call = (target: unknown, input?: unknown): Promise<unknown> => {
      try {
        return this.#call(target, input);
      } catch (error) {
        return Promise.reject(error);
      }
    };
    const host = { context, signal, runUserFunction };
    this.#rejections = trackRejections(() =>
      this.running.watch(callStepFunction(host, { ...invocation, extras: { call } }, { mayCallTwice: false })),
    );
  }

  async deliver(claimed: ClaimedWork, answer: CallAnswer): Promise<void> {
    const call = await this.#expectCall(claimed, answer.id);
    await this.running.deliver(call, await this.#loadAnswer(claimed, call.request.used, answer));
    this.order.markDelivered(answer.id);
  }

  /** Delivers those held answers whose turn has come. Each is first added to `delivered`, as the function may throw. */
  async deliverHeld(claimed: ClaimedWork, delivered: CallAnswer[]): Promise<void> {
    for (let answer = this.order.takeNext(); answer; answer = this.order.takeNext()) {
      delivered.push(answer);
      await this.deliver(claimed, answer);
    }
    const { held, nextId } = this.order;
    if (held.length > 0 && nextId !== undefined) this.running.sendNext(await this.#expectCall(claimed, nextId));
  }

  /** Waits until a replayed function has made all the calls that it had made. */
  async expectRecordedCalls(claimed: ClaimedWork): Promise<void> {
    for (const id of this.#calls.keys()) await this.#expectCall(claimed, id);
  }

  /**
   * Leads the function to the effects of an earlier attempt, and returns the answers that it got on the way. A failure is
   * delivered only if the function goes no further without it. Otherwise its call is left to be made again.
   */
  async retrace(
    claimed: ClaimedWork,
    { acted, answers }: EarlierAttempt,
  ): Promise<{ answers: CallAnswer[]; calls: StepCall[] }> {
    const delivered: CallAnswer[] = [];
    const heldBack: CallAnswer[] = [];
    const reach = async (id: string): Promise<MadeCall<CallRequest>> => {
      while (heldBack.length > 0 && !(await this.running.makesCall(id, IDLE_MS, claimed.signal))) {
        const index = heldBack.findIndex((failure) => this.running.hasMade(failure.id));
        if (index < 0) break;
        for (const failure of heldBack.splice(index, 1)) await deliver(failure);
      }
      return this.#expectCall(claimed, id);
    };
    const deliver = async (answer: CallAnswer): Promise<void> => {
      delivered.push(answer);
      await this.deliver(claimed, answer);
    };
    for (const answer of answers) {
      if ('failure' in answer) heldBack.push(answer);
      else await reach(answer.id).then(() => deliver(answer));
    }
    const reached: MadeCall<CallRequest>[] = [];
    for (const { id } of acted) reached.push(await reach(id));
    // All of them must be in this round's record, which is all that the next attempt reads.
    this.running.prefer(reached);
    return { answers: delivered, calls: delivered.flatMap(({ id }) => this.#calls.get(id) ?? []) };
  }

  async advance({ context, signal }: ClaimedWork): Promise<{ result: StepResult } | { calls: StepCall[] }> {
    const progress = await this.running.advance(signal);
    if ('result' in progress) {
      for (const reason of this.#rejections.values()) throw reason;
      return { result: await buildStepResult(context, this.invocation, progress.result) };
    }
    const calls = progress.calls.map(async ({ id, request: { used, input, taint } }) => ({
      id,
      target: toCallTarget(used),
      input: addTaint(await context.store.artifacts.offload(input), taint),
    }));
    return { calls: await Promise.all(calls) };
  }

  #expectCall({ signal }: ClaimedWork, id: string): Promise<MadeCall<CallRequest>> {
    return this.running.expectCall({ id, target: this.#calls.get(id)?.target.name ?? id }, signal);
  }

  async #loadAnswer({ context }: ClaimedWork, used: UsedDefinition, answer: CallAnswer): Promise<Answer> {
    const { reads } = this.invocation;
    if ('failure' in answer) {
      reads.add(answer.failure.taint ?? []);
      return { error: new CallError(answer.failure) };
    }
    const value = await context.store.artifacts.fetch(answer.result);
    reads.add(getTaint(answer.result));
    return { value: used.kind === 'agent' && isRecord(value) ? { output: value.output, raw: value.raw } : value };
  }

  #call(target: unknown, given: unknown = {}): Promise<unknown> {
    const { definition, reads } = this.invocation;
    const uses = listUses(definition);
    const used = uses.find((candidate) => candidate === target);
    if (!used) {
      const name = isRecord(target) && typeof target.name === 'string' ? `"${target.name}"` : "call's first argument";
      throwFailure(
        'bad_call',
        `The step's uses do not include ${name}. They are ${quoteNames(uses.map((listed) => listed.name))}.`,
      );
    }
    const isPrompt = used.kind === 'agent' && typeof given === 'string';
    // Converting the input reads any `input` or `state` object in it, so the taint is taken afterwards.
    const input = toStrictJson(isPrompt ? { prompt: given } : given, `The input for ${used.name}`);
    const digest = this.context.store.toOpaqueDigest(hashKey(used.kind, used.name, toCanonicalJson(input)));
    return this.running.addCall(digest, used.name, { used, input, taint: reads.taint });
  }
}

function toCallTarget(used: UsedDefinition): CallTarget {
  if (used.kind === 'tool') return { kind: 'tool', name: used.name, plan: planTool(used) };
  return { kind: used.kind === 'flow' ? 'flow' : 'crew', name: used.name };
}
