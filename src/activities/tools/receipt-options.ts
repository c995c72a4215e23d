// Describes a tool call to the receipt protocol: what its receipt records, and what happens if its outcome is unknown.

import { toMs } from '../../define/options/duration.js';
import { previewStored, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import type { EffectRecord } from '../../store/receipt-types.js';
import type { OperationContext } from '../operation-context.js';
import type { ReceiptOptions } from '../receipts/with-receipt.js';
import { listSignerRules } from '../requests/votes.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { type AuthorizedToolCall, assertSameArguments } from './authorize-call.js';
import { resolveSignerRule } from './signer-rule.js';
import { createUnknownOutcomeResolver } from './unknown-outcome.js';

export async function createReceiptOptions(
  context: OperationContext,
  toolCall: AuthorizedToolCall,
): Promise<ReceiptOptions<StoredValue>> {
  const { store, call, signals } = context;
  const { request, tool, args, location, approval, proposedArgs } = toolCall;
  const { name, timeoutMs, signers } = request.tool;
  const options: ReceiptOptions<StoredValue> = { key: location.key, what: name, timeoutMs };
  // Another run can claim a business key at any moment, and an agent may retry a call that plainly failed.
  if (location.businessKey !== undefined || request.visit)
    options.sharedKey = {
      caller: call.key,
      assertSameEffect: (effect) => assertSameArguments(toolCall, effect),
    };
  if (location.effect === 'read') return options;

  const { given, parsedBy } = args.prepared;
  const effect: EffectRecord = {
    key: hashKey(location.key),
    tool: name,
    effect: location.effect,
    source: call.source,
    args: previewStored(await store.artifacts.offload(args.json)),
    proposedArgs: proposedArgs && previewStored(await store.artifacts.offload(proposedArgs)),
    resource: location.businessKey,
    approval,
    digest: location.argumentsDigest,
    origin: {
      call: location.callKey,
      by: request.by,
      input: call.run.input,
      hasUndo: tool.undo && true,
      given: given === undefined ? undefined : { ...(await store.artifacts.offload(given)), parsedBy },
    },
  };
  if (location.effect === 'idempotent') return { ...options, effect };

  const reconcile = (): Promise<unknown> =>
    withTimeout(signals.interrupted, { timeoutMs, what: 'It' }, async (signal) =>
      tool.reconcile?.(await args.parse(), await createCallContext(context, effect.key, signal)),
    );
  const resolveUnknownOutcome = createUnknownOutcomeResolver<StoredValue>(context, {
    callKey: location.callKey,
    effect,
    toRecordedValue: (result) => store.artifacts.offload(result),
    reconcile: tool.reconcile && reconcile,
    serviceDeadlineMs: toMs(tool.serviceDeadline),
    listRules: async () => listSignerRules(context, signers, await resolveSignerRule(context, tool, args)),
  });
  return { ...options, effect, resolveUnknownOutcome };
}
