// The operations with which the root workflow opens a wait for a decision or a message, and records how it ended. The
// store keeps the first settlement of each wait, so a lost workflow task or a reset cannot change it.

import { toCanonicalJson } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { OperationResult } from '../../protocol/operations.js';
import {
  DUPLICATE_MESSAGE_REASON,
  type MessageSpec,
  type RunMessage,
  toPendingRequest,
} from '../../protocol/requests.js';
import { addTaint, joinTaint } from '../../protocol/stored-value.js';
import { findChanges } from '../../security/approvals/argument-changes.js';
import { hashKey } from '../../security/hash.js';
import { logPart } from '../agent/log-parts.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { findStep } from '../user-code/find-definitions.js';
import { findEditObjection } from './edited-decisions.js';
import { evaluateDecision, getRequestRequirement } from './evaluate-decision.js';
import { parseSignalData } from './parse-signal-data.js';
import { saveRequest, updateRequest } from './save-request.js';
import { describeSignatures, listVotes } from './votes.js';

/** The first id and deadline are kept, so a reset can neither reopen a request nor extend it. */
export const openWait: Operation<'openWait'> = async (context, { spec: given, nonce, now }) => {
  const { records } = context.store;
  const run = context.call.run.key;
  const stored = await records.get('asked', given.key);
  const spec = stored?.spec ?? given;
  const deadline = spec.expiresInMs === undefined ? undefined : now + spec.expiresInMs;
  // A signature covers the id. Deriving the id from the key makes a signature valid for this request alone.
  const opened = await records.putOnce('wait', spec.key, run, { id: hashKey(spec.key, nonce).slice(0, 16), deadline });
  const settlement = await records.get('settlement', spec.key);
  if (spec.kind === 'message') {
    await logPart(context, spec.key, { type: 'turn-end', name: spec.name });
    return { ...opened, settlement };
  }

  const requirement = await getRequestRequirement(context, spec, stored);
  const target = { key: spec.key, request: opened.id, digest: spec.digest, proposedArgs: stored?.call?.args.normal };
  const signatures =
    requirement && describeSignatures(requirement, await listVotes(context, requirement, target, 'approve'));
  await saveRequest(context, toPendingRequest(spec, { ...opened, signatures }));
  return { ...opened, settlement, signatures };
};

export const escalateRequest: Operation<'escalate'> = async (context, { spec: given }) => {
  const { records } = context.store;
  const { key, reminders } = (await records.get('asked', given.key))?.spec ?? given;
  const escalatedTo = await records.putOnce('escalated', key, context.call.run.key, reminders?.escalate?.roles ?? []);
  await updateRequest(context, (await records.get('wait', key))?.id ?? '', { escalatedTo });
  return null;
};

export const settleWait: Operation<'settleWait'> = async (context, { spec, offer }) => {
  const { records, inbox } = context.store;
  const offered = 'decision' in offer && spec.kind !== 'message' ? { spec, decision: offer.decision } : undefined;
  const stored = offered && (await records.get('asked', spec.key));
  // This comes before the lookup, so that the sender of an edit is never told that the decision counted.
  const editObjection = offered && (await findEditObjection(context.store, offered.spec, offered.decision));
  if (editObjection) return { ignored: editObjection };
  const wait = await records.get('wait', spec.key);
  const settlement = await records.get('settlement', spec.key);
  if (settlement) {
    const changes = findChanges(stored?.call?.args.normal, offered?.decision.args);
    const isSameEdit = !offered || settlement.expired || toCanonicalJson(settlement.args) === toCanonicalJson(changes);
    return { settlement, hasOtherEdit: isSameEdit ? undefined : true };
  }
  if (!wait) return throwFailure('store_damaged', 'The store has lost an open request. Restore it from a backup.');

  let proposed: OperationResult<'settleWait'> = { settlement: { expired: true } };
  if (offered)
    proposed = await evaluateDecision(context, { id: wait.id, spec: offered.spec, stored }, offered.decision);
  if ('message' in offer && spec.kind === 'message') proposed = await evaluateMessage(context, spec, offer);
  if ('look' in offer) proposed = await recheckUnknownOutcome(context, spec.key);
  if (!('settlement' in proposed)) return proposed;
  context.deferWrites([inbox.buildDelete(wait.id)]);
  const settled = { ...proposed.settlement, request: wait.id };
  return { settlement: await records.putOnce('settlement', spec.key, context.call.run.key, settled) };
};

/** A lost call may still finish, or another run may settle its business key. The request is then moot. */
async function recheckUnknownOutcome({ store }: OperationContext, key: string): Promise<OperationResult<'settleWait'>> {
  const lost = (await store.records.get('asked', key))?.receipt;
  const receipt = lost && (await store.receipts.find(lost.key));
  const hasEnded = receipt?.state === 'done' || (receipt?.state === 'failed' && !receipt.givenUp);
  if (!receipt || (receipt.starts === lost.starts && !hasEnded)) return { ignored: 'The outcome is still unknown.' };
  return { settlement: { decision: 'moot', data: {}, at: store.clock.now(), by: [] } };
}

async function evaluateMessage(
  context: OperationContext,
  spec: MessageSpec,
  { message, ticket }: { message: RunMessage; ticket: string },
): Promise<OperationResult<'settleWait'>> {
  const { artifacts, records } = context.store;
  const run = context.call.run.key;
  const { schema, untrusted } = findStep(context, { flow: spec.flow, step: spec.name }, 'receive');
  const parsed = await parseSignalData(context, schema, message.data);
  if ('ignored' in parsed) return parsed;
  // The first delivery of a message id claims it. The same delivery may claim it again after a crash.
  if ((await records.putOnce('message', JSON.stringify([run, message.name, message.id]), run, ticket)) !== ticket) {
    return { ignored: DUPLICATE_MESSAGE_REASON };
  }
  const stored = addTaint(
    await artifacts.offload(parsed.data),
    joinTaint(untrusted ? [`message ${spec.name}`] : [], parsed.taint),
  );
  await logPart(context, spec.key, { type: 'message', name: spec.name, id: message.id, data: parsed.data });
  return { settlement: { decision: message.id, data: stored, at: context.store.clock.now(), by: [] } };
}
