// Lists runs through Temporal's visibility API, with no worker. Search attributes narrow the query when the namespace
// has them, but the memo decides whether a run matches, so every filter also works without them.
import type { WorkflowExecutionInfo } from '@temporalio/client';
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import type { Duration } from '../define/options/duration.js';
import type { PendingRequest } from '../protocol/requests.js';
import {
  READER_WORKFLOW_TYPE,
  type RunState,
  type RunStatus,
  WAIT_KINDS,
  type WaitKind,
} from '../protocol/run-types.js';
import { NO_USAGE } from '../protocol/usage.js';
import type { ClientContext } from './client-context.js';
import { readRunMemo, toClosedState } from './describe-run.js';
import { formatCursor, formatCursorFilter, parseCursor } from './list-cursor.js';
import { createPage, type ListPage } from './page.js';
import { timeSchema, toTime } from './time-options.js';
import { listExecutions, quoteQueryValue } from './visibility.js';

/** The options of `client.list()`. A run must match every filter that is given. */
export interface ListOptions {
  /** Only runs with this status. */
  status?: RunState;
  /** Only runs of the flow, crew or agent with this name. */
  name?: string;
  /** Only this tenant's runs. Default: everyone's. */
  tenant?: string;
  /** Only runs that wait for this kind of thing, such as `'approval'`. */
  waiting?: WaitKind;
  /** Only runs that are at this step or task. */
  stage?: string;
  /** Only runs whose `startedAt` is this time or later: a date, an ISO date or time, or a duration before now such as `'7d'`. */
  since?: Date | Duration;
  /** Only runs whose `startedAt` is before this time, in the same forms. */
  until?: Date | Duration;
  /** The maximum number of runs to return. Default: 100. */
  limit?: number;
  /** The `next` of the page before. */
  cursor?: string;
}

/** What the Temporal server knows about a run without asking a worker. */
export interface RunSummary extends Pick<RunStatus, 'status' | 'usage' | 'cost' | 'outcome' | 'error' | 'tenant'> {
  /** The run's id. */
  id: string;
  /** The name of the run's flow, crew or agent. */
  name: string;
  /** The steps or tasks in progress, up to five seconds ago. Without search attributes, known only while the run waits. */
  stage: string[];
  /** What the run waits for. Empty unless its status is `waiting`. */
  waiting: WaitKind[];
  /** The run's open requests, without their messages and arguments. */
  pending: Pick<PendingRequest, 'id' | 'kind' | 'digest' | 'source' | 'options' | 'tool' | 'expiresAt'>[];
  /** When the run started, as an ISO time. After continue-as-new, this is the start of the latest execution. */
  startedAt: string;
  /** When the run ended, as an ISO time. Absent while the run is open. */
  endedAt?: string;
}

const PAGE_SIZE = 200;

const STATUS_FILTERS: Record<RunState, string> = {
  running: `ExecutionStatus = 'Running'`,
  waiting: `ExecutionStatus = 'Running'`,
  completed: `ExecutionStatus = 'Completed'`,
  failed: `ExecutionStatus IN ('Failed', 'TimedOut')`,
  cancelled: `ExecutionStatus IN ('Canceled', 'Terminated')`,
};

const listOptionSchemas = {
  status: z.enum(Object.keys(STATUS_FILTERS)),
  name: is.name,
  tenant: is.text,
  waiting: z.enum(WAIT_KINDS),
  stage: is.name,
  since: timeSchema,
  until: timeSchema,
  limit: is.count,
  cursor: is.text,
};

export async function listRuns(
  context: ClientContext,
  options: ListOptions,
  { onlyOpen = false, onlyWithoutTenant = false } = {},
): Promise<ListPage<RunSummary>> {
  checkOptions('A list', options, {}, listOptionSchemas);
  const { status, limit = 100 } = options;
  const cursor = options.cursor === undefined ? undefined : parseCursor(options.cursor);
  const query = [await buildQuery(context, options, onlyOpen), ...(cursor ? [formatCursorFilter(cursor)] : [])].join(
    ' AND ',
  );
  const runs: RunSummary[] = [];
  // A reset leaves two executions under one workflow id, and the server lists the newer one first.
  const seenIds = new Set(cursor?.ids);
  for await (const info of listExecutions(context, query, PAGE_SIZE)) {
    if (seenIds.has(info.workflowId)) continue;
    seenIds.add(info.workflowId);
    const run = toRunSummary(info);
    if (!matchesFilters(run, options)) continue;
    // Until a worker has begun a run, it has no memo to show its tenant.
    if (onlyWithoutTenant && (run.tenant !== undefined || !readRunMemo(info))) continue;
    // A query for ended runs, or for a later page, hides the newer execution of a reset run from `seenIds`.
    if ((status || cursor) && run.endedAt && (await wasReset(context, info))) continue;
    if (runs.length >= limit) return createPage(runs, formatCursor(runs, cursor));
    runs.push(run);
  }
  return createPage(runs, undefined);
}

/** Lists every open run on this task queue that matches the filter, with no limit on their number. */
export function listOpenRuns(
  context: ClientContext,
  filter: Omit<ListOptions, 'status' | 'limit'> = {},
): Promise<RunSummary[]> {
  return listRuns(context, { ...filter, limit: Number.MAX_SAFE_INTEGER }, { onlyOpen: true });
}

async function buildQuery(context: ClientContext, options: ListOptions, onlyOpen: boolean): Promise<string> {
  const { status, name, waiting, stage } = options;
  const state = status ?? (waiting || stage || onlyOpen ? 'running' : undefined);
  const attributeFilters = buildAttributeFilters(options);
  const useAttributes = attributeFilters.length > 0 && (await context.callServer(context.hasSearchAttributes));
  return [
    `TaskQueue = ${quoteQueryValue(context.taskQueue)}`,
    name === undefined
      ? `WorkflowType != ${quoteQueryValue(READER_WORKFLOW_TYPE)}`
      : `WorkflowType = ${quoteQueryValue(name)}`,
    state === undefined ? `ExecutionStatus != 'ContinuedAsNew'` : STATUS_FILTERS[state],
    'ParentWorkflowId IS NULL',
    ...(useAttributes ? attributeFilters : []),
    ...buildTimeFilter('>=', toTime(options.since)),
    ...buildTimeFilter('<', toTime(options.until)),
  ].join(' AND ');
}

/** The server refuses a time that does not fit in 64 bits of nanoseconds. */
function buildTimeFilter(operator: string, time: number | undefined): string[] {
  if (time === undefined) return [];
  return [`StartTime ${operator} '${new Date(Math.min(Math.max(time, 0), 9e12)).toISOString()}'`];
}

async function wasReset(
  context: ClientContext,
  { workflowId, runId, status }: WorkflowExecutionInfo,
): Promise<boolean> {
  if (status.name === 'COMPLETED') return false;
  const latest = await context
    .callServer(() => context.temporal.workflow.getHandle(workflowId).describe())
    .catch(() => undefined);
  return latest !== undefined && latest.runId !== runId;
}

/** A run may be older than the search attributes. These filters let such a run through, for `matchesFilters` to check. */
function buildAttributeFilters({ status, tenant, waiting, stage }: ListOptions): string[] {
  const kinds = waiting ? [waiting] : status === 'waiting' ? WAIT_KINDS : undefined;
  return [
    tenant && `(EvercrewTenant = ${quoteQueryValue(tenant)} OR EvercrewTenant IS NULL)`,
    kinds && `(EvercrewWaiting IN (${kinds.map(quoteQueryValue).join(', ')}) OR EvercrewFlow IS NULL)`,
    stage && `(EvercrewStage = ${quoteQueryValue(stage)} OR EvercrewFlow IS NULL)`,
  ].flatMap((filter) => filter || []);
}

function matchesFilters(run: RunSummary, { status, tenant, waiting, stage }: ListOptions): boolean {
  return (
    (status ?? run.status) === run.status &&
    (tenant ?? run.tenant) === run.tenant &&
    (waiting === undefined || run.waiting.includes(waiting)) &&
    (stage === undefined || run.stage.includes(stage))
  );
}

function toRunSummary(info: WorkflowExecutionInfo): RunSummary {
  const { store: _store, report: _report, ...memo } = readRunMemo(info) ?? {};
  const stage = info.typedSearchAttributes.get({ name: 'EvercrewStage', type: 'KEYWORD_LIST' });
  const noActivity = { waiting: [], stage: [], pending: [] };
  const ended = toClosedState(info);
  return {
    id: info.workflowId,
    name: info.type,
    status: 'running',
    usage: NO_USAGE,
    ...noActivity,
    ...memo,
    ...(stage && { stage }),
    startedAt: info.startTime.toISOString(),
    ...(ended && { status: ended, ...noActivity, endedAt: info.closeTime?.toISOString() }),
  };
}
