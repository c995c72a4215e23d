import { Paperclip } from 'lucide-react';
import { type ReactNode, useEffect } from 'react';
import { formatRequestPath } from '../../src/protocol/console-links.js';
import type { FileRef } from '../../src/protocol/file-refs.js';
import { useHasRole } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { QueryView } from '../components/query-view.js';
import { type Status, StatusIcon } from '../components/status.js';
import { ExactText, Markdown } from '../components/text.js';
import { Fields, Value } from '../components/value.js';
import { DecisionPanel } from '../inbox/decision-panel.js';
import { RequestSubject, TaintWarning } from '../inbox/request-view.js';
import { useRequest } from '../inbox/use-request.js';
import type { ChatMessage, Part } from './chat-messages.js';

const CALL_STATUSES: Record<string, Status> = {
  'approval-requested': 'waiting',
  'output-available': 'done',
  'output-error': 'failed',
  'output-denied': 'stopped',
};

interface ChatProps {
  runId: string | undefined;
  /** Called when a request that the turn has paused for is closed, whoever decided it. */
  onClosed: () => void;
}

export function MessageView({
  message: { role, parts, metadata },
  ...chat
}: ChatProps & { message: ChatMessage }): ReactNode {
  // A flow may publish its agent's reply for clients that do not chat.
  const texts = parts.flatMap(({ text }) => text?.trim() ?? []);
  const shown = parts.filter(
    ({ data }) => typeof data !== 'string' || !texts.some((text) => text.startsWith(data.trim())),
  );
  return (
    <div className={`chat-message ${role}`}>
      {shown.map((part, index) =>
        role === 'user' && part.type === 'text' ? (
          <ExactText key={index} text={part.text ?? ''} />
        ) : (
          <PartView key={index} part={part} {...chat} />
        ),
      )}
      {metadata?.error && (
        <Alert tone="danger">
          <ExactText text={metadata.error.message} />
        </Alert>
      )}
    </div>
  );
}

function PartView({ part, runId, onClosed }: ChatProps & { part: Part }): ReactNode {
  const { type, text = '', data, state = '', input, output, errorText, approvalId } = part;
  const [kind, name] = type.split(/-(.*)/s);
  if (type === 'text') return <Markdown text={text} />;
  if (type === 'data-request') return <WaitNotice runId={runId} request={data as { id: string; isOpen: boolean }} />;
  if (type === 'data-file')
    return (
      <span className="attachment">
        <Paperclip /> <ExactText text={(data as FileRef | null)?.name ?? ''} />
      </span>
    );
  if (kind === 'data' && typeof data === 'string') return <Markdown text={data} />;
  if (kind === 'data')
    return (
      <details className="published">
        <summary>Published “{name}”</summary>
        <Value value={data} />
      </details>
    );
  if (kind !== 'tool') return null;
  if (state === 'approval-requested' && runId && approvalId)
    return <Approval key={approvalId} runId={runId} id={approvalId} onClosed={onClosed} />;
  return (
    <details className="panel call">
      <summary>
        <StatusIcon status={CALL_STATUSES[state] ?? 'running'} /> <bdi>{name}</bdi>
        {state === 'output-denied' && <span className="muted">was rejected</span>}
      </summary>
      <Fields
        fields={[
          ['Arguments', <Value key="input" value={input} />],
          ['Result', output !== undefined && <Value value={output} />],
          ['Error', errorText && <ExactText text={errorText} />],
        ]}
      />
    </details>
  );
}

function WaitNotice({
  runId,
  request,
}: {
  runId: string | undefined;
  request: { id: string; isOpen: boolean };
}): ReactNode {
  const link = useHasRole()('decide') && runId && (
    <a className="button small" href={formatRequestPath(runId, request.id)}>
      Review
    </a>
  );
  return (
    request.isOpen && (
      <Alert tone="warning" action={link}>
        The reply waits for a person's decision.
      </Alert>
    )
  );
}

/** It shows the request itself and not the model's call, because a schema or a hook may have changed the arguments. */
function Approval({ runId, id, onClosed }: { runId: string; id: string; onClosed: () => void }): ReactNode {
  const query = useRequest(runId, id);
  const isClosed = query.data?.closed !== undefined;
  useEffect(() => {
    if (isClosed) onClosed();
  }, [isClosed, onClosed]);
  return (
    <div className="card stack">
      <QueryView query={query}>
        {(request) => (
          <>
            <RequestSubject request={request} />
            {request.taint && <TaintWarning taint={request.taint} />}
            <DecisionPanel request={request} />
          </>
        )}
      </QueryView>
    </div>
  );
}
