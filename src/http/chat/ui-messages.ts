// Writes a chat in the forms of Vercel's AI SDK: its history as UI messages, and a turn as a UI message stream.

import type { Json } from '../../json/json.js';
import type { ChatCall, ChatLog, ChatRequest, ChatTurn } from './chat-log.js';
import type { TurnUpdate } from './turn-tracker.js';

type UiValue = { type: string } & Record<string, unknown>;

const RESTARTED = 'The reply was interrupted, and is being written again. Resume the stream to replace its text.';

const getReplyMessageId = (userMessageId: string): string => `${userMessageId}-reply`;

export const toResultText = (result: Json): string => (typeof result === 'string' ? result : JSON.stringify(result));

const isRejected = ({ approval }: ChatCall): boolean => approval?.decision === 'reject';

function toRequestData({ request, isOpen, decision }: ChatRequest): UiValue {
  return { type: 'data-request', id: request.id, data: { ...request, isOpen, decision } };
}

/** A turn that is under way has no reply here, because resuming the stream sends that from its start. */
export function toUiMessages({ turns }: ChatLog): object[] {
  return turns.flatMap((turn) => {
    const { id, message, hasEnded, error } = turn;
    const parts = hasEnded ? listReplyParts(turn) : [];
    const said = message && [
      ...message.files.map((data) => ({ type: 'data-file', data })),
      { type: 'text', text: message.text },
    ];
    return [
      ...(said ? [{ id, role: 'user', parts: said }] : []),
      ...(parts.length > 0
        ? [{ id: getReplyMessageId(id), role: 'assistant', parts, ...(error && { metadata: { error } }) }]
        : []),
    ];
  });
}

function listReplyParts({ items }: ChatTurn): UiValue[] {
  return items.flatMap((item): UiValue[] => {
    if (item.kind === 'published') return [{ type: `data-${item.name}`, data: item.data ?? null }];
    if (item.kind === 'request') return [];
    const text = item.text.trim();
    const parts = [...(text === '' ? [] : [{ type: 'text', text, state: 'done' }]), ...item.calls.map(toToolPart)];
    return parts.length > 0 ? [{ type: 'step-start' }, ...parts] : [];
  });
}

function toToolPart(call: ChatCall): UiValue {
  const { result = null, failed } = call.outcome ?? {};
  const part = { type: `tool-${call.name}`, toolCallId: call.id, input: call.args };
  if (isRejected(call))
    return { ...part, state: 'output-denied', approval: { id: call.approval?.request.id, approved: false } };
  return failed
    ? { ...part, state: 'output-error', errorText: toResultText(result) }
    : { ...part, state: 'output-available', output: result };
}

/** Turns one connection's updates into chunks. `hasResetStep` says that the client is of version 7 or later. */
export async function* toUiChunks(
  messageId: string,
  updates: AsyncIterable<TurnUpdate>,
  hasResetStep: boolean,
): AsyncGenerator<UiValue> {
  let isInStep = false;
  let isInText = false;
  const calls: ChatCall[] = [];
  yield { type: 'start', messageId: getReplyMessageId(messageId) };
  for await (const update of updates) {
    // A client looks for answers only in the last step, so approvals of parallel steps must share one. A reply that is
    // being written needs its own, because a restart takes the whole step back.
    if (update.type === 'reply-start' && update.reply.isComplete && calls.some(({ approval }) => approval?.isOpen))
      continue;
    if (isInStep && ['reply-start', 'pause', 'end'].includes(update.type)) yield { type: 'finish-step' };
    switch (update.type) {
      case 'reply-start':
        isInStep = true;
        yield { type: 'start-step' };
        break;
      case 'text':
        if (!isInText) yield { type: 'text-start', id: update.reply.id };
        isInText = true;
        yield { type: 'text-delta', id: update.reply.id, delta: update.delta };
        break;
      case 'restart':
        // Version 6 can take no text back, and going on would show two replies as one.
        if (!hasResetStep) return yield { type: 'error', errorText: RESTARTED };
        isInText = false;
        yield { type: 'reset-step' };
        break;
      case 'reply-end':
        if (isInText) yield { type: 'text-end', id: update.reply.id };
        isInText = false;
        calls.push(...update.reply.calls);
        for (const { id, name, args } of update.reply.calls)
          yield { type: 'tool-input-available', toolCallId: id, toolName: name, input: args };
        break;
      case 'result': {
        const { call, outcome } = update;
        if (isRejected(call)) yield { type: 'tool-output-denied', toolCallId: call.id };
        else if (outcome.failed)
          yield { type: 'tool-output-error', toolCallId: call.id, errorText: toResultText(outcome.result) };
        else yield { type: 'tool-output-available', toolCallId: call.id, output: outcome.result };
        break;
      }
      case 'published':
        yield { type: `data-${update.name}`, data: update.data ?? null };
        break;
      case 'waiting':
        yield toRequestData(update.item);
        break;
      case 'notice':
        yield { type: 'data-notice', data: update.message, transient: true };
        break;
      case 'pause':
        for (const { request, toolCallId } of update.items)
          yield { type: 'tool-approval-request', approvalId: request.id, toolCallId };
        yield { type: 'finish', finishReason: 'tool-calls' };
        break;
      case 'end':
        yield update.error
          ? { type: 'error', errorText: update.error.message }
          : { type: 'finish', finishReason: 'stop' };
        break;
    }
  }
}
