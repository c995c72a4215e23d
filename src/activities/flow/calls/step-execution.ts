// Starts the function of a step with `uses`, and translates between its `call` and the workflow's calls and answers.
// A call's input has the taint of all that the function has read so far, and each answer counts as read.

import type { UsedDefinition } from '../../../define/flow-definition.js';
import { runToEnd } from '../../../define/run-generator.js';
import { listUses } from '../../../define/steps/step-targets.js';
import { planTool } from '../../../define/tool.js';
import { isRecord, type Json, toCanonicalJson } from '../../../json/json.js';
import { toStrictJson } from '../../../json/strict-json.js';
import { type Failure, FailureError, throwFailure } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operations.js';
import type { CallAnswer, CallTarget, StepCall } from '../../../protocol/step-calls.js';
import { addTaint, getTaint } from '../../../protocol/stored-value.js';
import { hashKey } from '../../../security/hash.js';
import { quoteNames } from '../../../text.js';
import type { OperationContext } from '../../operation-context.js';
import type { ClaimedWork } from '../../receipts/claim-runner.js';
import { buildStepResult } from '../build-step-result.js';
import { callStepFunction, type FinishedStepCall, type StepInvocation } from '../call-step-function.js';
import { type Expectations, RunningFunction } from './running-function.js';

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

  constructor(
    private readonly context: OperationContext,
    readonly invocation: StepInvocation,
    expected: Expectations,
  ) {
    this.running = new RunningFunction(expected);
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
    this.running.watch(callStepFunction(host, { ...invocation, extras: { call } }, { mayCallTwice: false }));
  }

  async deliver({ context, signal }: ClaimedWork, answer: CallAnswer): Promise<void> {
    const { reads } = this.invocation;
    await this.running.deliver(
      answer.id,
      async ({ used }) => {
        if ('failure' in answer) {
          reads.add(answer.failure.taint ?? []);
          return { error: new CallError(answer.failure) };
        }
        const value = await context.store.artifacts.fetch(answer.result);
        reads.add(getTaint(answer.result));
        return { value: used.kind === 'agent' && isRecord(value) ? { output: value.output, raw: value.raw } : value };
      },
      signal,
    );
  }

  async advance({ context, signal }: ClaimedWork): Promise<{ result: StepResult } | { calls: StepCall[] }> {
    const progress = await this.running.advance(signal);
    if ('result' in progress) return { result: await buildStepResult(context, this.invocation, progress.result) };
    const calls = progress.calls.map(async ({ id, request: { used, input, taint } }) => ({
      id,
      target: toCallTarget(used),
      input: addTaint(await context.store.artifacts.offload(input), taint),
    }));
    return { calls: await Promise.all(calls) };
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
