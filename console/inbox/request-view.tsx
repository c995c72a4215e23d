// One request, with everything that a person needs in order to decide it.
import { SearchX } from 'lucide-react';
import { type ReactNode, useEffect, useRef } from 'react';
import { formatRunPath } from '../../src/protocol/console-links.js';
import type { RequestDetails } from '../../src/protocol/inbox.js';
import { useHasRole } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { formatDateTime, formatNames } from '../components/format.js';
import { Message, QueryView } from '../components/query-view.js';
import { ExactText, LongText } from '../components/text.js';
import { RelativeTime } from '../components/time.js';
import { Fields, JsonText, Section, TaintSources, Value } from '../components/value.js';
import { Deadline } from './deadline.js';
import { DecisionPanel } from './decision-panel.js';
import { formatMessage, formatTitle, KINDS, splitShownFields } from './describe-request.js';
import { RequestOrigin } from './request-origin.js';
import { useRequest } from './use-request.js';

const REASONS: Record<RequestDetails['kind'], string> = {
  approval: 'The policy of this tool demands approval. Nothing happens until it is given.',
  feedback: 'The run was written to ask a person at this point.',
  outcome_unknown: 'Making the call again could repeat its effect, so the run does not guess. Check the service first.',
  error: 'The run waits instead of failing, so that no finished work is lost. Mend the cause first.',
};

export function RequestView({ runId, id }: { runId: string; id: string }): ReactNode {
  const notFound = (
    <Message icon={SearchX} title="This request was not found">
      It may be for another tenant or role, or its run may have been deleted.
    </Message>
  );
  return (
    <QueryView query={useRequest(runId, id)} notFound={notFound}>
      {(request) => (
        <article className="request stack">
          <RequestHeader request={request} />
          <div className="card stack">
            <RequestSubject request={request} />
            <Section title="Why it asks">
              {!(request.kind === 'approval' && request.taint) && <p>{REASONS[request.kind]}</p>}
              {request.taint && <TaintWarning taint={request.taint} />}
            </Section>
            <Conditions request={request} />
            <DecisionPanel request={request} />
          </div>
          <RequestOrigin request={request} />
        </article>
      )}
    </QueryView>
  );
}

function RequestHeader({ request }: { request: RequestDetails }): ReactNode {
  const { kind, name, runId, tenant, openedAt, expiresAt, closed } = request;
  const heading = useRef<HTMLHeadingElement>(null);
  // A keyboard would otherwise have to pass the rest of the list to get here.
  useEffect(() => heading.current?.focus({ preventScroll: true }), []);
  return (
    <header>
      <title>{`${formatTitle(request)} · Evercrew`}</title>
      <div className="row">
        <h1 ref={heading} tabIndex={-1}>
          {formatTitle(request)}
        </h1>
        <span className={`badge ${closed ? 'neutral' : KINDS[kind].tone}`}>
          {closed ? 'Closed' : KINDS[kind].label}
        </span>
      </div>
      <p className="meta">
        {useHasRole()('read') ? <a href={formatRunPath(runId)}>Run of {name}</a> : <span>Run of {name}</span>}
        {tenant && <bdi className="tag">{tenant}</bdi>}
        <span>
          Asked <RelativeTime time={openedAt} />
        </span>
        {expiresAt && !closed && <Deadline time={expiresAt} />}
      </p>
    </header>
  );
}

/** Exactly what the request's digest covers. None of it is cut or read as Markdown. */
export function RequestSubject({ request }: { request: RequestDetails }): ReactNode {
  const { kind, tool, args, error, closed } = request;
  const { text, fields } = splitShownFields(formatMessage(request));
  const title = { approval: closed ? 'What was asked' : 'What will happen', feedback: 'The question' };
  return (
    <Section title={kind === 'approval' || kind === 'feedback' ? title[kind] : 'What happened'}>
      <p className="lead">
        <ExactText text={text} />
      </p>
      {fields.map(([name, value], index) => (
        <div key={index} className="panel">
          <Value value={{ [name]: value }} isWhole />
        </div>
      ))}
      {args !== undefined && (
        <>
          <div className="panel">
            <Value value={args} isWhole />
          </div>
          <details>
            <summary>The call of {tool} as JSON</summary>
            <JsonText value={args} isWhole />
          </details>
        </>
      )}
      {error?.stack && (
        <details>
          <summary>Stack trace</summary>
          <div className="code">
            <LongText text={error.stack} />
          </div>
        </details>
      )}
    </Section>
  );
}

export function TaintWarning({ taint }: { taint: string[] }): ReactNode {
  return (
    <Alert tone="warning">
      This derives from content that is not trusted, so check it against a source that you do trust.
      <TaintSources taint={taint} />
    </Alert>
  );
}

function Conditions({
  request: { resource, signatures, escalatedTo, expiresAt, closed },
}: {
  request: RequestDetails;
}): ReactNode {
  if (closed) return null;
  const { needed = 1, given = [], roles = [] } = signatures ?? {};
  const signed = `${given.length} of ${needed}${given.length > 0 ? `: ${formatNames(given)}` : ''}`;
  return (
    <Fields
      fields={[
        ['Acts on', resource && <ExactText text={resource} />],
        ['Signed', signatures && <ExactText text={signed} />],
        ['For the role', roles.join(' or ')],
        ['Escalated to', escalatedTo?.join(' or ')],
        ['Expires', expiresAt ? formatDateTime(expiresAt) : 'Never'],
      ]}
    />
  );
}
