// Adds to the inbox the requests that were open when the store gained one. The store did not know a run's tenant or
// task queue then, so those come from Temporal. Each run is dealt with once, by any worker of its namespace.

import { Client, WorkflowNotFoundError } from '@temporalio/client';
import type { DataConverter } from '@temporalio/common';
import type { NativeConnection } from '@temporalio/worker';
import type { WorkerEnvironment } from '../activities/operation-context.js';
import { buildInboxEntry } from '../activities/requests/save-request.js';
import { getVoteRecordName } from '../activities/requests/votes.js';
import type { PendingRequest } from '../protocol/requests.js';
import type { EventDraft } from '../protocol/run-events.js';
import type { RunMemo } from '../protocol/run-types.js';
import type { SqlStatement } from '../store/database/database.js';
import type { Store } from '../store/store.js';

export async function backfillInbox(
  worker: WorkerEnvironment,
  connection: NativeConnection,
  dataConverter?: DataConverter,
): Promise<void> {
  const { store, namespace, namespaceId } = worker;
  for (
    let runs = await store.inbox.listRunsToBackfill('');
    runs.length > 0;
    runs = await store.inbox.listRunsToBackfill(runs.at(-1)?.key ?? '')
  ) {
    const { workflow } = new Client({ connection, namespace, dataConverter });
    for (const { key, id } of runs.filter((run) => (run.namespace ?? namespaceId) === namespaceId)) {
      if (worker.isDraining?.()) return;
      const opened = await listOpenedRequests(store, key);
      const described = opened.length === 0 ? undefined : await workflow.getHandle(id).describe().catch(ignoreNotFound);
      const statements: SqlStatement[] = [store.inbox.buildBackfillEnd(key)];
      if (described?.status.name === 'RUNNING') {
        const run = { key, id, tenant: (described.memo?.evercrew as RunMemo | undefined)?.tenant };
        for (const { payload } of opened) {
          const request = await store.records.get('request', payload.request);
          if (request)
            statements.push(
              await buildInboxEntry(
                { ...worker, taskQueue: described.taskQueue },
                run,
                await addSigners(worker, key, request),
              ),
            );
        }
      }
      await store.write([...statements, ...store.inbox.buildUpdates(opened)]);
      // A request that was closed meanwhile had no row for its event to remove.
      const stillOpen = new Set((await listOpenedRequests(store, key)).map(({ payload }) => payload.request));
      const closed = opened.filter(({ payload }) => !stillOpen.has(payload.request));
      if (closed.length > 0) await store.write(closed.map(({ payload }) => store.inbox.buildDelete(payload.request)));
    }
  }
}

/** An earlier format kept the signatures that a request had been given only in its votes and its workflow. */
async function addSigners(
  { store: { records }, project }: WorkerEnvironment,
  run: string,
  request: PendingRequest,
): Promise<PendingRequest> {
  if (!request.signatures) return request;
  const given: string[] = [];
  for (const { spec } of await records.list('asked', run)) {
    if ((await records.get('wait', spec.key))?.id !== request.id) continue;
    for (const { name, publicKey } of project.approvers ?? [])
      if (await records.get('vote', getVoteRecordName(spec.key, 'approve', publicKey))) given.push(name);
  }
  return { ...request, signatures: { ...request.signatures, given } };
}

function ignoreNotFound(error: unknown): undefined {
  if (!(error instanceof WorkflowNotFoundError)) throw error;
}

type OpenedEvent = Extract<EventDraft, { type: 'request.opened' }>;

/** The `request.opened` events that no later event has closed. */
async function listOpenedRequests({ events }: Store, run: string): Promise<OpenedEvent[]> {
  const open = new Map<string, OpenedEvent>();
  for await (const event of events.readAll(run)) {
    if (event.type === 'request.opened') open.set(event.payload.request, { ...event, time: Date.parse(event.time) });
    if (event.type === 'request.settled' || event.type === 'request.withdrawn') open.delete(event.payload.request);
  }
  return [...open.values()];
}
