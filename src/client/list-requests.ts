// Lists the open requests of all runs on the task queue, from the store's inbox.
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import type { InboxQuery, OpenRequest, RequestFilter } from '../protocol/inbox.js';
import { REQUEST_KINDS } from '../protocol/requests.js';
import type { ClientContext } from './client-context.js';
import { describeRun } from './describe-run.js';
import { createPage, type ListPage } from './page.js';
import { readSharedStore } from './read-shared-store.js';
import { listExecutions, quoteQueryValue } from './visibility.js';

const MAX_REQUESTS_PER_PAGE = 10_000;

/** The options of `client.requests()`. */
export interface RequestListOptions extends RequestFilter {
  /** The maximum number of requests on the page, up to 10,000. Default: 100. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
}

const optionSchemas = {
  tenant: is.text,
  role: is.text,
  kind: z.enum(REQUEST_KINDS),
  limit: is.count.max(MAX_REQUESTS_PER_PAGE),
  cursor: is.text,
};

/** In `scope`, an empty tenant selects the requests that have none. */
export async function listRequests(
  context: ClientContext,
  options: RequestListOptions,
  scope: Pick<InboxQuery, 'tenant' | 'roles'> = {},
): Promise<ListPage<OpenRequest>> {
  checkOptions('A list of requests', options, {}, optionSchemas);
  const { namespace, taskQueue } = context.options;
  const query = {
    ...options,
    ...scope,
    limit: options.limit ?? 100,
    queue: [namespace, taskQueue] as [string, string],
  };
  const { items = [], next } = (await readSharedStore(context, 'requests', query)) ?? {};
  const stopped = await findStoppedRuns(context, items);
  return createPage(
    items.filter(({ runId }) => !stopped.has(runId)),
    next,
  );
}

/** A run that the server terminated or timed out could not withdraw its requests. One query finds all such runs. */
async function findStoppedRuns(context: ClientContext, requests: OpenRequest[]): Promise<Set<string>> {
  const stopped = new Set<string>();
  const [oldest] = requests.map(({ openedAt }) => openedAt).sort();
  if (oldest === undefined) return stopped;
  const unchecked = new Set(requests.map(({ runId }) => runId));
  const query = `TaskQueue = ${quoteQueryValue(context.taskQueue)} AND ExecutionStatus IN ('Terminated', 'TimedOut') AND CloseTime >= ${quoteQueryValue(oldest)}`;
  for await (const { workflowId } of listExecutions(context, query)) {
    // A reset terminates an execution too, and the run goes on in another.
    if (unchecked.delete(workflowId) && (await describeRun(context, workflowId)).ended) stopped.add(workflowId);
  }
  return stopped;
}
