// Finds the idempotency key of a tool call, and the receipt under it. That key is not always the operation's key:
// - A read uses the operation's key and its arguments.
// - An action's effect uses the operation's key. An agent's effect uses the key of its task or step and its arguments.
// - An effect whose tool has a `key` function uses that business key, which the record kind `resource` stores.
//
// A deploy or a fork may change a tool's effect class between two starts of one call. Such a call keeps the receipt
// that it has, and is held to the stricter class. The spelling of every key here is part of the stored format.

import { toCanonicalJson } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { Effect } from '../../protocol/policies.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { formatBusinessKey, formatUndoKey } from '../../store/receipt-keys.js';
import type { ReceiptState } from '../../store/receipt-types.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import { isKeptPerRun } from '../worker-overrides.js';
import { type PreparedToolCall, pickStricterEffect } from './prepare-tool-call.js';

export interface ReceiptLocation {
  /** The key of the receipt. */
  key: string;
  /** What the store holds under that key now. */
  receipt?: ReceiptState<StoredValue>;
  /** The class that the call is held to. */
  effect: Effect;
  /** The call's place in its run. It is also the receipt's key, unless the call has a business key. */
  callKey: string;
  /** What the tool's `key` function returned. All runs of a tenant share the receipt of a business key. */
  businessKey?: string;
  /** Covers the tool's name and the arguments. */
  argumentsDigest: string;
}

export async function locateReceipt(context: OperationContext, toolCall: PreparedToolCall): Promise<ReceiptLocation> {
  const { store, call } = context;
  const { request, agent, args } = toolCall;
  const { name } = request.tool;
  const argumentsDigest = hashKey(name, toCanonicalJson(args.json));
  const rawDigest = hashKey(name, toCanonicalJson(args.raw));
  // An action is one effect whatever its arguments become. For an agent, equal calls within a task are one effect.
  const effectKey = request.visit ? `${request.visit}/effect/${argumentsDigest}` : call.key;
  const readKey = `${call.key}/${argumentsDigest}`;

  const keyOwner = isKeptPerRun(context.worker, 'businessKeys') ? call.run.id : call.run.tenant;

  const findAt = async (key: string, businessKey?: string): Promise<ReceiptLocation> => {
    const receipt = await store.receipts.find<StoredValue>(key);
    const startedAs = receipt && mayHaveActed(receipt) ? receipt.effect?.effect : undefined;
    const effect = pickStricterEffect(toolCall.effect, startedAs ?? 'read');
    return { key, receipt, effect, callKey: effect === 'read' ? readKey : effectKey, businessKey, argumentsDigest };
  };
  const findAsEffect = async (businessKey: string | undefined): Promise<ReceiptLocation> => {
    for (let generation = 1; ; generation++) {
      const key = businessKey === undefined ? effectKey : formatBusinessKey(keyOwner, name, businessKey, generation);
      const location = await findAt(key, businessKey);
      if (!(await isFreedByUndo(context, location))) return location;
    }
  };
  // A read leaves a pointer to its receipt, in case a deploy declares the tool an effect before the next start.
  const lastReadName = request.visit ? `${request.visit}/${agent}/${rawDigest}` : call.key;
  const saveLastRead = async (key: string): Promise<void> => {
    const statement = await store.records.buildPut('lastRead', lastReadName, call.run.key, JSON.stringify(key));
    context.unitOfWork.defer({ statements: [statement], needsFsync: false });
  };

  // A call that has started as an effect stays one.
  const asEffect = await findAsEffect(await store.records.get('resource', `${effectKey}/${argumentsDigest}`));
  if (toolCall.effect === 'read') {
    if (asEffect.effect !== 'read') return asEffect;
    if (!request.authoriseOnly) await saveLastRead(readKey);
    return findAt(readKey);
  }
  if (asEffect.receipt || asEffect.businessKey !== undefined) return asEffect;

  // The call may have started as a read. Format 1 left no pointer, and the deploy may also have added a default.
  const lastRead = await store.records.get('lastRead', lastReadName);
  for (const key of new Set([lastRead ?? readKey, readKey, `${call.key}/${rawDigest}`])) {
    const asRead = await findAt(key);
    if (!asRead.receipt || !mayHaveActed(asRead.receipt)) continue;
    if (key !== lastRead) await saveLastRead(key);
    return asRead;
  }

  const businessKey = await pinBusinessKey(context, toolCall, effectKey, argumentsDigest);
  return businessKey === undefined ? asEffect : findAsEffect(businessKey);
}

/**
 * An undo frees a business key for other calls. The call that was undone is never made again, although a reset or a
 * frozen worker may deliver it again.
 */
async function isFreedByUndo(
  { store }: OperationContext,
  { receipt, businessKey, callKey }: ReceiptLocation,
): Promise<boolean> {
  if (receipt?.state !== 'done' || !receipt.effect) return false;
  const { tool, key, origin } = receipt.effect;
  if (receipt.undone) {
    if (businessKey !== undefined && origin?.call !== callKey) return true;
    throwFailure('undone', `This call of ${tool} was made and then undone, so it is not made again. Start a new run.`);
  }
  if (businessKey === undefined) return false;
  const undo = await store.receipts.find(formatUndoKey(key));
  if ((undo && undo.state !== 'failed') || (await store.records.get('undoState', key))?.state === 'due')
    refuseOperation(
      `An earlier call of ${tool} with the same key is being undone. The run goes on when that has ended.`,
    );
  return false;
}

/**
 * Computes and stores a call's business key. A call keeps the business key that it began with, or the lack of one, so
 * a deploy that adds, changes or removes the tool's `key` cannot hide the call's receipt.
 */
async function pinBusinessKey(
  { store, call }: OperationContext,
  { tool, args }: PreparedToolCall,
  effectKey: string,
  argumentsDigest: string,
): Promise<string | undefined> {
  const recordName = `${effectKey}/${argumentsDigest}`;
  const pinned = await store.records.get('resource', recordName);
  if (pinned !== undefined || !tool.key || (await store.receipts.find(effectKey))) return pinned;
  const key: unknown = tool.key(await args.parse());
  if (Number.isFinite(key) || (typeof key === 'string' && key !== '' && key.length <= 1000))
    return store.records.putOnce('resource', recordName, call.run.key, String(key));
  return throwFailure('bad_key', `The key function of ${tool.name} must return text of 1 to 1,000 characters.`);
}
