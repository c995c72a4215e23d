// Reverses one effect. The undo is a `once` effect under a receipt of its own, so a crash in the middle of it is an
// unknown outcome. If it fails, a person has it tried again, reverses the effect by hand, or lets the effect stand.

import type { CallContext } from '../../define/call-context.js';
import type { Tool } from '../../define/tool.js';
import { toLenientJson } from '../../json/lenient-json.js';
import type { Failure } from '../../protocol/failure.js';
import type { OperationRequest } from '../../protocol/operations.js';
import type { SignerRule } from '../../protocol/requests.js';
import { fromPreview, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { formatUndoKey } from '../../store/receipt-keys.js';
import type { EffectReceipt, EffectRecord } from '../../store/receipt-types.js';
import { truncate } from '../../text.js';
import { createFileReader } from '../files/read-file.js';
import { type Operation, type OperationContext, refuseOperation } from '../operation-context.js';
import { type ReceiptOptions, withReceipt } from '../receipts/with-receipt.js';
import { requireErrorDecision } from '../requests/error-request.js';
import { parseArguments } from '../tools/prepare-tool-call.js';
import { getArgumentParser } from '../tools/schema-change.js';
import { resolveSignerRule } from '../tools/signer-rule.js';
import { createUnknownOutcomeResolver } from '../tools/unknown-outcome.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { isInterruption, toFailure } from '../user-code/to-failure.js';
import { callToolFunction } from '../worker-overrides.js';
import { findEffectTool } from './find-tool.js';

type Undo = OperationRequest<'undo'> & {
  tool: Tool;
  receipt: EffectReceipt & { state: 'done' };
  /** Who may answer for the undo: those who could approve the call. */
  findSigners(): Promise<SignerRule>;
};

export const undoEffect: Operation<'undo'> = async (context, request) => {
  const { store, call } = context;
  const { idempotencyKey, run } = request.step;
  const isUndone = await undoUnlessGivenUp(context, request);
  if (!isUndone) await store.records.put('undoState', idempotencyKey, run, { state: 'given_up', by: call.run.key });
  return isUndone;
};

async function undoUnlessGivenUp(context: OperationContext, request: OperationRequest<'undo'>): Promise<boolean> {
  const { store, call } = context;
  const { idempotencyKey } = request.step;
  const receipt = (await store.receipts.findByIdempotencyKey(idempotencyKey)) as EffectReceipt | undefined;
  if (receipt?.state !== 'done' || receipt.undone) return receipt?.undone === true;
  const tool = await findEffectTool(context, receipt.effect);
  if (!tool?.undo && receipt.effect.origin?.hasUndo)
    refuseOperation(`No worker has the undo of ${request.step.tool}. The run goes on when one that has it appears.`);
  if (!tool?.undo) return false;
  const findSigners = () =>
    resolveSignerRule(context, tool, { parse: () => loadArguments(context, tool, receipt.effect) });
  const undo = { ...request, tool, receipt, findSigners };

  for (let round = 1; ; round++) {
    const key = `${call.key}/failed-${round}@${call.epoch}`;
    const asked = (await store.records.get('asked', key))?.spec.error;
    const failure = asked ?? (await tryUndo(context, undo, round));
    // A person has given up on an undo whose outcome was unknown, and is not asked a second time.
    if (failure?.code === 'given_up') return false;
    const decision = failure ? await askAboutFailure(context, undo, key, failure) : 'done';
    if (decision === 'fail') return false;
    if (decision === 'done') break;
  }
  await context.deferEvents([context.createEvent('tool.undone', { tool: tool.name })]);
  await store.write([store.receipts.buildMarkUndone(idempotencyKey)]);
  return true;
}

/** Returns the failure, if there is one. */
async function tryUndo(context: OperationContext, undo: Undo, round: number): Promise<Failure | undefined> {
  const { artifacts } = context.store;
  const { tool, receipt } = undo;
  const options = createUndoOptions(context, undo, round);
  try {
    const [args, result] = [await loadArguments(context, tool, receipt.effect), await artifacts.fetch(receipt.value)];
    const callContext = await createUndoContext(context, undo, hashKey(options.key));
    await withReceipt<StoredValue>(context, options, async ({ signal, runUserFunction, context: claimed }) => {
      const readFile = createFileReader(context, signal);
      const runUndo = (): unknown => tool.undo?.(args, result, { ...callContext, signal, readFile });
      const returned = await runUserFunction(() => callToolFunction(context, `${tool.name}.undo`, runUndo));
      // The undo has happened, even if what it returned is too large to keep.
      return claimed.store.artifacts.offload(toLenientJson(returned)).catch(() => ({}));
    });
    return undefined;
  } catch (error) {
    if (isInterruption(error) || context.signals.interrupted.aborted) throw error;
    const failure = toFailure(error);
    const payload = { tool: `${tool.name}.undo`, code: failure.code, message: truncate(failure.message, 500) };
    await context.emitEvent('tool.failed', payload, round);
    return failure;
  }
}

function createUndoOptions(
  context: OperationContext,
  { step, receipt, findSigners }: Undo,
  round: number,
): ReceiptOptions<StoredValue> {
  const key = formatUndoKey(step.idempotencyKey);
  const { source, args } = receipt.effect;
  const effect: EffectRecord = {
    key: hashKey(key),
    tool: `${step.tool}.undo`,
    effect: 'once',
    source,
    args,
    undoes: step.idempotencyKey,
  };
  return {
    key,
    run: step.run,
    what: `The undo of ${step.tool}`,
    timeoutMs: step.timeoutMs,
    effect,
    // Each round is a new attempt, to which the failure of the round before is not replayed.
    sharedKey: { caller: `${context.call.key}#${round}`, assertSameEffect: () => {} },
    resolveUnknownOutcome: createUnknownOutcomeResolver<StoredValue>(context, {
      callKey: context.call.key,
      effect,
      toRecordedValue: (value) => context.store.artifacts.offload(value),
      listRules: async () => [await findSigners()],
    }),
  };
}

/** The undo sees the run as the call saw it, although another run may be doing the undoing. */
function createUndoContext(
  context: OperationContext,
  { of: id, receipt }: Undo,
  idempotencyKey: string,
): Promise<CallContext> {
  const { call, signals } = context;
  const run = { ...call.run, id, input: receipt.effect.origin?.input ?? call.run.input };
  return createCallContext(context.createForCall({ ...call, run }), idempotencyKey, signals.interrupted);
}

async function loadArguments(
  { store, project }: OperationContext,
  tool: Tool,
  { args, origin }: EffectRecord,
): Promise<unknown> {
  if (!origin?.given) return store.artifacts.fetch(fromPreview(args));
  const parser = getArgumentParser(tool, project.catalogue, origin.given.parsedBy);
  return parseArguments(tool, await store.artifacts.fetch(origin.given), parser);
}

async function askAboutFailure(
  context: OperationContext,
  { step, receipt, findSigners }: Undo,
  key: string,
  failure: Failure,
): Promise<string> {
  const args = truncate(JSON.stringify(receipt.effect.args), 2000);
  const message =
    `The undo of ${step.tool} failed: ${failure.message}\nThe call had the arguments ${args}.\n` +
    'Answer "retry" (call the undo again), "done" (it has been reversed by hand) or "fail" (let the effect stand).';
  const options = ['retry', 'done', 'fail'];
  return requireErrorDecision(context, {
    key,
    failure,
    message,
    options,
    tool: `${step.tool}.undo`,
    signers: await findSigners(),
  });
}
