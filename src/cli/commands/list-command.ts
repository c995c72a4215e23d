import type { ListOptions, RunSummary } from '../../client/list-runs.js';
import type { ListPage } from '../../client/page.js';
import { formatNumber } from '../../text.js';
import type { Session } from '../session.js';
import { formatLocalTime, formatRunState, printTable } from '../views/format-values.js';

export default async function handleList(
  session: Session,
  _args: [],
  { status, name, tenant, waiting, stage, limit, cursor }: ListOptions,
): Promise<void> {
  const { output } = session;
  const filter = { status, name, tenant, waiting, stage, limit, cursor };
  const runs: ListPage<RunSummary> = session.hasNoServerData ? [] : await (await session.connect()).client.list(filter);
  output.printJson(runs);
  if (runs.length === 0) return output.printNote('No runs.');
  const rows = runs.map((run) => [
    run.id,
    run.name,
    formatRunState(run.status),
    formatLocalTime(run.startedAt),
    formatNumber(run.usage.inputTokens + run.usage.outputTokens),
    formatDetail(run),
  ]);
  printTable(output, ['ID', 'NAME', 'STATUS', 'STARTED', 'TOKENS', 'DETAIL'], rows);
  if (runs.next)
    output.printNote({ dim: `These are the first ${limit}. --limit shows more, or add --cursor ${runs.next}` });
}

/** Says how a run ended, or else what it waits for and where. */
function formatDetail({ outcome, error, waiting, stage }: RunSummary): string {
  return outcome ?? error?.code ?? [waiting.join(', '), stage.join(', ')].filter(Boolean).join(' at ');
}
