// Sends a decision, and says what became of it, or of the request if someone else was first.
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { JsonObject } from '../../src/json/json.js';
import type { RequestClosure, RequestDetails } from '../../src/protocol/inbox.js';
import { ApiError, fetchJson } from '../api/fetch-api.js';
import { queryClient, useIdentity } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { ExactText } from '../components/text.js';
import { RelativeTime } from '../components/time.js';
import { AnswerForm } from './answer-form.js';
import { ApprovalControls, Changes } from './approval-controls.js';
import type { Answer } from './controls-props.js';
import { describeClosure } from './describe-request.js';
import { getRequestRoute } from './use-request.js';

export function DecisionPanel({ request }: { request: RequestDetails }): ReactNode {
  const { runId, id, digest, kind, closed, objection, signatures } = request;
  const name = useIdentity().data?.name ?? '';
  const path = getRequestRoute(runId, id);
  const decide = useMutation({
    mutationFn: (answer: Answer) => fetchJson<{ confirmed: boolean }>(path, { json: { ...answer, digest } }),
    onSettled: () => Promise.all([path, '/requests'].map((key) => queryClient.invalidateQueries({ queryKey: [key] }))),
  });
  // A signature that the run has confirmed did count, even if its quorum was never reached.
  const isUnconfirmed = decide.isError || decide.data?.confirmed === false;
  if (closed) return <Closure request={request} closed={closed} wasLate={isUnconfirmed && !closed.by.includes(name)} />;
  if (objection) return <Objection request={request} />;

  const hasSigned = signatures?.given.includes(name);
  if (decide.data && !hasSigned)
    return (
      <Alert tone="info">
        {decide.data.confirmed
          ? 'The run has your decision.'
          : 'Your decision is stored. The run checks it as soon as a worker runs.'}
      </Alert>
    );
  const Controls = kind === 'approval' ? ApprovalControls : AnswerForm;
  const missing = (signatures?.needed ?? 0) - (signatures?.given.length ?? 0);
  const controls = <Controls request={request} decide={decide.mutate} />;
  const isUnanswered = decide.error instanceof ApiError && decide.error.status === 0;
  return (
    <fieldset className="decision stack" disabled={decide.isPending} aria-label="Your decision">
      {hasSigned && <Alert tone="success">You have signed. The request waits for {missing} more.</Alert>}
      {hasSigned ? (
        <details>
          <summary>Decide differently</summary>
          {controls}
        </details>
      ) : (
        controls
      )}
      {decide.error && (
        <Alert tone="danger">
          {isUnanswered
            ? 'No answer came, so your decision may not have arrived. This page will show it if it has, and sending it again is safe.'
            : decide.error.message}
        </Alert>
      )}
    </fieldset>
  );
}

function Closure({
  request,
  closed,
  wasLate,
}: {
  request: RequestDetails;
  closed: RequestClosure;
  wasLate: boolean;
}): ReactNode {
  const [tone, text] = describeClosure(request, closed);
  return (
    <>
      <Alert tone={wasLate ? 'warning' : tone}>
        {wasLate && <strong>Your decision did not count, because the request was closed first. </strong>}
        <ExactText text={text} />{' '}
        <span className="muted">
          <RelativeTime time={closed.at} />
        </span>
        {closed.comment && (
          <blockquote>
            <ExactText text={closed.comment} />
          </blockquote>
        )}
      </Alert>
      {closed.args && <Changes proposed={request.args as JsonObject} changes={closed.args} />}
    </>
  );
}

function Objection({ request: { objection, signatures } }: { request: RequestDetails }): ReactNode {
  return (
    <Alert tone="neutral">
      <strong>You cannot decide this here.</strong> {objection?.replace(' Send a "signature".', '')}
      {signatures && ' An approver who has a key of their own can decide it from the command line.'}
    </Alert>
  );
}
