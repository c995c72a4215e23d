import { type ReactNode, useState } from 'react';
import type { Receipt } from '../../src/protocol/receipt.js';
import { formatCount, truncate } from '../../src/text.js';
import { formatDateTime, formatNames } from '../components/format.js';
import { StatusBadge } from '../components/status.js';
import { ExactText } from '../components/text.js';
import { Fields, Value } from '../components/value.js';

const RECEIPTS_PER_PAGE = 100;

function describeApproval({ verified, by, claimedBy }: NonNullable<Receipt['approval']>): string {
  return verified
    ? `Signed by ${formatNames(by)}`
    : `By ${claimedBy ?? 'someone who gave no name'}, without a signature`;
}

export function ReceiptFields({ receipt }: { receipt: Receipt }): ReactNode {
  const { state, effect, starts, startedAt, resource, approval, proposedArgs, settledBy, error, idempotencyKey } =
    receipt;
  return (
    <Fields
      fields={[
        ['State', <StatusBadge key="state" status={state} />],
        ['Effect', effect],
        ['Started', `${formatDateTime(startedAt)}${starts > 1 ? `, ${starts} times in all` : ''}`],
        ['Acts on', resource && <ExactText text={resource} />],
        ['Approval', approval && <ExactText text={describeApproval(approval)} />],
        ['Before the edit', proposedArgs !== undefined && <Value value={proposedArgs} />],
        ['Settled by', settledBy && (settledBy === 'person' ? 'a person' : 'reconcile')],
        ['Error', error && <ExactText text={error} />],
        ['Idempotency key', <code key="key">{idempotencyKey}</code>],
      ]}
    />
  );
}

export function ReceiptList({ receipts }: { receipts: Receipt[] }): ReactNode {
  const [count, setCount] = useState(RECEIPTS_PER_PAGE);
  return (
    <div className="receipts">
      {receipts.slice(0, count).map((receipt) => (
        <details key={receipt.idempotencyKey}>
          <summary>
            <strong>{receipt.tool}</strong>
            <span className="summary">
              <ExactText
                text={receipt.args === undefined ? receipt.source : truncate(JSON.stringify(receipt.args), 120)}
              />
            </span>
            <StatusBadge status={receipt.state} />
          </summary>
          {receipt.args !== undefined && (
            <div className="panel">
              <Value value={receipt.args} />
            </div>
          )}
          <ReceiptFields receipt={receipt} />
        </details>
      ))}
      {receipts.length > count && (
        <button type="button" className="button small" onClick={() => setCount(count + RECEIPTS_PER_PAGE)}>
          Show more of the {formatCount(receipts.length, 'effect')}
        </button>
      )}
    </div>
  );
}
