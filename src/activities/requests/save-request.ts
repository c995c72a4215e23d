// Stores a request as people are shown it: for `onRequest`, and in the inbox.

import type { PendingRequest } from '../../protocol/requests.js';
import { getRootName, type RunInfo } from '../../protocol/run-types.js';
import type { SqlStatement } from '../../store/database/database.js';
import type { OperationContext, WorkerEnvironment } from '../operation-context.js';

export async function saveRequest({ store, worker, call }: OperationContext, request: PendingRequest): Promise<void> {
  await store.write([
    await store.records.buildPut('request', request.id, call.run.key, JSON.stringify(request)),
    await buildInboxEntry(worker, call.run, request),
  ]);
}

export async function updateRequest(
  context: OperationContext,
  id: string,
  changes: Partial<PendingRequest>,
): Promise<void> {
  const request = await context.store.records.get('request', id);
  if (request) await saveRequest(context, { ...request, ...changes });
}

export function buildInboxEntry(
  { store, namespace = '', taskQueue = '' }: WorkerEnvironment,
  { key, id: runId, tenant }: Pick<RunInfo, 'key' | 'id' | 'tenant'>,
  request: PendingRequest,
): Promise<SqlStatement> {
  return store.inbox.buildPut(key, [namespace, taskQueue], { ...request, runId, name: getRootName(request), tenant });
}
