// The `step` operation runs one function of a flow's step, such as `run`, `prompt` or `save`, under a receipt. The
// function works on a copy of the state. The operation returns its result and its writes, which the workflow applies.

import { type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import type { StepFunction, StepFunctionRequest, StepResult } from '../../protocol/operation-payloads.js';
import { hashKey } from '../../security/hash.js';
import type { EffectRecord, ReceiptState } from '../../store/receipt-types.js';
import { type Operation, type OperationContext, refuseOperation } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { type ReceiptOptions, withReceipt } from '../receipts/with-receipt.js';
import { saveOnceStepCall, saveStepSpan } from '../save-span.js';
import { TaintedReads } from '../taint/tainted-reads.js';
import { createUnknownOutcomeResolver } from '../tools/unknown-outcome.js';
import { loadProjectContext } from '../user-code/create-call-context.js';
import { toFailure } from '../user-code/to-failure.js';
import { buildStepResult } from './build-step-result.js';
import { callStepFunction, type StepInvocation } from './call-step-function.js';
import { adoptEarlierEffects } from './calls/earlier-attempt.js';
import { runRound } from './calls/run-round.js';
import { type DeployedStep, findCompatibleStep, loadCompatibleState } from './deploy-mismatch.js';
import { pickArgumentsReceipt } from './held-arguments.js';
import { applyStandIn } from './step-stand-in.js';

const ARGUMENT_FUNCTIONS: StepFunction[] = ['inputs', 'each', 'args', 'prompt', 'inputFiles'];

/** The value of a step function's receipt. */
interface RecordedStepResult extends StepResult {
  /** A `once` function ran to its end, but its result or its writes were invalid. */
  unusable?: { failure: Failure; epoch: string };
}

export const runStepFunction: Operation<'step'> = async (context, request) => {
  const ownKey = getReceiptKey(context, request);
  const mayBeKept = context.call.run.holdsErrors && ARGUMENT_FUNCTIONS.includes(request.function);
  const key = mayBeKept ? await pickArgumentsReceipt(context, ownKey) : ownKey;
  const receipt = await context.store.receipts.find<RecordedStepResult>(key);
  await saveStepSpan(context, request, key);
  // A recorded result is replayed before the step is looked up, so that no deploy can block it. The exception is a
  // result with a newer state version: the workflow task that migrated the state was lost, so it is migrated again.
  const isDone = receipt?.state === 'done';
  // A later round, as after a reset, has calls open, and goes on from the receipts of its rounds.
  if (isDone && receipt.value.version <= request.state.version && request.round?.previous === undefined) {
    if (request.round) await adoptEarlierEffects(context);
    return toStepResult(context, request, receipt.value);
  }

  const step = findCompatibleStep(context, request);
  if (request.state.version < (step.flow.stateVersion ?? 1)) return { migrate: true };
  if (isDone && receipt.value.version > request.state.version)
    refuseOperation(`Step "${request.step}" has run on a newer state. The run waits for a worker with that version.`);
  const state = await loadCompatibleState(context, request, step);
  await loadProjectContext(context);

  const options = buildReceiptOptions(context, request, key, isOnceEffect(request, step, receipt));
  if (options.effect) await saveOnceStepCall(context, request, key);
  if (!request.round)
    return toStepResult(context, request, await runUnderReceipt(context, options, request, step, state));
  const progress = await runRound(context, { ...step, request, state, reads: new TaintedReads() }, request.round);
  if ('calls' in progress) return progress;
  // The last round's result is recorded as the step's too, where a retry or a fork looks for it.
  return toStepResult(context, request, (await withReceipt(context, options, async () => progress)).value);
};

function getReceiptKey({ call }: OperationContext, request: StepFunctionRequest): string {
  // A function that only prepares work, such as `prompt`, runs again in a fork, which may have an edited state.
  const isSharedWithForks = request.function === 'run' || request.function === 'save';
  const key = isSharedWithForks ? call.key : `${call.key}@${call.epoch}`;
  // After a reset, a router's triggers may arrive in another order, and each must get its own label.
  return request.emit ? `${key}/${hashKey(toCanonicalJson(request.given.payload))}` : key;
}

function isOnceEffect(
  request: StepFunctionRequest,
  { definition }: DeployedStep,
  receipt: ReceiptState<RecordedStepResult> | undefined,
): boolean {
  // A step that started as `once` stays so, even if a deploy or a fork has removed the option since.
  const startedAsOnce = receipt !== undefined && !receipt.repeatable && mayHaveActed(receipt);
  return startedAsOnce || request.once || ('effect' in definition && definition.effect === 'once');
}

function buildReceiptOptions(
  context: OperationContext,
  request: StepFunctionRequest,
  key: string,
  isOnce: boolean,
): ReceiptOptions<RecordedStepResult> {
  const options = { key, what: `Its ${request.function} function`, timeoutMs: request.timeoutMs };
  if (!isOnce) return options;
  const effect: EffectRecord = {
    key: hashKey(key),
    tool: request.step,
    effect: 'once',
    source: context.call.source,
    origin: { call: key },
  };
  const resolveUnknownOutcome = createUnknownOutcomeResolver<RecordedStepResult>(context, {
    callKey: key,
    effect,
    toRecordedValue: (result) => buildResultWithoutWrites(context, request, result),
  });
  return { ...options, effect, resolveUnknownOutcome };
}

async function runUnderReceipt(
  context: OperationContext,
  options: ReceiptOptions<RecordedStepResult>,
  request: StepFunctionRequest,
  step: DeployedStep,
  state: JsonObject,
): Promise<RecordedStepResult> {
  const runFunction = options.effect ? runOnceFunction : runRepeatableFunction;
  let reads: TaintedReads | undefined;
  try {
    const { value } = await withReceipt(context, options, (claimed) => {
      reads = new TaintedReads();
      return runFunction(claimed, { ...step, request, state, reads });
    });
    return value;
  } catch (error) {
    // A failure's message may quote untrusted data that the function has read.
    throw reads && error instanceof FailureError ? reads.taintError(error) : error;
  }
}

async function runRepeatableFunction(claimed: ClaimedWork, invocation: StepInvocation): Promise<StepResult> {
  try {
    const call = await callStepFunction(claimed, invocation, { mayCallTwice: true });
    return await buildStepResult(claimed.context, invocation, call);
  } catch (error) {
    throw invocation.reads.taintError(error);
  }
}

async function runOnceFunction(claimed: ClaimedWork, invocation: StepInvocation): Promise<RecordedStepResult> {
  const { context } = claimed;
  // An error from the function is not wrapped, because the receipt protocol infers from it whether the effect happened.
  const call = await callStepFunction(claimed, await applyStandIn(claimed, invocation), { mayCallTwice: false });
  try {
    return await buildStepResult(context, invocation, call);
  } catch (error) {
    // The effect has happened. A receipt that said "failed" would let a retry or a fork repeat it.
    const { code, message } = toFailure(error);
    const failure = {
      code,
      message: `${message} Its effect has happened; a fork goes on without its result and writes.`,
      nonRetryable: true,
      taint: invocation.reads.taint,
    };
    const result = await buildResultWithoutWrites(context, invocation.request, undefined);
    return { ...result, unusable: { failure, epoch: context.call.epoch } };
  }
}

/** The result of a `once` function whose effect is known to have happened, but whose writes are lost. */
async function buildResultWithoutWrites(
  { store }: OperationContext,
  { state }: StepFunctionRequest,
  result: Json | undefined,
): Promise<StepResult> {
  return { result: await store.artifacts.offload(result), version: state.version, writes: {}, bases: {} };
}

function toStepResult(
  { call }: OperationContext,
  { merges }: StepFunctionRequest,
  { unusable, ...result }: RecordedStepResult,
): StepResult {
  // An unusable result fails the run that produced it. A fork has another epoch, and continues without the result.
  if (unusable?.epoch === call.epoch) throw new FailureError(unusable.failure);
  // The receipt keeps every base, because a fork's plan may merge more fields. History needs only this plan's.
  const bases = Object.entries(result.bases).filter(([field]) => merges.includes(field));
  return { ...result, bases: Object.fromEntries(bases) };
}
