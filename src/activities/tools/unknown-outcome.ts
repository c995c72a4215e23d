// What happens to a `once` call that started and was never seen to end, as when its worker died. The effect may or may
// not have happened, so the call is never simply made again. The tool's `reconcile` function is asked first. If there is
// none, or it cannot tell, the run waits for a person to answer "done", "retry" or "fail".

import type { ErrorCode } from '../../errors.js';
import { isRecord, type Json } from '../../json/json.js';
import { toLenientJson } from '../../json/lenient-json.js';
import type { SignerRule } from '../../protocol/requests.js';
import type { Claim, EffectRecord } from '../../store/receipt-types.js';
import { type OperationContext, OperationSuspended } from '../operation-context.js';
import { readErrorDetails } from '../outcomes/error-details.js';
import type { UnknownOutcomeResolver } from '../receipts/with-receipt.js';
import { formatRequestBody, requireSettlement } from '../requests/require-settlement.js';
import { listSignerRules } from '../requests/votes.js';
import { toFailure } from '../user-code/to-failure.js';

export interface UnknownOutcomeOptions<Value> {
  /** The prefix of the request's key. The receipt's key would not do, because runs share a business key. */
  callKey: string;
  /** The effect that the caller wants now. */
  effect: EffectRecord;
  /** Builds the value to record for a call that did happen. */
  toRecordedValue(result: Json | undefined): Promise<Value>;
  reconcile?(): Promise<unknown>;
  /** How long after a call's start the service refuses it. */
  serviceDeadlineMs?: number;
  /** Who may answer. Default: whom the project's `approvalDefaults` name. */
  listRules?(): Promise<SignerRule[]>;
}

interface LostCall {
  claim: Claim;
  /** The number of the lost start. */
  starts: number;
  startedAt: number;
  effect: EffectRecord;
  /** The key of the request that asks a person about this start. */
  requestKey: string;
}

type Resolution = 'settled' | 'retry';

export function createUnknownOutcomeResolver<Value>(
  context: OperationContext,
  options: UnknownOutcomeOptions<Value>,
): UnknownOutcomeResolver<Value> {
  return async (claim, { starts, startedAt, effect = options.effect }) => {
    const requestKey = `${options.callKey}/unknown/${effect.key}-${starts}@${context.call.epoch}`;
    const lost = { claim, starts, startedAt, effect, requestKey };
    const canReconcile =
      options.reconcile !== undefined &&
      // A fork may have changed the arguments, and `reconcile` would then look for a call that was never made.
      effect.digest === options.effect.digest &&
      !(await context.store.records.get('settlement', requestKey));
    const reconciled = canReconcile ? await askReconcile(context, options, lost) : { inconclusive: '' };
    return typeof reconciled === 'string' ? reconciled : askPerson(context, options, lost, reconciled.inconclusive);
  };
}

/** If `reconcile` cannot decide, `inconclusive` is a sentence that tells the person why. */
async function askReconcile<Value>(
  context: OperationContext,
  { reconcile, toRecordedValue, serviceDeadlineMs }: UnknownOutcomeOptions<Value>,
  { claim, starts, startedAt, effect }: LostCall,
): Promise<Resolution | { inconclusive: string }> {
  const askedAt = context.store.clock.now();
  const returned: unknown = await reconcile?.().catch((error: unknown) => {
    context.signals.interrupted.throwIfAborted();
    return { error: toFailure(error).message };
  });
  const answer = isRecord(returned) ? returned : {};

  if (answer.happened === true) {
    const value = await toRecordedValue(toLenientJson(answer.result));
    await context.store.receipts.resolveLostStart(claim, starts, { state: 'done', value }, 'reconcile');
    return 'settled';
  }
  if (answer.happened !== false) {
    const problem =
      typeof answer.error === 'string' ? answer.error : 'it did not return { happened: true } or { happened: false }.';
    return { inconclusive: ` Its reconcile could not tell: ${problem}` };
  }

  // A frozen worker could still wake up and make the call. "It did not happen" is therefore final only if it was said
  // after the deadline from which the service refuses that call.
  if (serviceDeadlineMs === undefined)
    return {
      inconclusive: ' Its reconcile found no trace of it, but a worker that is only frozen could still make the call.',
    };
  const untilDeadlineMs = startedAt + serviceDeadlineMs - askedAt;
  if (untilDeadlineMs < 0) return 'retry';
  throw new OperationSuspended({
    pauseMs: untilDeadlineMs + 100,
    reason: `${effect.tool} was cut off. It can be made again once its deadline has passed.`,
  });
}

/** Suspends the operation until a person has answered, and then applies the answer to the receipt. */
async function askPerson<Value>(
  context: OperationContext,
  { toRecordedValue, listRules = () => listSignerRules(context) }: UnknownOutcomeOptions<Value>,
  { claim, starts, startedAt, effect: { tool, resource, args }, requestKey }: LostCall,
  reconcileDetails: string,
): Promise<Resolution> {
  const { store } = context;
  const errorDetails = await readErrorDetails(context, claim.key, starts);
  const message =
    `${tool} started at ${new Date(startedAt).toISOString()} and was cut off, so it may or may not have taken effect.${errorDetails}${reconcileDetails}\n` +
    'Check the service, then answer "done" (it took effect), "retry" (make the call again) or "fail".';
  const settlement = await requireSettlement(context, {
    key: requestKey,
    rules: await listRules(),
    receipt: { key: claim.key, starts },
    createRequest: async () => ({
      kind: 'outcome_unknown',
      options: ['done', 'retry', 'fail'],
      tool,
      resource,
      ...(await formatRequestBody(store, message, args)),
    }),
  });

  const answer = settlement.expired ? undefined : settlement;
  if (answer?.decision === 'retry') return 'retry';
  if (answer?.decision === 'done') {
    const value = await toRecordedValue(await store.artifacts.fetch(answer.data));
    await store.receipts.resolveLostStart(claim, starts, { state: 'done', value }, 'person');
    return 'settled';
  }
  const failure = {
    code: 'given_up' satisfies ErrorCode,
    message: `${tool} was cut off, and a person marked it as failed${answer?.comment ? `: ${answer.comment}` : '.'}`,
    nonRetryable: true,
  };
  await store.receipts.resolveLostStart(claim, starts, { state: 'failed', failure }, 'person');
  return 'settled';
}
