// A model provider and a shop for the chaos suite. It records every call, independently of Evercrew's own receipts.
import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { PROPOSED_AMOUNT } from './orders.js';

interface Chat {
  messages: { role: string; content: unknown }[];
}

export interface ToolRequest {
  /** The name of a tool, or of its undo. */
  tool: string;
  order: string;
  amount: number;
  /** In an undo: what the service answered to the effect. */
  ticket?: string;
  key: string;
  /** When the tool's function was entered, by the clock that this process shares with the workers. */
  begunAt: number;
}

export interface LoggedCall {
  order: string;
  at: number;
  worker: number;
}

export interface ModelCall extends LoggedCall {
  turn: number;
  /** Its conversation had already gone past this turn. */
  overtaken: boolean;
}

export type EffectCall = LoggedCall & ToolRequest;

/** An HTTP status, a connection that drops, or one that drops only after the client has given up. */
type ReplyFault = number | 'reset' | 'silence';

/** A call that has arrived and has no reply yet. A listener may change the reply. */
export interface IncomingCall {
  order: string;
  worker: number;
  /** `model`, `price` or the name of a tool or an undo. */
  what: string;
  isHit: boolean;
  failWith(fault: ReplyFault): void;
  /** Adds these fields to the reply, which waits for them. */
  replyWith(body: Promise<object>): void;
}

type Reply = [status: number, body: unknown];

/** Long enough for faults to catch calls in flight. */
const LATENCY_MS = 150;
/** Longer than the payment client waits. */
const SILENCE_MS = 5500;
/** What the clerk calls in each turn, before it answers. */
const SCRIPT = ['reserve', 'notify'];

export class RecordingService extends EventEmitter<{ call: [IncomingCall] }> {
  /** How often each effect or undo took place, by `order/tool`. */
  readonly effects = new Map<string, number>();
  /** The service's answer to each effect, by `order/tool`. */
  readonly tickets = new Map<string, string>();
  /** The amounts that the operator has approved, by `order/tool`. */
  readonly approved = new Map<string, number>();
  readonly unapproved: string[] = [];
  /** The model calls that were not refused, and so would be paid for. */
  readonly modelCalls = new Set<ModelCall>();
  readonly effectCalls: EffectCall[] = [];
  /** The questions of `reconcile`. */
  readonly lookups: { order: string; tool: string; at: number }[] = [];
  deduplicated = 0;
  #replies = 0;
  readonly #paymentKeys = new Set<unknown>();
  readonly #keys = new Set<string>();
  readonly #turnsSeen = new Map<string, number>();
  // A frozen worker must not find its idle connection closed, which would be a fault that nobody counted.
  readonly #server = createServer({ keepAliveTimeout: 600_000 }, (request, response) => {
    this.#serve(request).then(
      ([status, body]) =>
        response
          .writeHead(status, { 'content-type': 'application/json' })
          .end(typeof body === 'string' ? body : JSON.stringify(body)),
      () => response.destroy(),
    );
  });

  async listen(): Promise<string> {
    // Every fault that waits for a call is a listener.
    this.setMaxListeners(0);
    await once(this.#server.listen(0, '127.0.0.1'), 'listening');
    return `http://127.0.0.1:${(this.#server.address() as AddressInfo).port}`;
  }

  close(): void {
    this.#server.close().closeAllConnections();
  }

  async #serve(request: IncomingMessage): Promise<Reply> {
    const content = await readText(request);
    // Each worker's API key is its process id.
    const worker = Number(request.headers.authorization?.replace('Bearer ', ''));
    if (request.url === '/v1/charges') return this.#charge(new URLSearchParams(content), request, worker);
    const body = JSON.parse(content) as ToolRequest & Chat;
    const { order, tool } = body;
    if (request.url === '/effect') return this.#act(body, worker);
    if (request.url === '/price') return this.#reply({ order, worker, what: 'price' }, { cents: 900 });
    if (request.url !== '/lookup') return this.#chat(body, worker);
    this.lookups.push({ order, tool, at: Date.now() });
    const ticket = this.tickets.get(`${order}/${tool}`);
    return [200, { happened: ticket !== undefined, result: { ticket } }];
  }

  /** Announces a call, and replies after the usual latency in the way that the listeners have chosen. */
  async #reply(call: Pick<IncomingCall, 'order' | 'worker' | 'what'>, usual: object): Promise<Reply> {
    const chosen: { fault?: ReplyFault; body?: Promise<object> } = {};
    this.emit('call', {
      ...call,
      isHit: false,
      failWith: (fault) => void (chosen.fault = fault),
      replyWith: (body) => void (chosen.body = body),
    });
    await sleep(LATENCY_MS);
    const { fault, body } = chosen;
    if (fault === undefined) return [200, { ...usual, ...(await body) }];
    if (fault === 502) return [502, '<h1>Bad Gateway</h1>'];
    if (typeof fault === 'number') return [fault, { error: { message: 'The chaos suite refuses this call.' } }];
    if (fault === 'silence') await sleep(SILENCE_MS);
    throw new Error('The connection drops.');
  }

  /** Stripe's client may repeat a request within one call. That is not a second effect, and it gets no answer either. */
  async #charge(form: URLSearchParams, { headers }: IncomingMessage, worker: number): Promise<Reply> {
    const paymentKey = headers['idempotency-key'];
    if (this.#paymentKeys.has(paymentKey)) throw new Error('The connection drops.');
    this.#paymentKeys.add(paymentKey);
    const read = (name: keyof ToolRequest) => form.get(`metadata[${name}]`) ?? '';
    const request = { tool: read('tool'), order: read('order'), key: read('key'), begunAt: Number(read('begunAt')) };
    return this.#act({ ...request, amount: Number(form.get('amount')) }, worker);
  }

  /** Only `reserve` honours its key. Any other call that arrives takes effect, as at a service that cannot tell. */
  #act(request: ToolRequest, worker: number): Promise<Reply> {
    const { tool, order, key } = request;
    const name = `${order}/${tool}`;
    if (tool === 'reserve' && this.#keys.has(key)) this.deduplicated++;
    else this.effects.set(name, (this.effects.get(name) ?? 0) + 1);
    this.#keys.add(key);
    if (!this.tickets.has(name)) this.tickets.set(name, `ticket-${this.tickets.size}`);
    this.effectCalls.push({ ...request, worker, at: Date.now() });
    if ((tool === 'notify' || tool === 'charge') && !this.approved.has(name)) this.unapproved.push(name);
    return this.#reply({ order, worker, what: tool }, { ticket: this.tickets.get(name) });
  }

  async #chat({ messages }: Chat, worker: number): Promise<Reply> {
    const order = /Prepare \[(.+?)\]/.exec(JSON.stringify(messages))?.[1] ?? '';
    const turn = messages.filter(({ role }) => role === 'assistant').length;
    const overtaken = turn < (this.#turnsSeen.get(order) ?? 0);
    if (!overtaken) this.#turnsSeen.set(order, turn);
    const call = { order, turn, at: Date.now(), worker, overtaken };
    this.modelCalls.add(call);

    const id = `reply-${this.#replies++}`;
    const name = SCRIPT[turn];
    const args = JSON.stringify({ order, amount: PROPOSED_AMOUNT });
    const calls = name && [{ id, type: 'function', function: { name, arguments: args } }];
    const message = { role: 'assistant', content: name ? null : `Prepared, in ${id}.`, tool_calls: calls };
    const choices = [{ index: 0, message, finish_reason: name ? 'tool_calls' : 'stop' }];
    const completion = { id, model: 'chaos', choices, usage: { prompt_tokens: 10, completion_tokens: 1 } };
    let reply: Reply | undefined;
    try {
      return (reply = await this.#reply({ order, worker, what: 'model' }, completion));
    } finally {
      if (reply?.[0] !== 200) this.modelCalls.delete(call);
    }
  }
}
