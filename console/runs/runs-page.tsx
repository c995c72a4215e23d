// The list of runs. Its filter and its page are in the URL.
import { ListTree } from 'lucide-react';
import type { ReactNode } from 'react';
import type { RunSummary } from '../../src/client/list-runs.js';
import { formatRunPath } from '../../src/protocol/console-links.js';
import {
  PAGE_SIZE,
  type Page,
  POLL_MS,
  useApi,
  useDefinitions,
  useHasRole,
  useSeesAllTenants,
} from '../api/queries.js';
import { FilterSelect } from '../components/filter-select.js';
import { formatCompact, formatCost, toWords } from '../components/format.js';
import { Pager } from '../components/pager.js';
import { Message, QueryView } from '../components/query-view.js';
import { StatusBadge } from '../components/status.js';
import { Elapsed, RelativeTime } from '../components/time.js';
import { useLocation } from '../shell/location.js';
import { PeriodFilter, TenantFilter } from './filters.js';

const STATUSES = ['running', 'waiting', 'completed', 'failed', 'cancelled'];
const PERIODS = {
  '': 'Any time',
  '1h': 'Last hour',
  '24h': 'Last 24 hours',
  '7d': 'Last 7 days',
  '30d': 'Last 30 days',
};

export function RunsPage(): ReactNode {
  const { name, status, tenant, since, until, cursor } = useLocation().query;
  const query = { name, status, tenant, since, until, cursor };
  const runs = useApi<Page<RunSummary>>('/runs', {
    query: { ...query, limit: PAGE_SIZE },
    refetchInterval: 2 * POLL_MS,
  });
  const definitions = useDefinitions().data?.items ?? [];
  const names = definitions.flatMap(({ name, kind }) => (kind === 'agent' ? [name, `${name}.chat`] : name));
  const isFiltered = Object.values(query).some(Boolean);
  return (
    <div className="page stack">
      <title>Runs · Evercrew</title>
      <header className="page-header">
        <h1>Runs</h1>
        <search className="filters">
          <FilterSelect
            label="Name"
            name="name"
            options={{ '': 'All names', ...Object.fromEntries(names.map((known) => [known, known])) }}
          />
          <FilterSelect
            label="Status"
            name="status"
            options={{ '': 'Any status', ...Object.fromEntries(STATUSES.map((known) => [known, toWords(known)])) }}
          />
          <TenantFilter />
          <PeriodFilter options={PERIODS} />
        </search>
      </header>
      <QueryView query={runs}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? <RunTable runs={items} /> : <NoRuns isFiltered={isFiltered} />}
            <Pager next={next} />
          </>
        )}
      </QueryView>
    </div>
  );
}

function NoRuns({ isFiltered }: { isFiltered: boolean }): ReactNode {
  const [href, label] = isFiltered ? ['#/runs', 'Clear the filters'] : ['#/start', 'Start a run'];
  const hasRole = useHasRole();
  const action = (isFiltered || hasRole('start')) && (
    <a className="button" href={href}>
      {label}
    </a>
  );
  return <Message icon={ListTree} title={isFiltered ? 'No run matches' : 'No runs yet'} action={action} />;
}

function describeProgress({ waiting, stage, outcome, error }: RunSummary): string {
  const waits = waiting.map((kind) => toWords(kind).toLowerCase()).join(', ');
  return outcome ?? error?.code ?? [stage.join(', '), waits && `(${waits})`].filter(Boolean).join(' ');
}

function RunTable({ runs }: { runs: RunSummary[] }): ReactNode {
  const showsTenant = useSeesAllTenants() && runs.some(({ tenant }) => tenant);
  return (
    <div className="card table-card">
      <table className="table runs">
        <thead>
          <tr>
            <th>Run</th>
            <th>Status</th>
            {showsTenant && <th className="wide-only">Tenant</th>}
            <th className="wide-only">Started</th>
            <th className="wide-only number">Time</th>
            <th className="wide-only number">Tokens</th>
            <th className="wide-only number">Cost</th>
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.id}>
              <td>
                <a href={formatRunPath(run.id)}>
                  <strong>{run.name}</strong> <bdi className="summary">{run.id}</bdi>
                </a>
              </td>
              <td>
                <StatusBadge status={run.status} /> <span className="muted">{describeProgress(run)}</span>
              </td>
              {showsTenant && (
                <td className="wide-only">
                  <bdi>{run.tenant}</bdi>
                </td>
              )}
              <td className="wide-only">
                <RelativeTime time={run.startedAt} />
              </td>
              <td className="wide-only number">
                <Elapsed from={Date.parse(run.startedAt)} to={run.endedAt ? Date.parse(run.endedAt) : undefined} />
              </td>
              <td className="wide-only number">{formatCompact(run.usage.inputTokens + run.usage.outputTokens)}</td>
              <td className="wide-only number">{formatCost(run.cost)}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
