// The `cache` option of a read tool. `true` shares results within a run, and a duration shares them within a tenant.

import { listProjectTools } from '../../define/compile/list-known-tools.js';
import { toMs } from '../../define/options/duration.js';
import type { Tool } from '../../define/tool.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { OperationContext } from '../operation-context.js';
import { isKeptPerRun } from '../worker-overrides.js';
import type { ReceiptLocation } from './locate-receipt.js';

export interface ReadCacheEntry {
  /** The cached result, if it is still fresh. */
  hit?: StoredValue;
  save(result: StoredValue): Promise<void>;
}

/** Returns nothing if the call's result is not to be cached. */
export async function openReadCache(
  { store, call, project, worker }: OperationContext,
  tool: Tool,
  { effect, argumentsDigest }: ReceiptLocation,
): Promise<ReadCacheEntry | undefined> {
  if (effect !== 'read' || !tool.cache) return undefined;
  // Tools that share a name, such as file readers with different roots, must not share results.
  const indexAmongNamesakes = listProjectTools(project.catalogue)
    .filter(({ name }) => name === tool.name)
    .indexOf(tool);
  const scope = tool.cache === true || isKeptPerRun(worker, 'cache') ? call.run.key : [call.run.tenant];
  const recordName = JSON.stringify([scope, argumentsDigest, indexAmongNamesakes]);
  const cached = await store.records.get('cache', recordName);
  const isFresh = cached && (typeof tool.cache !== 'string' || store.clock.now() - cached.at < toMs(tool.cache));
  return {
    hit: isFresh ? cached.result : undefined,
    save: (result) => store.records.put('cache', recordName, call.run.key, { result, at: store.clock.now() }),
  };
}
