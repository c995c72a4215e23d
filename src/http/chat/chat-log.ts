// Folds a run's parts into the turns of a chat. Both the history and the live streams are read from this one state.

import { isRecord, type Json } from '../../json/json.js';
import type { RunError } from '../../protocol/failure.js';
import { type FileRef, findFileRefs } from '../../protocol/file-refs.js';
import { DUPLICATE_MESSAGE_REASON, type PendingRequest } from '../../protocol/requests.js';
import type { StreamPart, ToolCall } from '../../protocol/stream-parts.js';
import type { ChatTarget } from './chat-target.js';

export interface ChatCall extends ToolCall {
  /** The latest request for this call's approval. */
  approval?: ChatRequest;
  outcome?: { result: Json; failed?: boolean };
}

export interface ChatReply {
  kind: 'reply';
  id: string;
  source: string;
  text: string;
  calls: ChatCall[];
  isComplete: boolean;
  stopped?: boolean;
}

export interface ChatRequest {
  kind: 'request';
  request: PendingRequest;
  /** Set for an approval. */
  toolCallId?: string;
  isOpen: boolean;
  decision?: string;
}

export type TurnItem = ChatReply | ChatRequest | { kind: 'published'; name: string; data?: Json };

export interface ChatTurn {
  /** The id of the user's message. */
  id: string;
  /** Absent for what a flow does before its first message. */
  message?: { text: string; files: FileRef[] };
  items: TurnItem[];
  hasEnded: boolean;
  error?: RunError;
}

const NO_RESULT = 'The turn ended before this call returned.';

export const listCalls = ({ items }: ChatTurn): ChatCall[] =>
  items.flatMap((item) => (item.kind === 'reply' ? item.calls : []));
export const listRequests = ({ items }: ChatTurn): ChatRequest[] => items.filter((item) => item.kind === 'request');

export class ChatLog {
  readonly turns: ChatTurn[] = [{ id: 'opening', items: [], hasEnded: false }];
  /** Why the run ignored a message, by the message's id. */
  readonly ignored = new Map<string, string>();
  /** Set once the run has ended. */
  ending: { error?: RunError } | undefined;
  readonly #replies = new Map<string, ChatReply>();
  readonly #calls = new Map<string, ChatCall>();
  readonly #requests = new Map<string, ChatRequest>();

  constructor(private readonly target: Pick<ChatTarget, 'receive' | 'speakers'>) {}

  get latestTurn(): ChatTurn {
    return this.turns.at(-1) as ChatTurn;
  }

  findTurn(messageId: string): ChatTurn | undefined {
    return this.turns.findLast(({ id, message }) => message && id === messageId);
  }

  add(part: StreamPart): void {
    const turn = this.latestTurn;
    switch (part.type) {
      case 'message':
        if (part.name === this.target.receive.name) this.#beginTurn(part.id, part.data);
        return;
      case 'message-ignored':
        if (part.reason !== DUPLICATE_MESSAGE_REASON) this.ignored.set(part.id, part.reason);
        return;
      case 'reply-start':
        if (this.target.speakers.includes(part.source)) this.#beginReply(part.reply, part.source);
        return;
      case 'text':
      case 'reply':
        return this.#updateReply(part);
      case 'tool-result': {
        const call = this.#calls.get(part.toolCallId);
        if (call) call.outcome = { result: part.result, failed: part.failed };
        return;
      }
      case 'request':
        return this.#openRequest(part.request);
      case 'request-closed':
        return this.#closeRequest(part.request, part.decision);
      case 'published':
        turn.items.push({ kind: 'published', name: part.name, data: part.data });
        return;
      case 'step-failed':
        if (this.target.speakers.includes(part.source)) turn.error = part.error;
        return;
      case 'turn-end':
        if (part.name === this.target.receive.name) endTurn(turn);
        return;
      case 'run-end':
        this.ending = { error: part.error };
        if (!turn.hasEnded) turn.error = part.error ?? turn.error;
        return endTurn(turn);
    }
  }

  #beginTurn(id: string, data: Json | undefined): void {
    endTurn(this.latestTurn);
    const text =
      isRecord(data) && typeof data.text === 'string'
        ? data.text
        : typeof data === 'string'
          ? data
          : JSON.stringify(data ?? null);
    this.turns.push({ id, message: { text, files: findFileRefs(data) }, items: [], hasEnded: false });
  }

  #beginReply(id: string, source: string): void {
    const { items } = this.latestTurn;
    // The model call of the step's earlier reply has failed, and this one takes its place.
    for (const item of items)
      if (item.kind === 'reply' && item.source === source && !item.isComplete)
        Object.assign(item, { text: '', isComplete: true });
    const reply: ChatReply = { kind: 'reply', id, source, text: '', calls: [], isComplete: false };
    this.#replies.set(id, reply);
    items.push(reply);
  }

  #updateReply(part: Extract<StreamPart, { type: 'text' | 'reply' }>): void {
    const reply = this.#replies.get(part.reply);
    if (!reply) return;
    if (part.type === 'text') {
      if (!reply.isComplete) reply.text = part.replaces ? part.text : reply.text + part.text;
      return;
    }
    Object.assign(reply, {
      text: part.text,
      calls: part.toolCalls.map((call) => ({ ...call })),
      isComplete: true,
      stopped: part.stopped,
    });
    for (const call of reply.calls) this.#calls.set(call.id, call);
    this.latestTurn.error = undefined;
  }

  /** A chat client shows an approval as a part of a tool call, so an approval of any other call gets one made for it. */
  #openRequest(request: PendingRequest): void {
    const { items } = this.latestTurn;
    const known = this.#requests.get(request.id);
    if (known) return void Object.assign(known, { request, isOpen: true });
    const item: ChatRequest = { kind: 'request', request, isOpen: true };
    if (request.kind === 'approval') {
      const call = this.#calls.get(request.toolCallId ?? '') ?? {
        id: request.id,
        name: request.tool ?? '',
        args: request.args ?? {},
      };
      if (!this.#calls.has(call.id))
        items.push({
          kind: 'reply',
          id: request.id,
          source: request.source,
          text: '',
          calls: [call],
          isComplete: true,
        });
      this.#calls.set(call.id, call);
      call.approval = item;
      item.toolCallId = call.id;
    }
    this.#requests.set(request.id, item);
    items.push(item);
  }

  #closeRequest(id: string, decision: string | undefined): void {
    const item = this.#requests.get(id);
    if (item) Object.assign(item, { isOpen: false, decision });
    const madeCall = this.#calls.get(id);
    if (madeCall && decision !== undefined) madeCall.outcome = { result: { decision }, failed: decision !== 'approve' };
  }
}

function endTurn(turn: ChatTurn): void {
  if (turn.hasEnded) return;
  turn.hasEnded = true;
  for (const item of turn.items) if (item.kind === 'reply') item.isComplete = true;
  for (const call of listCalls(turn)) call.outcome ??= { result: NO_RESULT, failed: true };
}
