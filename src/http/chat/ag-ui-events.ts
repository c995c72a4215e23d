// Writes a chat in the forms of AG-UI: its history as messages, a turn as events, and requests as interrupts.

import type { ChatCall, ChatReply, ChatRequest, ChatTurn, TurnItem } from './chat-log.js';
import type { TurnUpdate } from './turn-tracker.js';
import { toResultText } from './ui-messages.js';

type AgUiEvent = { type: string } & Record<string, unknown>;

export interface AgUiRun {
  threadId: string;
  runId: string;
}

const getResultId = ({ id }: ChatCall): string => `${id}-result`;

/** Lists the chat's messages. With `end`, the list stops before that reply, or after that turn's user message. */
export function createSnapshot(turns: ChatTurn[], end?: ChatTurn | ChatReply): AgUiEvent {
  const entries = turns.flatMap((turn): (ChatTurn | TurnItem)[] => [turn, ...turn.items]);
  const count = end === undefined ? entries.length : entries.indexOf(end) + ('items' in end ? 1 : 0);
  return { type: 'MESSAGES_SNAPSHOT', messages: entries.slice(0, count).flatMap(toMessages) };
}

function toMessages(entry: ChatTurn | TurnItem): object[] {
  if ('items' in entry) return entry.message ? [{ id: entry.id, role: 'user', content: entry.message.text }] : [];
  if (entry.kind !== 'reply' || (entry.text.trim() === '' && entry.calls.length === 0)) return [];
  const toolCalls = entry.calls.map(({ id, name, args }) => ({
    id,
    type: 'function',
    function: { name, arguments: JSON.stringify(args) },
  }));
  return [
    { id: entry.id, role: 'assistant', content: entry.text.trim(), ...(toolCalls.length > 0 && { toolCalls }) },
    ...entry.calls.flatMap((call) =>
      call.outcome
        ? [{ id: getResultId(call), role: 'tool', toolCallId: call.id, content: toResultText(call.outcome.result) }]
        : [],
    ),
  ];
}

function toInterrupt({ request, toolCallId }: ChatRequest): object {
  const { id, kind, message, options, freeText, expiresAt } = request;
  const comment = { type: 'string' };
  const responseSchema =
    kind === 'approval'
      ? {
          type: 'object',
          required: ['approved'],
          properties: { approved: { type: 'boolean' }, editedArgs: { type: 'object' }, comment },
        }
      : {
          type: 'object',
          required: ['decision'],
          properties: { decision: { type: 'string', ...(!freeText && { enum: options }) }, comment, data: {} },
        };
  return {
    id,
    reason: kind === 'approval' ? 'tool_call' : 'input_required',
    message,
    toolCallId,
    responseSchema,
    expiresAt,
    metadata: { request },
  };
}

export async function* toAgUiEvents(
  run: AgUiRun,
  updates: AsyncIterable<TurnUpdate>,
  getTurns: () => ChatTurn[],
): AsyncGenerator<AgUiEvent> {
  let isInText = false;
  for await (const update of updates) {
    if (isInText && (update.type === 'restart' || update.type === 'reply-end')) {
      isInText = false;
      yield { type: 'TEXT_MESSAGE_END', messageId: update.reply.id };
    }
    switch (update.type) {
      case 'reply-start':
        break;
      case 'text':
        if (!isInText) yield { type: 'TEXT_MESSAGE_START', messageId: update.reply.id, role: 'assistant' };
        isInText = true;
        yield { type: 'TEXT_MESSAGE_CONTENT', messageId: update.reply.id, delta: update.delta };
        break;
      case 'restart':
        yield createSnapshot(getTurns(), update.reply);
        break;
      case 'reply-end':
        for (const { id: toolCallId, name, args } of update.reply.calls) {
          yield { type: 'TOOL_CALL_START', toolCallId, toolCallName: name, parentMessageId: update.reply.id };
          yield { type: 'TOOL_CALL_ARGS', toolCallId, delta: JSON.stringify(args) };
          yield { type: 'TOOL_CALL_END', toolCallId };
        }
        break;
      case 'result': {
        const { call, outcome } = update;
        yield {
          type: 'TOOL_CALL_RESULT',
          messageId: getResultId(call),
          toolCallId: call.id,
          role: 'tool',
          content: toResultText(outcome.result),
        };
        break;
      }
      case 'published':
        yield { type: 'CUSTOM', name: update.name, value: update.data ?? null };
        break;
      case 'waiting':
        yield {
          type: 'CUSTOM',
          name: 'request',
          value: { ...update.item.request, isOpen: update.item.isOpen, decision: update.item.decision },
        };
        break;
      case 'notice':
        yield { type: 'CUSTOM', name: 'notice', value: update.message };
        break;
      case 'pause':
        yield {
          type: 'RUN_FINISHED',
          ...run,
          outcome: { type: 'interrupt', interrupts: update.items.map(toInterrupt) },
        };
        break;
      case 'end':
        yield update.error
          ? { type: 'RUN_ERROR', ...update.error }
          : { type: 'RUN_FINISHED', ...run, outcome: { type: 'success' } };
        break;
    }
  }
}
