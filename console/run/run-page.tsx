// One run: its status, its tree, and the panel about the selected node.
import { ExternalLink, Hourglass, SearchX } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatRequestPath } from '../../src/protocol/console-links.js';
import type { RunStatus } from '../../src/protocol/run-types.js';
import { formatCount, formatNumber } from '../../src/text.js';
import { ApiError, route } from '../api/fetch-api.js';
import { POLL_MS, useApi } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { formatCost, formatDateTime } from '../components/format.js';
import { Loading, Message, QueryView } from '../components/query-view.js';
import { StatusBadge } from '../components/status.js';
import { ExactText } from '../components/text.js';
import { Elapsed } from '../components/time.js';
import { formatTitle, KINDS } from '../inbox/describe-request.js';
import { navigate, useLocation, withQuery } from '../shell/location.js';
import { RunActions } from './run-actions.js';
import { SidePanel } from './side-panel.js';
import { getShownStatus, type TreeNode } from './tree-node.js';
import { TreeView } from './tree-view.js';
import { type LiveTree, useRunTree } from './use-run-tree.js';

type Run = RunStatus & { url?: string };

const MAX_ALERTS = 3;

const hasEnded = (run: Run | undefined): boolean =>
  run !== undefined && run.status !== 'running' && run.status !== 'waiting';

export function RunPage({ id }: { id: string }): ReactNode {
  const live = useRunTree(id);
  const { root } = live.tree;
  const { node: nodeId = '' } = useLocation().query;
  const node = live.tree.find(nodeId) ?? root;
  // Temporal counts each read of the status as an Action, so a run that waits is read again only when its events say so.
  const status = useApi<Run>(route`/runs/${id}`, {
    version: `${getShownStatus(root)} ${root.waits} ${live.isComplete}`,
    refetchInterval: ({ state: { data, error } }) =>
      error instanceof ApiError
        ? error.isTransient && POLL_MS
        : !hasEnded(data) && (data?.status === 'waiting' ? 15 : 2) * POLL_MS,
  });
  const notFound = (
    <Message icon={SearchX} title="This run was not found">
      It may belong to another tenant, or be past its retention.
    </Message>
  );
  return (
    <QueryView query={status} notFound={notFound}>
      {(run) => (
        <div className="page run stack">
          <RunHeader run={run} root={root} node={node} />
          <RunAlerts run={run} streamError={live.error} />
          <RunBody runId={run.id} live={live} node={node} />
        </div>
      )}
    </QueryView>
  );
}

function RunHeader({ run, root, node }: { run: Run; root: TreeNode; node: TreeNode }): ReactNode {
  const { id, name, status, outcome, tenant, usage, cost, url } = run;
  return (
    <header className="page-header">
      <title>{`${name} · Evercrew`}</title>
      <div>
        <div className="row start">
          <h1>{name}</h1>
          <StatusBadge status={status} />
          {outcome && <span className="tag">{outcome}</span>}
        </div>
        <p className="meta">
          <code>{id}</code>
          {tenant && <bdi className="tag">{tenant}</bdi>}
          {root.startedAt > 0 && (
            <span>
              {formatDateTime(root.startedAt)}, for <Elapsed from={root.startedAt} to={root.endedAt} />
            </span>
          )}
          <span>{formatCount(usage.modelCalls, 'model call')}</span>
          <span>{formatNumber(usage.inputTokens + usage.outputTokens)} tokens</span>
          {cost !== undefined && <span>{formatCost(cost)}</span>}
        </p>
      </div>
      <div className="actions">
        {url && (
          <a className="button quiet" href={url} target="_blank" rel="noreferrer">
            Temporal Web UI <ExternalLink />
          </a>
        )}
        <RunActions runId={id} root={root} node={node} hasEnded={hasEnded(run)} />
      </div>
    </header>
  );
}

function RunAlerts({
  run: { id, status, pending, notices, error },
  streamError,
}: {
  run: Run;
  streamError?: Error;
}): ReactNode {
  const unlisted = Math.max(0, pending.length - MAX_ALERTS) + Math.max(0, notices.length - MAX_ALERTS);
  return (
    <>
      {pending.slice(0, MAX_ALERTS).map((request) => (
        <Alert
          key={request.id}
          tone="warning"
          action={
            <a className="button small" href={formatRequestPath(id, request.id)}>
              Review
            </a>
          }
        >
          Waiting for a person. {KINDS[request.kind].label}: <strong>{formatTitle(request)}</strong>
        </Alert>
      ))}
      {notices.slice(0, MAX_ALERTS).map(({ kind, reason }, index) => (
        <Alert key={index} tone={kind === 'blocked' ? 'danger' : 'neutral'}>
          <ExactText text={reason} />
        </Alert>
      ))}
      {unlisted > 0 && <p className="muted">The run has {formatCount(unlisted, 'more wait')}.</p>}
      {status === 'failed' && error && (
        <Alert tone="danger">
          <ExactText text={error.message} />
        </Alert>
      )}
      {streamError && !(streamError instanceof ApiError && streamError.status === 0) && (
        <Alert tone="warning">The tree may be out of date. {streamError.message}</Alert>
      )}
    </>
  );
}

function RunBody({
  runId,
  live: { tree, isComplete },
  node,
}: {
  runId: string;
  live: LiveTree;
  node: TreeNode;
}): ReactNode {
  if (tree.sequence === 0)
    return isComplete ? (
      <Message icon={Hourglass} title="This run has no events">
        It ended before a worker began it, or its records have been pruned.
      </Message>
    ) : (
      <Loading />
    );
  const select = ({ id, kind }: TreeNode): void =>
    navigate(withQuery({ node: kind === 'run' ? undefined : id }), { replace: true });
  return (
    <div className="run-body">
      <div className="card tree-card">
        <div className="tree-heading" aria-hidden="true">
          <span className="caption">Work</span>
          <span className="figure tokens">Tokens</span>
          <span className="figure cost">Cost</span>
          <span className="figure">Time</span>
        </div>
        <TreeView root={tree.root} selected={node} onSelect={select} />
      </div>
      <SidePanel runId={runId} root={tree.root} node={node} />
    </div>
  );
}
