// The open requests beside the one that is selected. On a phone, only one of the two is shown.
import { ArrowLeft, CheckCheck, MousePointerClick, ShieldAlert } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatRequestPath } from '../../src/protocol/console-links.js';
import type { OpenRequest } from '../../src/protocol/inbox.js';
import { formatQuery } from '../api/fetch-api.js';
import { useHasRole, useIdentity, useInbox } from '../api/queries.js';
import { FilterSelect } from '../components/filter-select.js';
import { Pager } from '../components/pager.js';
import { Message, QueryView } from '../components/query-view.js';
import { ExactText } from '../components/text.js';
import { RelativeTime } from '../components/time.js';
import { useLocation } from '../shell/location.js';
import { Deadline } from './deadline.js';
import { formatSummary, formatTitle, KINDS } from './describe-request.js';
import { RequestView } from './request-view.js';

const KIND_OPTIONS = {
  '': 'All kinds',
  ...Object.fromEntries(Object.entries(KINDS).map(([kind, { label }]) => [kind, label])),
};

export function InboxPage({ selected }: { selected?: { runId: string; id: string } }): ReactNode {
  const { query } = useLocation();
  const hasInbox = useHasRole()('decide');
  return (
    <div className={`inbox${selected ? ' has-selection' : ''}`}>
      {hasInbox && <RequestList selectedId={selected?.id} />}
      {selected && (
        <div className="inbox-detail">
          {hasInbox && (
            <a className="back" href={`#/${formatQuery(query)}`}>
              <ArrowLeft /> Inbox
            </a>
          )}
          <RequestView key={selected.id} {...selected} />
        </div>
      )}
    </div>
  );
}

function RequestList({ selectedId }: { selectedId: string | undefined }): ReactNode {
  const { cursor, kind } = useLocation().query;
  const inbox = useInbox({ cursor, kind });
  const Heading = selectedId ? 'h2' : 'h1';
  return (
    <>
      <section className="inbox-list" aria-label="Open requests">
        {!selectedId && <title>Inbox · Evercrew</title>}
        <header className="page-header">
          <Heading>Inbox</Heading>
          <FilterSelect label="Kind" name="kind" options={KIND_OPTIONS} />
        </header>
        <QueryView query={inbox}>
          {({ items, next }) => (
            <>
              {items.length === 0 && (
                <Message
                  icon={CheckCheck}
                  title={kind || cursor ? 'Nothing more of this kind' : 'Nothing waits for you'}
                >
                  A request appears here as soon as a run needs you.
                </Message>
              )}
              <ul>
                {items.map((request) => (
                  <li key={request.id}>
                    <RequestLink request={request} isSelected={request.id === selectedId} />
                  </li>
                ))}
              </ul>
              <Pager next={next} />
            </>
          )}
        </QueryView>
      </section>
      {!selectedId && Boolean(inbox.data?.items.length) && (
        <div className="inbox-detail placeholder">
          <Message icon={MousePointerClick} title="Choose a request">
            The one with the nearest deadline is at the top.
          </Message>
        </div>
      )}
    </>
  );
}

function RequestLink({ request, isSelected }: { request: OpenRequest; isSelected: boolean }): ReactNode {
  const { runId, id, kind, name, tenant, taint, signatures, expiresAt, openedAt } = request;
  const caller = useIdentity().data;
  const href = formatRequestPath(runId, id) + formatQuery(useLocation().query);
  const hasSigned = signatures?.given.includes(caller?.name ?? '');
  return (
    <a className="request-link" href={href} aria-current={isSelected}>
      <span className="row">
        <strong>{formatTitle(request)}</strong>
        <span className={`badge ${KINDS[kind].tone}`}>{KINDS[kind].label}</span>
      </span>
      <span className="summary">
        <ExactText text={formatSummary(request)} />
      </span>
      <span className="meta">
        <bdi>{tenant === undefined || tenant === caller?.tenant ? name : `${name} · ${tenant}`}</bdi>
        {taint && (
          <ShieldAlert
            className="status-icon warning"
            role="img"
            aria-label="From untrusted content"
            aria-hidden={false}
          />
        )}
        {signatures && signatures.needed > 1 && (
          <span>{hasSigned ? 'You have signed' : `${signatures.given.length} of ${signatures.needed} signed`}</span>
        )}
        {expiresAt ? <Deadline time={expiresAt} /> : <RelativeTime time={openedAt} />}
      </span>
    </a>
  );
}
