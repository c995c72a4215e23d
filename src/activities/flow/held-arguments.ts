// The retry of a held error calls `inputs`, `each`, `args` and `prompt` again, so that a fix to them applies. Their
// results are part of the keys of the effects that follow, so another result would repeat those effects. Work that has
// had an effect therefore keeps what these functions last returned.

import { LRUCache } from 'lru-cache';
import { RETRY_EPOCH_MARK } from '../../protocol/call-envelope.js';
import type { OperationContext } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';

/** By epoch. What earlier epochs did cannot change, and each item of a fan-out would otherwise list it all again. */
const actedKeysByEpoch = new LRUCache<string, Set<string>>({ max: 20 });

/** Returns the receipt key of a function that prepares work: `ownKey`, or that of the result which must be kept. */
export async function pickArgumentsReceipt(context: OperationContext, ownKey: string): Promise<string> {
  const { store, call } = context;
  const recordName = `${call.run.key}/${call.key}`;
  const lastKey = call.epoch.includes(RETRY_EPOCH_MARK) && (await store.records.get('lastArguments', recordName));
  if (lastKey === ownKey) return ownKey;
  if (lastKey && (await listActedKeys(context)).has(call.key.slice(0, call.key.lastIndexOf('/')))) return lastKey;
  const statement = await store.records.buildPut('lastArguments', recordName, call.run.key, JSON.stringify(ownKey));
  context.unitOfWork.defer({ statements: [statement], needsFsync: false });
  return ownKey;
}

/** The key of each call of the run that may have had an effect, and the keys of all the work around those calls. */
async function listActedKeys({ store, call }: OperationContext): Promise<Set<string>> {
  const cached = actedKeysByEpoch.get(call.epoch);
  if (cached) return cached;
  const own = (await store.receipts.listEffectsByEnd(call.run.key)).filter(mayHaveActed);
  const reused = await store.records.list('reused', call.run.key);
  const keys = new Set<string>();
  for (const key of [...own.map(({ effect }) => effect.origin?.call ?? ''), ...reused.map((effect) => effect.call)])
    for (let end = key.length; end > 0; end = key.lastIndexOf('/', end - 1)) keys.add(key.slice(0, end));
  actedKeysByEpoch.set(call.epoch, keys);
  return keys;
}
