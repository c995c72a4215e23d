// Lists a run's calls of tools, undos and `once` steps. Spans name every call. Receipts add the undos, and the effects of
// a release that saved no spans.

import type { ErrorCode } from '../../errors.js';
import type { JsonObject } from '../../json/json.js';
import type { Failure } from '../../protocol/failure.js';
import type { StepResult } from '../../protocol/operation-payloads.js';
import type { RecordedCall } from '../../protocol/recording.js';
import { fromPreview, getTaint, isRemoved, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import type { Artifacts } from '../artifacts.js';
import type { ReceiptState } from '../receipt-types.js';
import type { Store } from '../store.js';

const CUT_OFF: Failure = {
  code: 'outcome_unknown' satisfies ErrorCode,
  message: 'The call was cut off.',
  nonRetryable: true,
};

export async function readCalls({ records, receipts, artifacts }: Store, run: string): Promise<RecordedCall[]> {
  const calls: RecordedCall[] = [];
  /** The receipts whose latest outcome has been listed. An agent that repeats an effect is answered from its receipt. */
  const listed = new Set<string>();
  for (const span of await records.list('span', run)) {
    const receipt = span.kind === 'tool' && (await receipts.findByIdempotencyKey(span.receipt));
    if (!receipt || (receipt.state === 'done' && listed.has(span.receipt))) continue;
    if (!span.failure || receipt.state !== 'done') listed.add(span.receipt);
    calls.push(await describeCall(artifacts, span, receipt));
  }
  for (const receipt of await receipts.listEffectsByEnd(run)) {
    const { key, tool, source, args } = receipt.effect;
    if (!listed.has(key)) calls.push(await describeCall(artifacts, { tool, source, args: fromPreview(args) }, receipt));
  }
  return calls;
}

async function describeCall(
  artifacts: Artifacts,
  { source, tool, args, failure }: { source: string; tool: string; args: StoredValue; failure?: Failure },
  receipt: ReceiptState<unknown>,
): Promise<RecordedCall> {
  // Only the receipt of a step has an effect and no arguments.
  const isStep = (receipt.effect !== undefined && receipt.effect.args === undefined) || undefined;
  const call = { source, tool, effect: receipt.effect?.effect ?? 'read', isStep, args: await artifacts.fetch(args) };
  if (failure || receipt.state !== 'done') {
    const { code, message, aliases, nonRetryable } =
      failure ?? (receipt.state === 'failed' ? receipt.failure : CUT_OFF);
    return { ...call, error: { code, message, aliases, nonRetryable } };
  }
  if (!isStep) return { ...call, result: await artifacts.fetch(receipt.value as StoredValue) };
  const { result, writes } = receipt.value as StepResult;
  const removes = Object.keys(writes).filter((field) => !writes[field] || isRemoved(writes[field]));
  const fields = Object.fromEntries(Object.entries(writes).map(([field, value]) => [field, value ?? {}]));
  const taint = joinTaint(getTaint(result), getTaint({ fields }));
  return {
    ...call,
    result: await artifacts.fetch(result),
    writes: (await artifacts.fetch({ fields })) as JsonObject,
    removes: removes.length > 0 ? removes : undefined,
    taint: taint.length > 0 ? taint : undefined,
  };
}
