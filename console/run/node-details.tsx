// Everything that is known about the selected node.
import type { ReactNode } from 'react';
import type { Json } from '../../src/json/json.js';
import { formatRequestPath } from '../../src/protocol/console-links.js';
import type { RunEvent } from '../../src/protocol/run-events.js';
import type { StepContent, ToolContent } from '../../src/protocol/spans.js';
import type { Transcript } from '../../src/protocol/transcript.js';
import { formatNumber } from '../../src/text.js';
import { route } from '../api/fetch-api.js';
import { useApi } from '../api/queries.js';
import { formatCost, formatDateTime } from '../components/format.js';
import { QueryView } from '../components/query-view.js';
import { StatusBadge } from '../components/status.js';
import { Elapsed } from '../components/time.js';
import { ErrorDetails, Section, TaintSources, Value } from '../components/value.js';
import { DecisionPanel } from '../inbox/decision-panel.js';
import { RequestSubject, TaintWarning } from '../inbox/request-view.js';
import { useRequest } from '../inbox/use-request.js';
import { Conversation, Entries, StreamedReply } from './conversation.js';
import { ReceiptFields } from './receipts.js';
import { RunOutcome } from './run-outcome.js';
import { getShownStatus, isOpen, type TreeNode } from './tree-node.js';
import { useSpan } from './use-span.js';

const MAX_EVENTS_SHOWN = 200;

interface NodeProps {
  runId: string;
  node: TreeNode;
}

export function NodeDetails({ runId, node }: NodeProps): ReactNode {
  const { name, source, startedAt, endedAt, inputTokens, outputTokens, cost, isRecorded, events } = node;
  return (
    <div className="stack">
      <header>
        <div className="row">
          <h2 className="node-name">
            <bdi>{name}</bdi>
          </h2>
          <StatusBadge status={getShownStatus(node)} />
        </div>
        <p className="meta">
          <bdi>{source}</bdi>
          <span title={formatDateTime(startedAt)}>
            <Elapsed from={startedAt} to={endedAt} />
          </span>
          {inputTokens + outputTokens > 0 && (
            <span>
              {formatNumber(inputTokens)} tokens in, {formatNumber(outputTokens)} out
              {cost !== undefined && `, ${formatCost(cost)}`}
            </span>
          )}
          {isRecorded && <span>Taken from its record, so nothing was paid or done again</span>}
        </p>
      </header>
      <NodeContent runId={runId} node={node} />
      {events.length > 0 && <EventList events={events} />}
    </div>
  );
}

function NodeContent({ runId, node }: NodeProps): ReactNode {
  const { kind, span, parent, request, error } = node;
  if (kind === 'run') return <RunOutcome runId={runId} hasEnded={!isOpen(node)} />;
  if (request !== undefined) return <RequestContent runId={runId} id={request} />;
  if (kind === 'turn' && isOpen(node) && parent)
    return (
      <>
        <StreamedReply runId={runId} source={node.source} agent={parent.name} />
        {parent.children.length === 0 && <SpanView runId={runId} node={parent} />}
      </>
    );
  if ((kind === 'agent' || kind === 'turn') && !span)
    return <WholeTranscript runId={runId} agent={kind === 'agent' ? node : parent} />;
  return (
    <>
      {kind !== 'turn' && kind !== 'tool' && <Answer runId={runId} node={node} />}
      {span && kind !== 'task' ? <SpanView runId={runId} node={node} /> : error && <ErrorDetails error={error} />}
    </>
  );
}

function SpanView({ runId, node }: NodeProps): ReactNode {
  const eventError = node.error && <ErrorDetails error={node.error} />;
  return (
    <QueryView query={useSpan(runId, node.span, node)} notFound={eventError ?? false}>
      {(content) =>
        content.kind === 'conversation' ? (
          <Conversation content={content} />
        ) : (
          <WorkContent node={node} content={content} />
        )
      }
    </QueryView>
  );
}

function WorkContent({ node, content }: { node: TreeNode; content: StepContent | ToolContent }): ReactNode {
  const error = content.error ?? node.error;
  const written =
    content.kind === 'step' && content.written.map((name) => [name, (content.state as Record<string, Json>)[name]]);
  return (
    <>
      {error && <ErrorDetails error={error} />}
      {content.kind === 'tool' && <ValueSection title="Arguments" value={content.args} taint={content.argsTaint} />}
      <ValueSection title="Result" value={content.result} taint={content.taint} />
      {written && written.length > 0 && (
        <ValueSection title="Written to the state" value={Object.fromEntries(written) as Json} />
      )}
      {content.receipt && (
        <Section title="Receipt">
          <ReceiptFields receipt={content.receipt} />
        </Section>
      )}
    </>
  );
}

function ValueSection({
  title,
  value,
  taint = [],
}: {
  title: string;
  value: Json | undefined;
  taint?: string[];
}): ReactNode {
  if (value === undefined) return null;
  return (
    <Section title={title}>
      <div className="panel">
        <Value value={value} />
      </div>
      {taint.length > 0 && (
        <div className="taint">
          Tainted by <TaintSources taint={taint} />
        </div>
      )}
    </Section>
  );
}

/** A task, or a step or item that an agent worked on, is answered by that agent's last turn. */
function Answer({ runId, node }: NodeProps): ReactNode {
  const agent = node.kind === 'agent' ? node : node.children.find(({ kind }) => kind === 'agent');
  const isAnswered = agent?.status === 'done' && node.caption !== 'humanFeedback';
  const content = useSpan(runId, isAnswered ? agent.children.at(-1)?.span : undefined).data;
  return (
    content?.kind === 'conversation' && (
      <Section title={`Last reply of ${agent?.name}`}>
        <Entries entries={content.reply} />
      </Section>
    )
  );
}

/** An earlier release recorded no spans, so its turns cannot be shown one by one. */
function WholeTranscript({ runId, agent }: { runId: string; agent: TreeNode | undefined }): ReactNode {
  return (
    <QueryView query={useApi<Transcript[]>(route`/runs/${runId}/transcripts`)}>
      {(transcripts) =>
        transcripts
          .filter((transcript) => transcript.source === agent?.source && transcript.agent === agent.name)
          .map(({ entries }, index) => (
            <Section key={index} title={`Conversation ${index + 1} at this place`}>
              <Entries entries={entries} />
            </Section>
          ))
      }
    </QueryView>
  );
}

function RequestContent({ runId, id }: { runId: string; id: string }): ReactNode {
  return (
    <QueryView query={useRequest(runId, id)}>
      {(request) => (
        <>
          <RequestSubject request={request} />
          {request.taint && <TaintWarning taint={request.taint} />}
          {request.closed && <DecisionPanel request={request} />}
          <div className="actions">
            <a className={request.closed ? 'button' : 'button primary'} href={formatRequestPath(runId, id)}>
              Open the request
            </a>
          </div>
        </>
      )}
    </QueryView>
  );
}

function EventList({ events }: { events: RunEvent[] }): ReactNode {
  return (
    <Section title={events.length > MAX_EVENTS_SHOWN ? `The latest ${MAX_EVENTS_SHOWN} events` : 'Events'}>
      {events.slice(-MAX_EVENTS_SHOWN).map(({ id, type, time, payload }) => (
        <div key={id} className="panel">
          <p className="meta">
            <code>{type}</code> {formatDateTime(time)}
          </p>
          {Object.keys(payload).length > 0 && <Value value={payload as Json} />}
        </div>
      ))}
    </Section>
  );
}
