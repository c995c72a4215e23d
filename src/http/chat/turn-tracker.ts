// Compares a turn with what one connection has sent of it, and lists what to send next. A client that reconnects gets
// a new tracker, which is why a resumed stream neither lacks nor repeats anything.

import type { Json } from '../../json/json.js';
import type { RunError } from '../../protocol/failure.js';
import { type ChatCall, type ChatReply, type ChatRequest, type ChatTurn, listCalls, listRequests } from './chat-log.js';

export type TurnUpdate =
  | { type: 'reply-start' | 'reply-end'; reply: ChatReply }
  | { type: 'text'; reply: ChatReply; delta: string }
  /** The text that was sent of this reply is void, because its model call was made again and has said something else. */
  | { type: 'restart'; reply: ChatReply }
  | { type: 'result'; call: ChatCall; outcome: NonNullable<ChatCall['outcome']> }
  | { type: 'published'; name: string; data?: Json }
  /** The turn waits, or has waited, for someone other than the caller. */
  | { type: 'waiting'; item: ChatRequest }
  | { type: 'notice'; message: string }
  /** The caller must answer these requests. This is the last update of the connection. */
  | { type: 'pause'; items: ChatRequest[] }
  | { type: 'end'; error?: RunError };

/** What a client has already, when it goes on with a turn after answering some of its requests. */
export interface Continuation {
  answered: string[];
  /** The ids of the tool calls whose results the client has. */
  results: string[];
}

export class TurnTracker {
  #index = 0;
  /** The text that has been sent of the reply at `#index`, once that reply has been started. */
  #sentText: string | undefined;
  #hasSkipped = false;
  readonly #sentResults: Set<string>;
  readonly #shownAsOpen = new Map<string, boolean>();

  constructor(
    private readonly canAnswer: (item: ChatRequest) => boolean,
    private readonly continuation: Continuation = { answered: [], results: [] },
  ) {
    this.#sentResults = new Set(continuation.results);
  }

  *listUpdates(turn: ChatTurn): Generator<TurnUpdate> {
    const { items } = turn;
    const { answered } = this.continuation;
    if (!this.#hasSkipped) this.#skipWhatClientHas(turn);

    yield* this.#listResults(turn);
    for (let item = items[this.#index]; item; item = items[this.#index]) {
      if (item.kind === 'published') yield { type: 'published', name: item.name, data: item.data };
      if (item.kind === 'reply') yield* this.#continueReply(item);
      if (item.kind === 'reply' && !item.isComplete) return;
      this.#index++;
      if (item.kind === 'reply') yield* this.#listResults(turn);
    }

    const requests = listRequests(turn);
    const toAnswer = requests.filter(
      (item) => item.isOpen && !turn.hasEnded && !answered.includes(item.request.id) && this.canAnswer(item),
    );
    for (const item of requests) {
      if (toAnswer.includes(item) || (this.#shownAsOpen.get(item.request.id) ?? false) === item.isOpen) continue;
      this.#shownAsOpen.set(item.request.id, item.isOpen);
      yield { type: 'waiting', item };
    }
    // A client sends its answers only when every other call of the reply has a result, so a call that waits for
    // someone else puts off the pause.
    const own = requests.filter(
      (item) => toAnswer.includes(item) || (item.isOpen && answered.includes(item.request.id)),
    );
    const isSettled = ({ id, outcome }: ChatCall): boolean =>
      outcome !== undefined || own.some(({ toolCallId }) => (toolCallId ?? id) === id);
    if (turn.hasEnded) yield { type: 'end', error: turn.error };
    else if (toAnswer.length > 0 && listCalls(turn).every(isSettled)) yield { type: 'pause', items: toAnswer };
  }

  #skipWhatClientHas(turn: ChatTurn): void {
    const { answered, results } = this.continuation;
    const hasResult = ({ id }: ChatCall): boolean => results.includes(id);
    const lastShown = turn.items.findLastIndex((item) =>
      item.kind === 'reply'
        ? item.calls.some(hasResult)
        : item.kind === 'request' && answered.includes(item.request.id),
    );
    this.#index = lastShown + 1;
    this.#hasSkipped = true;
  }

  *#continueReply(reply: ChatReply): Generator<TurnUpdate> {
    // The whole text is trimmed, so white space is sent only once something follows it.
    const text = reply.text.trim();
    if (this.#sentText === undefined) {
      if (text === '' && reply.calls.length === 0) return;
      yield { type: 'reply-start', reply };
    }
    let sent = this.#sentText ?? '';
    // A repeated model call may be about to say the same again. A stopped one may have sent more than was kept.
    const mayAgree = sent.startsWith(text) && (!reply.isComplete || reply.stopped === true);
    if (!text.startsWith(sent) && !mayAgree) {
      yield { type: 'restart', reply };
      sent = '';
    }
    if (text.length > sent.length) yield { type: 'text', reply, delta: text.slice(sent.length) };
    this.#sentText = reply.isComplete ? undefined : text.length > sent.length ? text : sent;
    if (reply.isComplete) yield { type: 'reply-end', reply };
  }

  *#listResults(turn: ChatTurn): Generator<TurnUpdate> {
    for (const call of listCalls({ ...turn, items: turn.items.slice(0, this.#index) })) {
      if (!call.outcome || this.#sentResults.has(call.id)) continue;
      this.#sentResults.add(call.id);
      yield { type: 'result', call, outcome: call.outcome };
    }
  }
}
