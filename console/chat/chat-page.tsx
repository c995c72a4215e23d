import { MessageSquare, SquarePen } from 'lucide-react';
import type { ReactNode } from 'react';
import { formatRunPath } from '../../src/protocol/console-links.js';
import { createId, route } from '../api/fetch-api.js';
import { useDefinitions, useHasRole } from '../api/queries.js';
import { Alert } from '../components/alert.js';
import { Message, QueryView } from '../components/query-view.js';
import type { Schema } from '../forms/form-schema.js';
import { navigate } from '../shell/location.js';
import { Composer } from './composer.js';
import { MessageView } from './message-view.js';
import { useChat } from './use-chat.js';

const NEAR_END_PIXELS = 160;

/** Keeps the end of the page in view as it grows, unless the reader has scrolled away from it. */
function followEnd(element: HTMLElement | null): () => void {
  let height = 0;
  const observer = new ResizeObserver(() => {
    const { scrollHeight } = document.documentElement;
    if (scrollHeight > height && scrollY + innerHeight > height - NEAR_END_PIXELS) scrollTo(0, scrollHeight);
    height = scrollHeight;
  });
  if (element) observer.observe(element);
  return () => observer.disconnect();
}

export function ChatPage({ name, id }: { name: string; id: string }): ReactNode {
  const chat = useChat(name, id);
  const definitions = useDefinitions();
  const { kind, input } = definitions.data?.items.find((item) => item.name === name) ?? {};
  const { runId } = chat.history.data ?? {};
  const needsInput = kind === 'flow' && Object.keys((input as Schema).properties ?? {}).length > 0;
  return (
    <div className="page narrow chat" ref={followEnd}>
      <title>{`Chat with ${name} · Evercrew`}</title>
      <header className="page-header">
        <h1>Chat with {name}</h1>
        <div className="actions">
          {useHasRole()('read') && runId && (
            <a className="button quiet" href={formatRunPath(runId)}>
              See the run
            </a>
          )}
          <button type="button" className="button" onClick={() => navigate(route`#/chat/${name}/${createId()}`)}>
            <SquarePen /> New chat
          </button>
        </div>
      </header>
      <QueryView query={definitions}>
        {() => (
          <QueryView query={chat.history}>
            {() => (
              <>
                <div className="chat-log" role="log" aria-label="Messages" aria-busy={chat.isBusy}>
                  {chat.messages.length === 0 && (
                    <Message icon={MessageSquare} title="No messages yet">
                      The chat is a run, so it is still here after a reload or a restart.
                    </Message>
                  )}
                  {chat.messages.map((message) => (
                    <MessageView key={message.id} message={message} runId={runId} onClosed={chat.resume} />
                  ))}
                  {chat.notice && <Alert tone="warning">{chat.notice}</Alert>}
                  {chat.isBusy && <i className="typing" />}
                </div>
                <Composer
                  chat={chat}
                  inputSchema={needsInput && chat.messages.length === 0 ? (input as Schema) : undefined}
                />
              </>
            )}
          </QueryView>
        )}
      </QueryView>
    </div>
  );
}
