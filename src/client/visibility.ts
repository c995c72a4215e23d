import type { WorkflowExecutionInfo } from '@temporalio/client';
import type { Link } from './link.js';

/** A text as a value in one of Temporal's list queries. */
export const literal = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;

/** The executions that a list query finds. A page is fetched only when it is reached. */
export async function* listed(link: Link, query: string, pageSize?: number): AsyncGenerator<WorkflowExecutionInfo> {
  const runs = link.temporal.workflow.list({ query, pageSize })[Symbol.asyncIterator]();
  for (let next = await link.call(() => runs.next()); !next.done; next = await link.call(() => runs.next()))
    yield next.value;
}
