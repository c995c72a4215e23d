// The worker's half of a fan-out. The list of items and each item's result stay in the store, so that the workflow
// holds only indexes and a large fan-out does not fill its history.

import type { ErrorCode } from '../../errors.js';
import { isRecord, type Json, toCanonicalJson } from '../../json/json.js';
import { addTaint, getTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import type { Store } from '../../store/store.js';
import type { Operation } from '../operation-context.js';

/** The list is shared and read-only, so that each item does not parse its whole list again. */
async function loadList({ artifacts }: Store, items: StoredValue): Promise<Json[]> {
  return (await artifacts.fetchShared(items)) as Json[];
}

export async function loadItem(
  store: Store,
  { items, index }: { items: StoredValue; index: number },
): Promise<StoredValue> {
  return addTaint({ value: (await loadList(store, items))[index] }, getTaint(items));
}

const hashItem = (item: Json | undefined): string => hashKey(toCanonicalJson(item)).slice(0, 12);

/** Must equal the key of the item's scope in the workflow. The hash gives an item that has changed new receipts. */
const getItemKey = (key: string, index: number, item: Json | undefined): string =>
  `${key}/item-${index}-${hashItem(item)}`;

/** Returns one item, and whether its result is already saved. */
export const findItem: Operation<'findItem'> = async ({ store }, { key, items, index }) => {
  const item = (await loadList(store, items))[index];
  const record = await store.records.get('item', getItemKey(key, index, item));
  const done = record !== undefined && 'result' in record;
  return { item: await store.artifacts.offload(item), digest: hashItem(item), done };
};

/** Saves an item's result or failure. */
export const saveItem: Operation<'keepItem'> = async ({ store, call }, { key, record }) => {
  await store.records.put('item', key, call.run.key, record);
  return null;
};

/**
 * Gathers the results and the errors of a fan-out, each in the order of the items. For a batch of crew kickoffs, `rows`
 * asks for one row in `results` for every item, whether it completed or failed.
 */
export const collectItems: Operation<'collect'> = async ({ store }, { key, items, rows }) => {
  const results: Json[] = [];
  const errors: Json[] = [];
  let resultTaint = getTaint(items);
  let errorTaint: string[] = [];
  for (const [index, item] of (await loadList(store, items)).entries()) {
    const record = await store.records.get('item', getItemKey(key, index, item));
    if (record && 'result' in record) {
      const result = (await store.artifacts.fetch(record.result)) ?? null;
      results.push(
        rows && isRecord(result)
          ? { index, status: 'completed', output: result.output ?? null, usage: result.usage ?? null }
          : result,
      );
      resultTaint = joinTaint(resultTaint, getTaint(record.result));
    } else {
      const { code, message } = record?.failure ?? {
        code: 'internal' satisfies ErrorCode,
        message: 'The store has no record of this item.',
      };
      errorTaint = joinTaint(errorTaint, record?.failure.taint);
      if (rows) results.push({ index, status: 'failed', error: { code, message } });
      else errors.push({ index, item, code, message });
    }
  }
  const allTaint = joinTaint(resultTaint, errorTaint);
  return {
    results: addTaint(await store.artifacts.offload(results), rows ? allTaint : resultTaint),
    errors: addTaint(await store.artifacts.offload(errors), allTaint),
  };
};
