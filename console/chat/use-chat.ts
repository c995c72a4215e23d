// Holds one chat: the history from the server, and the turn that is under way.
import { type UseQueryResult, useQuery } from '@tanstack/react-query';
import { useCallback, useEffect, useRef, useState } from 'react';
import type { Json } from '../../src/json/json.js';
import { ApiError, type ApiRequest, fetchApi, fetchJson, keepConnected, readEvents, route } from '../api/fetch-api.js';
import { applyChunk, type ChatMessage, type Chunk, mergeMessages } from './chat-messages.js';

interface History {
  /** Absent before the first message. */
  runId?: string;
  messages: ChatMessage[];
}

export interface Chat {
  history: UseQueryResult<History>;
  messages: ChatMessage[];
  isBusy: boolean;
  error?: Error;
  /** Why the turn is not moving, such as that no worker runs. */
  notice?: string;
  /** Resolves when the server has the message. Sending the same message again does no harm. */
  send(message: ChatMessage, input: Json | undefined): Promise<void>;
  resume(): void;
  stop(): void;
}

/** This version of the stream replaces a reply that a worker's death has cut off. */
const HEADERS = { 'evercrew-ai-sdk': '7' };

export function useChat(name: string, id: string): Chat {
  const path = route`/chat/${name}/${id}`;
  const history = useQuery({
    queryKey: [path],
    queryFn: () =>
      fetchJson<History>(path).catch((error: unknown): History => {
        if (error instanceof ApiError && error.code === 'unknown_chat') return { messages: [] };
        throw error;
      }),
  });
  const [reply, setReply] = useState<ChatMessage>();
  const [sent, setSent] = useState<ChatMessage[]>([]);
  const [turn, setTurn] = useState<Pick<Chat, 'isBusy' | 'error' | 'notice'>>({ isBusy: false });
  const connection = useRef<AbortController>(undefined);
  const { refetch } = history;

  /** Follows the latest turn until it ends or pauses for an approval. `post` first sends a message. */
  const follow = useCallback(
    async (post?: ApiRequest): Promise<void> => {
      connection.current?.abort();
      const { signal } = (connection.current = new AbortController());
      let response = post && (await fetchApi(route`/chat/${name}`, { ...post, headers: HEADERS, signal }));
      let hasRetried = false;
      const read = async (): Promise<void> => {
        const opened = response ?? (await fetchApi(`${path}/stream`, { headers: HEADERS, signal }));
        response = undefined;
        setTurn({ isBusy: opened.status !== 204 });
        let current: ChatMessage = { id: '', role: 'assistant', parts: [] };
        for await (const chunk of readEvents<Chunk>(opened, signal)) {
          current = applyChunk(current, chunk);
          setReply(current);
          setTurn({ isBusy: true, notice: chunk.type === 'data-notice' ? (chunk.data as string) : undefined });
        }
        if (current.parts.some(({ state }) => state === 'approval-requested')) return;
        // A stream also ends with an error when its server shuts down. The history has only the turns that have ended.
        const { messages = [] } = (await refetch({ throwOnError: true })).data ?? {};
        if (current.metadata?.error && !messages.some((message) => message.id === current.id) && !hasRetried) {
          hasRetried = true;
          throw new ApiError(0, 'stream_ended', current.metadata.error.message);
        }
        if (!current.metadata?.error) setReply(undefined);
        setTurn({ isBusy: false });
      };
      void keepConnected(signal, read, (error) => {
        if (!(error instanceof ApiError && error.isTransient)) setTurn({ isBusy: false, error });
      });
    },
    [name, path, refetch],
  );

  const hasBegun = history.data?.runId !== undefined;
  useEffect(() => {
    if (hasBegun && !connection.current) void follow();
  }, [hasBegun, follow]);
  useEffect(() => () => connection.current?.abort(), []);

  const known = history.data?.messages ?? [];
  return {
    ...turn,
    history,
    messages: mergeMessages([
      ...known,
      ...sent.filter((message) => !known.some((other) => other.id === message.id)),
      ...(reply ? [reply] : []),
    ]),
    async send(message, input) {
      await follow({ json: { id, message, input } });
      setReply(undefined);
      setSent([{ ...message, parts: message.parts.filter(({ type }) => type === 'text') }]);
      void refetch();
    },
    resume: useCallback(() => void follow(), [follow]),
    stop() {
      fetchApi(`${path}/stop`, { method: 'POST' }).then(
        () => follow(),
        (error: Error) => setTurn({ ...turn, error }),
      );
    },
  };
}
