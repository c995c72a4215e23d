// The operations with which a run takes and gives up its place in its tenant's queue. See `store/tenant-queue.ts`.

import type { Operation, OperationContext } from '../operation-context.js';
import { loadTenantLimits } from './load-limits.js';

export const joinQueue: Operation<'joinQueue'> = async (context, { checksRunsAhead }) => {
  const { store, call, worker } = context;
  const { name, limit } = await describeQueue(context);
  for (const { id, key } of checksRunsAhead ? await store.tenantQueue.takeUnchecked(name, limit) : []) {
    // While Temporal cannot be asked, a run counts as open.
    const isOpen = await worker.isRunOpen?.(id, key).catch(() => true);
    if (isOpen === false) await store.tenantQueue.leave(key);
  }
  const place = await store.tenantQueue.join(call.run, name, limit);
  return { place, wake: checksRunsAhead ? await store.tenantQueue.listDueIds(name, limit) : [] };
};

export const leaveQueue: Operation<'leaveQueue'> = async (context) => {
  const { tenantQueue } = context.store;
  await tenantQueue.leave(context.call.run.key);
  const { name, limit } = await describeQueue(context);
  return tenantQueue.listDueIds(name, limit);
};

/** Projects that share a store may give one tenant different limits, so each task queue has its own line. */
async function describeQueue(context: OperationContext): Promise<{ name: string; limit: number }> {
  const { worker, call } = context;
  const { concurrentRuns: limit = Number.MAX_SAFE_INTEGER } = await loadTenantLimits(context);
  return { name: JSON.stringify([worker.namespace, worker.taskQueue, call.run.tenant]), limit };
}
