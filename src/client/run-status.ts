// Builds `run.status()` from three sources: the workflow's `status` query, the memo when no worker answers the query,
// and the server's list of pending tasks, which shows why a run is blocked.
import type { PendingRequest } from '../protocol/requests.js';
import type { RunStatus } from '../protocol/run-types.js';
import { NO_USAGE } from '../protocol/usage.js';
import { createNoWorkerNotice, findBlockers } from './blockers.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import { describeRun, type RunDescription } from './describe-run.js';
import { queryStatus } from './query-run.js';
import { readRunStore } from './read-run-store.js';
import { awaitRunReport } from './run-result.js';

export async function fetchRunStatus(
  context: ClientContext,
  id: string,
  rpcOptions: RpcOptions = {},
): Promise<RunStatus> {
  const runBeforeQuery = await describeRun(context, id, rpcOptions);
  const queried = await queryStatus(context, runBeforeQuery, rpcOptions.signal);
  // The run may have ended, or the server may have gone down, while the query waited.
  const run = runBeforeQuery.ended ? runBeforeQuery : await describeRun(context, id, rpcOptions);
  const status = queried ?? buildStatusFromMemo(run);

  if (run.ended) {
    // A terminated workflow answers the query as if it were still running, so its report overrides the answer.
    const { outcome, error, usage, cost } = await awaitRunReport(context, id, rpcOptions);
    return { ...status, stage: [], pending: [], notices: [], status: run.ended, outcome, error, usage, cost };
  }
  const blockers = queried ? await findBlockers(context, run) : [createNoWorkerNotice(context, run)];
  return {
    ...status,
    pending: await Promise.all(status.pending.map((request) => loadFullRequest(context, run, request, rpcOptions))),
    notices: [...status.notices, ...blockers],
  };
}

function buildStatusFromMemo({ id, name, memo }: RunDescription): RunStatus {
  const { store: _store, report: _report, waiting: _waiting, pending = [], ...known } = memo ?? {};
  const message = 'The details of this request can be shown only while a worker runs.';
  return {
    id,
    name,
    status: 'running',
    usage: NO_USAGE,
    stage: [],
    ...known,
    pending: pending.map((request) => ({ ...request, message })),
    notices: [],
    signals: [],
  };
}

/** Replaces the preview of a long request with its artifact, because a person must see the exact arguments. */
export async function loadFullRequest(
  context: ClientContext,
  run: RunDescription,
  { artifact, ...request }: PendingRequest,
  rpcOptions: RpcOptions,
): Promise<PendingRequest> {
  if (artifact === undefined) return request;
  const stored = await readRunStore(context, run, 'artifact', { digest: artifact }, rpcOptions);
  const { message, args } = stored as unknown as Pick<PendingRequest, 'message' | 'args'>;
  return { ...request, message, ...(args !== undefined && { args }) };
}
