// Settles which call is to be made, and under which receipt: the call as proposed, or as an approver has edited it.
//
// An edited call is an effect of its own, with the receipt and the business key that follow from the edited arguments.
// A record leads from the proposed call to the edited one, so that a fork, which has no settlement, finds it too.

import type { JsonObject } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { Receipt } from '../../protocol/receipt.js';
import type { EffectRecord } from '../../store/receipt-types.js';
import type { OperationContext } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import { editArguments } from './edit-arguments.js';
import { locateReceipt, type ReceiptLocation } from './locate-receipt.js';
import { type PreparedToolCall, type ToolArguments, toToolArguments } from './prepare-tool-call.js';
import { hasApprovedEdit, requireApproval } from './require-approval.js';

export interface AuthorizedToolCall extends PreparedToolCall {
  location: ReceiptLocation;
  approval?: Receipt['approval'];
  /** Set if an approver has edited the call: what the agent or the step had proposed. */
  proposedArgs?: JsonObject;
}

/** Suspends the operation until the call has the approval that it needs. A finished call needs none. */
export async function authorizeCall(
  context: OperationContext,
  toolCall: PreparedToolCall,
  followedDigests: string[] = [],
): Promise<AuthorizedToolCall> {
  const { store, call } = context;
  const proposed = { ...toolCall, location: await locateReceipt(context, toolCall) };
  const recordName = `${proposed.location.callKey}/${proposed.location.argumentsDigest}`;
  const withArguments = async (args: ToolArguments): Promise<AuthorizedToolCall> => {
    const location = await locateReceipt(context, { ...toolCall, args });
    return { ...toolCall, args, location, proposedArgs: toolCall.args.json };
  };

  const earlierEdit = proposed.location.effect === 'read' ? undefined : await store.records.get('edited', recordName);
  const edited = earlierEdit && (await withArguments(toToolArguments(context, toolCall.tool, earlierEdit.args)));
  // One fork may have edited a call back to what an earlier one had proposed.
  const isFollowed = edited && followedDigests.includes(edited.location.argumentsDigest);
  const started = edited && !isFollowed && hasStarted(edited.location) ? edited : undefined;
  // A fork asks for approval anew. It asks about the call that may have happened, and not about the proposed one.
  if (started && earlierEdit?.epoch !== call.epoch && !isFinished(started)) {
    const digests = [...followedDigests, proposed.location.argumentsDigest];
    return { ...(await authorizeCall(context, started, digests)), proposedArgs: toolCall.args.json };
  }
  const current = started ?? proposed;
  // Another run may have used the proposal's business key while this one waited. An edit is still to be made.
  const isSuperseded =
    !started && hasStarted(proposed.location) && (await hasApprovedEdit(context, toolCall, proposed.location));
  if (!isSuperseded && isFinished(current)) return current;

  const receipt = isSuperseded ? undefined : current.location.receipt;
  const granted = await requireApproval(context, toolCall, { ...proposed.location, receipt });
  if (!granted?.changes) return isFinished(current) ? current : { ...current, approval: granted?.approval };
  const changed =
    started ?? (await withArguments(await editArguments(context, toolCall.tool, toolCall.args, granted.changes)));
  if (!started) {
    if (hasStarted(changed.location)) assertSameArguments(changed, changed.location.receipt?.effect);
    await store.records.put('edited', recordName, call.run.key, { args: changed.args.prepared, epoch: call.epoch });
  }
  return { ...changed, approval: granted.approval };
}

function hasStarted({ receipt }: ReceiptLocation): boolean {
  return receipt !== undefined && mayHaveActed(receipt);
}

/** Throws if the receipt belongs to a call with other arguments. */
function isFinished(toolCall: AuthorizedToolCall): boolean {
  const { location } = toolCall;
  if (hasStarted(location)) assertSameArguments(toolCall, location.receipt?.effect);
  return location.receipt?.state === 'done';
}

/** A business key stands for one effect. A call with other arguments must not be given that effect's result. */
export function assertSameArguments(
  { request, location: { businessKey, argumentsDigest } }: AuthorizedToolCall,
  earlierEffect: EffectRecord | undefined,
): void {
  if (businessKey === undefined || earlierEffect?.digest === argumentsDigest) return;
  throwFailure(
    'key_conflict',
    `${request.tool.name} has already been called for ${JSON.stringify(businessKey)}, with other arguments. It was not called again.`,
  );
}
