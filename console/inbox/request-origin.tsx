// What led to a request. Someone who may read the run also gets what the agent was last told, and what it said.
import type { ReactNode } from 'react';
import type { RequestDetails } from '../../src/protocol/inbox.js';
import { useHasRole } from '../api/queries.js';
import { RelativeTime } from '../components/time.js';
import { Section } from '../components/value.js';
import { Entries } from '../run/conversation.js';
import { useSpan } from '../run/use-span.js';
import { describePreceding } from './describe-request.js';

export function RequestOrigin({ request: { runId, preceding, source } }: { request: RequestDetails }): ReactNode {
  const turn = preceding.findLast((event) => event.type === 'agent.turn' && event.source === source);
  const content = useSpan(runId, useHasRole()('read') ? turn?.span : undefined).data;
  if (preceding.length === 0) return null;
  return (
    <div className="card">
      <Section title="What led to it">
        <ol className="timeline">
          {preceding.map((event, index) => (
            <li key={index}>
              <bdi>{describePreceding(event)}</bdi>
              <RelativeTime time={event.time} />
            </li>
          ))}
        </ol>
        {content?.kind === 'conversation' && (
          <details>
            <summary>The latest turn of {turn?.name}</summary>
            <Entries entries={[...content.prompt, ...content.reply].filter(({ role }) => role !== 'system')} />
          </details>
        )}
      </Section>
    </div>
  );
}
