import { EMPTY_USAGE_REPORT } from '../../client/read-usage.js';
import { type Spend, USAGE_DIMENSIONS, type UsageDimension } from '../../protocol/usage.js';
import { formatNumber, quoteNames } from '../../text.js';
import { createUsageError } from '../arguments/usage-error.js';
import type { Session } from '../session.js';
import { formatDollars, printTable } from '../views/format-values.js';

interface Options {
  tenant?: string;
  since?: string;
  until?: string;
  by?: string[];
}

export default async function handleUsage(
  session: Session,
  _args: [],
  { tenant, since, until, ...options }: Options,
): Promise<void> {
  const { output } = session;
  const by = (options.by ?? []).flatMap((names) => names.split(',')) as UsageDimension[];
  const unknown = by.filter((name) => !USAGE_DIMENSIONS.includes(name));
  if (unknown.length > 0)
    throw createUsageError(`--by takes ${quoteNames(USAGE_DIMENSIONS)}, not ${quoteNames(unknown)}.`);
  const report = session.hasNoServerData
    ? EMPTY_USAGE_REPORT
    : await (await session.connect()).client.usage({ tenant, since, until, by });
  output.printJson(report);
  const rows = report.groups.map((group) => [...by.map((name) => group[name] ?? '(none)'), ...formatAmounts(group)]);
  const total = [...by.map((_name, index) => (index === 0 ? { bold: 'total' } : '')), ...formatAmounts(report)];
  printTable(
    output,
    [...by.map((name) => name.toUpperCase()), 'CALLS', 'TOKENS IN', 'TOKENS OUT', 'COST'],
    [...rows, total],
  );
  if (report.cost === undefined)
    output.printNote({ dim: 'A cost is unknown if it includes a model without a price. "--by model" shows which.' });
}

function formatAmounts({ usage, cost }: Spend): string[] {
  return [
    ...[usage.modelCalls, usage.inputTokens, usage.outputTokens].map(formatNumber),
    cost === undefined ? 'unknown' : formatDollars(cost),
  ];
}
