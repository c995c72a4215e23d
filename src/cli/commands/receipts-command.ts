import { isDeepStrictEqual } from 'node:util';
import { getOwn, isRecord, type Json } from '../../json/json.js';
import type { Receipt } from '../../protocol/receipt.js';
import { truncate } from '../../text.js';
import type { Session } from '../session.js';
import { formatLocalTime, printTable } from '../views/format-values.js';

const STATE_STYLES = { running: 'cyan', done: 'green', failed: 'red', unknown: 'yellow', undone: 'dim' } as const;

export default async function handleReceipts(session: Session, [id]: [string]): Promise<void> {
  const receipts = await (await session.findRun(id)).run.receipts();
  session.output.printJson(receipts);
  if (receipts.length === 0) return session.output.printNote('This run has started no effect.');
  const rows = receipts.map((receipt) => [
    receipt.tool,
    receipt.effect,
    { [STATE_STYLES[receipt.state]]: receipt.state },
    formatLocalTime(receipt.startedAt),
    receipt.source,
    receipt.idempotencyKey,
    formatNotes(receipt),
  ]);
  printTable(session.output, ['TOOL', 'EFFECT', 'STATE', 'STARTED', 'WHERE', 'KEY', 'NOTES'], rows);
}

function formatNotes({ resource, approval, args, proposedArgs, starts, settledBy, error }: Receipt): string {
  const approved =
    approval &&
    (approval.verified
      ? `approved by ${approval.by.join(', ')}`
      : `approved${approval.claimedBy ? ` by ${approval.claimedBy}` : ''} (unverified)`);
  return [
    resource,
    approved,
    proposedArgs && describeEdit(proposedArgs, args),
    starts > 1 && `started ${starts} times`,
    settledBy && `settled by ${settledBy}`,
    error,
  ]
    .filter(Boolean)
    .join('; ');
}

function describeEdit(proposed: Json, made: Json | undefined): string {
  if (!isRecord(proposed) || !isRecord(made)) return 'edited';
  const format = (value: unknown) => truncate(JSON.stringify(value) ?? 'nothing', 40);
  return Object.keys({ ...proposed, ...made })
    .filter((name) => !isDeepStrictEqual(getOwn(proposed, name), getOwn(made, name)))
    .map((name) => `${name} edited from ${format(getOwn(proposed, name))} to ${format(getOwn(made, name))}`)
    .join(', ');
}
