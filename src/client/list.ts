import { z } from 'zod';
import { checkOptions, is } from '../define/options.js';
import { NO_USAGE, READER_TYPE, type RunMemo, type RunState } from '../plan/run.js';
import { endingOf, memoOf } from './execution.js';
import type { Link } from './link.js';

export interface ListOptions {
  status?: RunState;
  /** The name of a flow, crew or agent. */
  name?: string;
  tenant?: string;
  /** Default: 100. */
  limit?: number;
}

export interface RunSummary extends Omit<RunMemo, 'store'> {
  id: string;
  name: string;
  /** ISO times. A run that has continued as new counts from its latest execution. */
  startedAt: string;
  endedAt?: string;
}

const FILTERS: Record<RunState, string> = {
  running: `ExecutionStatus = 'Running'`,
  waiting: `ExecutionStatus = 'Running'`,
  completed: `ExecutionStatus = 'Completed'`,
  failed: `ExecutionStatus IN ('Failed', 'TimedOut')`,
  cancelled: `ExecutionStatus IN ('Canceled', 'Terminated')`,
};

const literal = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;

export async function listRuns(link: Link, options: ListOptions): Promise<RunSummary[]> {
  const shape = { status: z.enum(Object.keys(FILTERS)), name: is.name, tenant: is.text, limit: is.count };
  checkOptions('A list', options, {}, shape);
  const { status, name, tenant, limit = 100 } = options;
  const query = [
    `TaskQueue = ${literal(link.taskQueue)}`,
    name === undefined ? `WorkflowType != ${literal(READER_TYPE)}` : `WorkflowType = ${literal(name)}`,
    status === undefined ? `ExecutionStatus != 'ContinuedAsNew'` : FILTERS[status],
    'ParentWorkflowId IS NULL',
  ].join(' AND ');

  const runs: RunSummary[] = [];
  // A reset leaves two executions under one id, and the newer comes first.
  const seen = new Set<string>();
  const executions = link.temporal.workflow.list({ query, pageSize: 200 })[Symbol.asyncIterator]();
  while (runs.length < limit) {
    const { done, value: info } = await link.call(() => executions.next());
    if (done) break;
    if (seen.has(info.workflowId)) continue;
    seen.add(info.workflowId);
    const { store: _store, ...memo } = memoOf(info) ?? { status: 'running' as const, usage: NO_USAGE, pending: [] };
    const ended = endingOf(info);
    const run: RunSummary = {
      id: info.workflowId,
      name: info.type,
      ...memo,
      startedAt: info.startTime.toISOString(),
      ...(ended && { status: ended, pending: [], endedAt: info.closeTime?.toISOString() }),
    };
    if ((status ?? run.status) === run.status && (tenant ?? run.tenant) === run.tenant) runs.push(run);
  }
  return runs;
}
