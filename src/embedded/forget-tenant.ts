// Removes all that the store holds of a tenant. This needs both the server and the store's database. A run's receipts
// keep its effects from repeating, so nothing is removed while one of the tenant's runs is open.

import type { ClientContext } from '../client/client-context.js';
import { describeRun, type RunDescription } from '../client/describe-run.js';
import { fetchNamespaceId } from '../client/retention.js';
import { hasErrorCode } from '../client/server-errors.js';
import { EvercrewError } from '../errors.js';
import { revokeApiKeys } from '../store/api-keys.js';
import type { StoredRun } from '../store/pruning.js';
import type { Store } from '../store/store.js';
import { quoteNames } from '../text.js';
import { openOwnStore } from './prune-runs.js';

export interface ForgetResult {
  /** How many of each were removed, or in a dry run would be. A dry run does not count memories. */
  removed: { runs: number; uploads: number; businessKeys: number; memories?: number };
  /** The ids of the tenant's runs whose histories Temporal still has. */
  inTemporal: string[];
  /** The tenant's runs on another server or namespace. They are kept, since they may be open. */
  elsewhere: number;
  /** Runs that an earlier release stored without their tenant, and that Temporal no longer has. They are kept. */
  unattributed: number;
}

interface TenantRuns extends Omit<ForgetResult, 'removed'> {
  /** The runs' keys, in pages that never split a family. */
  pages: string[][];
  open: string[];
}

export async function forgetTenant(
  context: ClientContext,
  tenant: string,
  { dryRun = false } = {},
): Promise<ForgetResult> {
  const store = await openOwnStore(context);
  try {
    const { pages, open, ...kept } = await findTenantRuns(context, store, tenant);
    if (open.length > 0) {
      const message = `The tenant has open runs, such as ${quoteNames(open.slice(0, 5))}. Cancel them or let them end. Nothing was removed.`;
      throw new EvercrewError('tenant_has_open_runs', message);
    }
    let runs = 0;
    for (const keys of pages) runs += (dryRun ? keys : await store.pruning.removeRuns(keys)).length;
    if (!dryRun) await revokeApiKeys(store, (key) => key.tenant === tenant);
    const memories = dryRun ? undefined : await store.memories.forget({ tenant });
    return { removed: { runs, ...(await store.tenantData.remove(tenant, dryRun)), memories }, ...kept };
  } finally {
    store.close();
  }
}

async function findTenantRuns(context: ClientContext, store: Store, tenant: string): Promise<TenantRuns> {
  const [namespaceId, tenantKey] = [await fetchNamespaceId(context), store.tenantData.getKey(tenant)];
  const found: TenantRuns = { pages: [], open: [], inTemporal: [], elsewhere: 0, unattributed: 0 };
  for await (const page of store.pruning.listRunPages()) {
    const keys: string[] = [];
    for (const run of page.filter((stored) => (stored.tenant ?? tenantKey) === tenantKey)) {
      const isHere = (run.namespace ?? namespaceId) === namespaceId;
      const described = isHere ? await describeIfRetained(context, run) : undefined;
      if (run.tenant === null && !described) found.unattributed++;
      if (run.tenant === null && described?.memo?.tenant !== tenant) continue;
      if (isHere) keys.push(run.key);
      else found.elsewhere++;
      if (described) (described.ended ? found.inTemporal : found.open).push(run.id);
    }
    found.pages.push(keys);
  }
  return found;
}

async function describeIfRetained(context: ClientContext, { id, key }: StoredRun): Promise<RunDescription | undefined> {
  try {
    const run = await describeRun(context, id);
    return run.key === key ? run : undefined;
  } catch (error) {
    if (hasErrorCode(error, 'unknown_run')) return undefined;
    throw error;
  }
}
