// A chat's messages in the form of the AI SDK's UI messages, and how a chunk of its stream changes the reply.
import type { Json } from '../../src/json/json.js';

export interface Part {
  /** `text`, `step-start`, or a name after `tool-` or `data-`. */
  type: string;
  id?: string;
  text?: string;
  data?: Json;
  toolCallId?: string;
  state?: string;
  input?: Json;
  output?: Json;
  errorText?: string;
  approvalId?: string;
}

export interface ChatMessage {
  id: string;
  role: 'user' | 'assistant';
  parts: Part[];
  metadata?: { error?: { message: string } };
}

export interface Chunk extends Part {
  messageId?: string;
  delta?: string;
  toolName?: string;
  transient?: boolean;
}

export function applyChunk(reply: ChatMessage, chunk: Chunk): ChatMessage {
  const { parts } = reply;
  const { type, id, toolCallId } = chunk;
  const add = (part: Part): ChatMessage => ({ ...reply, parts: [...parts, part] });
  const update = (matches: (part: Part) => boolean, change: (part: Part) => Partial<Part>): ChatMessage => ({
    ...reply,
    parts: parts.map((part) => (matches(part) ? { ...part, ...change(part) } : part)),
  });
  const updateCall = (changes: Partial<Part>): ChatMessage =>
    update(
      (part) => part.toolCallId === toolCallId,
      () => changes,
    );
  switch (type) {
    case 'start':
      return { id: chunk.messageId ?? '', role: 'assistant', parts: [] };
    case 'start-step':
      return add({ type: 'step-start' });
    case 'reset-step':
      return { ...reply, parts: parts.slice(0, parts.findLastIndex((part) => part.type === 'step-start') + 1) };
    case 'text-start':
      return add({ type: 'text', id, text: '' });
    case 'text-delta':
      return update(
        (part) => part.type === 'text' && part.id === id,
        ({ text = '' }) => ({ text: text + (chunk.delta ?? '') }),
      );
    case 'tool-input-available':
      return add({ type: `tool-${chunk.toolName}`, toolCallId, input: chunk.input, state: 'input-available' });
    case 'tool-approval-request':
      return updateCall({ state: 'approval-requested', approvalId: chunk.approvalId });
    case 'tool-output-available':
    case 'tool-output-error':
    case 'tool-output-denied':
      return updateCall({ state: type.slice('tool-'.length), output: chunk.output, errorText: chunk.errorText });
    case 'error':
      return { ...reply, metadata: { error: { message: chunk.errorText ?? '' } } };
    default:
      if (!type.startsWith('data-') || chunk.transient) return reply;
      return id && parts.some((part) => part.id === id)
        ? update(
            (part) => part.id === id,
            () => chunk,
          )
        : add(chunk);
  }
}

/** A later message with the same id takes the place of the earlier one. */
export function mergeMessages(messages: ChatMessage[]): ChatMessage[] {
  return [...new Map(messages.map((message) => [message.id, message])).values()];
}
