import type { RequestListOptions } from '../../client/list-requests.js';
import type { OpenRequest } from '../../protocol/inbox.js';
import { truncate } from '../../text.js';
import type { Session } from '../session.js';
import { formatLocalTime, printTable } from '../views/format-values.js';

export default async function handleInbox(
  session: Session,
  _args: [],
  { tenant, role, kind, limit, cursor }: RequestListOptions,
): Promise<void> {
  const { output } = session;
  const page = session.hasNoServerData
    ? undefined
    : await (await session.connect()).client.requests({ tenant, role, kind, limit, cursor });
  const [items, next] = [page ?? [], page?.next];
  output.printJson({ items, next });
  if (items.length === 0) output.printNote('No open requests.');
  else
    printTable(
      output,
      ['RUN', 'REQUEST', 'KIND', 'TENANT', 'OPENED', 'EXPIRES', 'SIGNED', 'ABOUT'],
      items.map(formatRow),
    );
  if (next) output.printNote({ dim: `There are more. Add --cursor ${next}` });
}

function formatRow({
  runId,
  id,
  kind,
  tenant,
  openedAt,
  expiresAt,
  signatures,
  tool,
  args,
  message,
}: OpenRequest): string[] {
  return [
    runId,
    id,
    kind,
    tenant ?? '',
    formatLocalTime(openedAt),
    expiresAt ? formatLocalTime(expiresAt) : '',
    signatures ? `${signatures.given.length} of ${signatures.needed}` : '',
    truncate(kind === 'approval' ? `${tool} ${JSON.stringify(args)}` : message, 60),
  ];
}
