// What the models have cost, by day, model, tenant and name.
import { ChartColumn } from 'lucide-react';
import type { ReactNode } from 'react';
import type { Spend, UsageDimension, UsageGroup, UsageReport } from '../../src/protocol/usage.js';
import { formatNumber } from '../../src/text.js';
import { useApi, useSeesAllTenants } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { formatCompact, formatCost, toWords } from '../components/format.js';
import { Message, QueryView } from '../components/query-view.js';
import { useLocation } from '../shell/location.js';
import { PeriodFilter, TenantFilter } from './filters.js';

const PERIODS = { '': 'Last 30 days', '7d': 'Last 7 days', '90d': 'Last 90 days', '365d': 'Last 365 days' };
const DAY_MS = 86_400_000;
const MIN_DAYS = 14;
const MAX_ROWS = 50;

const countTokens = ({ usage }: Spend): number => usage.inputTokens + usage.outputTokens;

function useUsage(by: UsageDimension) {
  const { since, until, tenant } = useLocation().query;
  return useApi<UsageReport>('/usage', {
    query: { by, since: since || '30d', until, tenant },
    refetchInterval: 30_000,
  });
}

export function SpendPage(): ReactNode {
  const dimensions = useSeesAllTenants() ? (['model', 'tenant', 'name'] as const) : (['model', 'name'] as const);
  return (
    <div className="page stack">
      <title>Spend · Evercrew</title>
      <header className="page-header">
        <h1>Spend</h1>
        <search className="filters">
          <TenantFilter />
          <PeriodFilter options={PERIODS} />
        </search>
      </header>
      <QueryView query={useUsage('day')}>
        {(report) =>
          report.usage.modelCalls === 0 ? (
            <Message icon={ChartColumn} title="No model calls in this period" />
          ) : (
            <>
              <Totals report={report} />
              <DayChart report={report} />
              <div className="breakdowns">
                {dimensions.map((by) => (
                  <Breakdown key={by} by={by} />
                ))}
              </div>
            </>
          )
        }
      </QueryView>
    </div>
  );
}

function Totals({ report: { cost, usage } }: { report: UsageReport }): ReactNode {
  const totals = {
    Cost: formatCost(cost),
    'Model calls': formatNumber(usage.modelCalls),
    'Tokens in': formatCompact(usage.inputTokens),
    'Tokens out': formatCompact(usage.outputTokens),
  };
  return (
    <>
      <dl className="totals">
        {Object.entries(totals).map(([name, value]) => (
          <div key={name} className="card">
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
      </dl>
      {cost === undefined && (
        <Alert tone="neutral">
          The price of a model is not known, so there is no total cost. Add it to the project's prices.
        </Alert>
      )}
    </>
  );
}

/** The report leaves out the days without calls, which a chart must show as gaps. */
function fillDays(groups: UsageGroup[]): [day: string, group: UsageGroup | undefined][] {
  const byDay = new Map(groups.map((group) => [group.day, group]));
  const [first, last] = [groups[0], groups.at(-1)].map((group) => Date.parse(group?.day ?? '')) as [number, number];
  const count = Math.max(MIN_DAYS, (last - first) / DAY_MS + 1);
  const days = Array.from({ length: count }, (_, index) =>
    new Date(last - (count - 1 - index) * DAY_MS).toISOString().slice(0, 10),
  );
  return days.map((day) => [day, byDay.get(day)]);
}

function DayChart({ report: { cost, groups } }: { report: UsageReport }): ReactNode {
  const measure = (group: UsageGroup | undefined): number =>
    group ? (cost ? (group.cost ?? 0) : countTokens(group)) : 0;
  const format = cost ? formatCost : formatCompact;
  const days = fillDays(groups);
  const peak = Math.max(...groups.map(measure));
  return (
    <section className="card section">
      <div className="row">
        <h2>{cost ? 'Cost' : 'Tokens'} by day, in UTC</h2>
        <span className="hint">Highest: {format(peak)}</span>
      </div>
      <ol className="chart">
        {days.map(([day, group]) => (
          <li key={day} title={`${day}: ${format(measure(group))}`} aria-label={`${day}: ${format(measure(group))}`}>
            <i style={{ height: `${(100 * measure(group)) / (peak || 1)}%` }} />
          </li>
        ))}
      </ol>
      <p className="row hint">
        <span>{days[0]?.[0]}</span>
        <span>{days.at(-1)?.[0]}</span>
      </p>
    </section>
  );
}

function Breakdown({ by }: { by: UsageDimension }): ReactNode {
  const bySpend = (a: UsageGroup, b: UsageGroup): number =>
    (b.cost ?? 0) - (a.cost ?? 0) || countTokens(b) - countTokens(a);
  return (
    <div className="card table-card">
      <QueryView query={useUsage(by)}>
        {({ groups }) => (
          <table className="table" aria-label={`Spend by ${by}`}>
            {groups.length > MAX_ROWS && (
              <caption>
                The highest {MAX_ROWS} of {formatNumber(groups.length)}
              </caption>
            )}
            <thead>
              <tr>
                <th>{toWords(by)}</th>
                <th className="number">Calls</th>
                <th className="number">Tokens</th>
                <th className="number">Cost</th>
              </tr>
            </thead>
            <tbody>
              {groups
                .toSorted(bySpend)
                .slice(0, MAX_ROWS)
                .map((group) => (
                  <tr key={group[by] ?? ''}>
                    <td>{group[by] ? <bdi>{group[by]}</bdi> : <span className="muted">No {by}</span>}</td>
                    <td className="number">{formatNumber(group.usage.modelCalls)}</td>
                    <td className="number">{formatCompact(countTokens(group))}</td>
                    <td className="number">{formatCost(group.cost)}</td>
                  </tr>
                ))}
            </tbody>
          </table>
        )}
      </QueryView>
    </div>
  );
}
