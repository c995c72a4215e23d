// The messages of an agent's conversation: those of one turn, or the reply that is being written.
import { type ReactNode, useEffect, useState } from 'react';
import type { ConversationContent } from '../../src/protocol/spans.js';
import type { StreamPart } from '../../src/protocol/stream-parts.js';
import type { Transcript } from '../../src/protocol/transcript.js';
import { formatCount } from '../../src/text.js';
import { fetchApi, keepConnected, readEvents, route } from '../api/fetch-api.js';
import { parseStructure } from '../components/format.js';
import { LongText } from '../components/text.js';
import { JsonText, Section } from '../components/value.js';

type Entry = Transcript['entries'][number];

function describeSpeaker({ role, name }: Entry): string {
  if (role === 'assistant') return name === undefined ? 'Model' : `Model calls ${name}`;
  return { system: 'System', user: 'User', notice: 'Note', tool: `Result of ${name}` }[role];
}

/** Prompts and replies are shown as they were sent, and not as Markdown. */
export function Entries({ entries }: { entries: Entry[] }): ReactNode {
  return (
    <ol className="entries">
      {entries.map((entry, index) => {
        const structure = entry.role === 'user' ? undefined : parseStructure(entry.text);
        return (
          <li key={index} className={entry.role}>
            <bdi className="speaker">{describeSpeaker(entry)}</bdi>
            {structure === undefined ? <LongText text={entry.text} /> : <JsonText value={structure} />}
          </li>
        );
      })}
    </ol>
  );
}

export function Conversation({
  content: { earlier, isCut, prompt, reply },
}: {
  content: ConversationContent;
}): ReactNode {
  return (
    <>
      {reply.length > 0 && (
        <Section title="Reply">
          <Entries entries={reply} />
        </Section>
      )}
      <Section title="Prompt">
        {earlier.length > 0 && (
          <details>
            <summary>
              {isCut && 'The latest '}
              {formatCount(earlier.length, 'earlier message')}
            </summary>
            <Entries entries={earlier} />
          </details>
        )}
        <Entries entries={prompt} />
      </Section>
    </>
  );
}

export function StreamedReply({ runId, source, agent }: { runId: string; source: string; agent: string }): ReactNode {
  const [text, setText] = useState('');
  useEffect(() => {
    const stop = new AbortController();
    const follow = async (): Promise<void> => {
      let current: string | undefined;
      const response = await fetchApi(route`/runs/${runId}/stream`, { signal: stop.signal });
      for await (const part of readEvents<StreamPart>(response, stop.signal)) {
        if (part.type === 'reply-start' && part.source === source && part.agent === agent) {
          current = part.reply;
          setText('');
        }
        if (part.type === 'text' && part.reply === current)
          setText((before) => (part.replaces ? '' : before) + part.text);
      }
    };
    void keepConnected(stop.signal, follow, () => {});
    return () => stop.abort();
  }, [runId, source, agent]);
  return (
    <Section title="Reply">
      {text === '' ? (
        <p className="muted">
          The model is working. Its text appears as it is written if the run was started with streaming.
        </p>
      ) : (
        <ol className="entries">
          <li className="assistant streaming">
            <span className="speaker">Model</span>
            <LongText text={text} />
          </li>
        </ol>
      )}
    </Section>
  );
}
