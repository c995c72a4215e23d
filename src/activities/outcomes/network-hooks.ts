// Attributes a process's outgoing traffic to the call that caused it, with no knowledge of any SDK. Node publishes
// `fetch` and `node:http` on diagnostics channels. It publishes neither socket writes nor, before version 22, HTTP/2
// streams, so those methods are wrapped. Outside a watched call each hook costs one lookup.

import { AsyncLocalStorage } from 'node:async_hooks';
import { subscribe } from 'node:diagnostics_channel';
import type { ClientRequest, IncomingMessage } from 'node:http';
import { type ClientHttp2Session, type ClientHttp2Stream, connect, type IncomingHttpHeaders } from 'node:http2';
import { Socket } from 'node:net';
import { PassThrough } from 'node:stream';
import { TLSSocket } from 'node:tls';
import {
  classifyHttpExchange,
  classifySocketExchange,
  type Exchange,
  type ExchangeState,
  type HttpFacts,
  type Traffic,
} from './traffic.js';

const watchedCall = new AsyncLocalStorage<Traffic | undefined>();
/** Their requests are watched as HTTP, which tells more than their bytes do. */
const fetchSockets = new WeakSet<Socket>();
let isInstalled = false;

/** Records in `traffic` what `work` sends, on new and pooled connections alike. */
export function watchTraffic<Result>(traffic: Traffic, work: () => Result): Result {
  if (!isInstalled) {
    isInstalled = true;
    hookFetch();
    hookHttp();
    hookHttp2();
    hookSockets();
  }
  return watchedCall.run(traffic, work);
}

/** For Evercrew's own work in the middle of a watched call, which says nothing about that call's outcome. */
export function withoutTrafficWatch<Result>(work: () => Result): Result {
  return getCurrentTraffic() ? watchedCall.run(undefined, work) : work();
}

/** For traffic that another process has had on behalf of the current call. */
export function reportExchange(exchange: Exchange): void {
  getCurrentTraffic()?.add(exchange, exchange);
}

function getCurrentTraffic(): Traffic | undefined {
  const traffic = watchedCall.getStore();
  return traffic?.isClosed ? undefined : traffic;
}

/** Nothing that is written to a socket leaves before it has connected and, with TLS, accepted the certificate. */
function whenConnected(socket: Socket, then: () => void): void {
  if (socket.destroyed) return;
  if (socket instanceof TLSSocket && !socket.authorized && !socket.authorizationError)
    socket.once('secureConnect', then);
  else if (socket.connecting) socket.once('connect', then);
  else then();
}

interface UndiciMessage {
  request: { origin: unknown; method: string; path: string; upgrade?: string | null };
  socket: Socket;
  response: { statusCode: number };
}

function hookFetch(): void {
  // Only the first message of a request comes in its caller's context. The rest come in that of its connection.
  const requests = new WeakMap<object, { traffic: Traffic; facts: HttpFacts }>();
  const on = (name: string, listener: (message: UndiciMessage) => void): void =>
    subscribe(`undici:${name}`, (message) => listener(message as UndiciMessage));
  const update = (request: object, change: Partial<HttpFacts>): Traffic | undefined => {
    const known = requests.get(request);
    if (known) Object.assign(known.facts, change);
    return known?.traffic;
  };
  const isTunnel = ({ method, upgrade }: UndiciMessage['request']): boolean => method === 'CONNECT' || Boolean(upgrade);

  on('request:create', ({ request }) => {
    const traffic = getCurrentTraffic();
    if (!traffic || isTunnel(request)) return;
    const facts: HttpFacts = { method: request.method, path: request.path, sent: false, complete: false };
    requests.set(request, { traffic, facts });
    traffic.add(request, {
      label: `a ${request.method} to ${String(request.origin)}`,
      state: () => classifyHttpExchange(facts),
    });
  });
  on('client:sendHeaders', ({ request, socket }) => {
    if (isTunnel(request)) return;
    fetchSockets.add(socket);
    update(request, { sent: true });
  });
  on('request:headers', ({ request, response: { statusCode } }) => {
    if (statusCode >= 200) update(request, { sent: true, status: statusCode });
  });
  on('request:trailers', ({ request }) => update(request, { complete: true })?.end(request));
  on('request:error', ({ request }) => requests.get(request)?.traffic.end(request));
}

function hookHttp(): void {
  const responses = new WeakMap<ClientRequest, IncomingMessage>();
  // A 'response' listener would change how Node treats a request that has no other.
  subscribe('http.client.response.finish', (message) => {
    const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
    responses.set(request, response);
  });
  subscribe('http.client.request.start', (message) => {
    const { request } = message as { request: ClientRequest };
    const { method, path, host, socket } = request;
    const traffic = getCurrentTraffic();
    if (!traffic || !socket || method === 'CONNECT' || request.hasHeader('upgrade')) return;
    // The request has just been written to the socket, where it was taken for some other protocol.
    traffic.discard(socket);
    let sent = false;
    whenConnected(socket, () => (sent = true));
    const state = (): ExchangeState => {
      const { statusCode: status, complete = false } = responses.get(request) ?? {};
      return classifyHttpExchange({ method, path, sent, status, complete });
    };
    traffic.add(request, { label: `a ${method} to ${host}`, state });
    request.once('close', () => traffic.end(request));
  });
}

function hookHttp2(): void {
  // Node does not export the class of client sessions. This one runs on a stream in memory, and connects nowhere.
  const sample = connect('http://localhost', { createConnection: () => new PassThrough() }).on('error', () => {});
  const prototype = Object.getPrototypeOf(sample) as ClientHttp2Session;
  sample.destroy();
  const request = Reflect.get(prototype, 'request');
  prototype.request = function (this: ClientHttp2Session, ...args: Parameters<typeof request>) {
    const stream = request.apply(this, args);
    const traffic = getCurrentTraffic();
    if (traffic) watchStream(traffic, stream);
    return stream;
  };
}

function watchStream(traffic: Traffic, stream: ClientHttp2Stream): void {
  const header = (name: string): string => String(stream.sentHeaders?.[name] ?? '');
  const facts: HttpFacts = {
    method: header(':method'),
    path: header(':path'),
    isGrpc: header('content-type').startsWith('application/grpc'),
    sent: !stream.pending,
    complete: false,
  };
  const read = (headers: IncomingHttpHeaders): void => {
    if (headers[':status'] !== undefined) facts.status = Number(headers[':status']);
    if (headers['grpc-status'] !== undefined) facts.grpcCode = Number(headers['grpc-status']);
  };
  traffic.add(stream, { label: `a request to ${header(':authority')}`, state: () => classifyHttpExchange(facts) });
  stream.once('ready', () => (facts.sent = true));
  stream.once('response', read).once('trailers', read);
  stream.once('end', () => (facts.complete = !stream.rstCode));
  stream.once('close', () => traffic.end(stream));
}

/** A connection whose protocol is unknown. All that can be told is whether anything came back after the last write. */
class SocketExchange implements Exchange {
  label = 'a message';
  #connected = false;
  #bytesReadAtWrite = 0;
  #bytesWritten = 0;

  constructor(private readonly socket: Socket) {
    whenConnected(socket, () => {
      this.#connected = true;
      if (socket.remoteAddress) this.label = `a message to ${socket.remoteAddress}:${socket.remotePort}`;
    });
  }

  recordWrite(bytes: number): void {
    this.#bytesWritten = this.#unansweredBytes + bytes;
    this.#bytesReadAtWrite = this.socket.bytesRead;
  }

  state(): ExchangeState {
    const { errored, bytesRead } = this.socket;
    const facts = { connected: this.#connected, broken: Boolean(errored), bytesRead };
    return classifySocketExchange({ ...facts, unansweredBytes: this.#unansweredBytes });
  }

  get #unansweredBytes(): number {
    return this.socket.bytesRead > this.#bytesReadAtWrite ? 0 : this.#bytesWritten;
  }
}

function hookSockets(): void {
  for (const name of ['write', 'end'] as const) {
    const original = Reflect.get(Socket.prototype, name) as (...args: unknown[]) => unknown;
    Reflect.set(Socket.prototype, name, function (this: Socket, ...args: unknown[]): unknown {
      const traffic = getCurrentTraffic();
      if (traffic) recordSocketWrite(traffic, this, args[0]);
      return original.apply(this, args);
    });
  }
}

function recordSocketWrite(traffic: Traffic, socket: Socket, chunk: unknown): void {
  const bytes = typeof chunk === 'string' || chunk instanceof Uint8Array ? chunk.length : 0;
  // Standard output and a child's standard input are sockets too, and no answer is due on them.
  const isOneWay = !socket.readable || 'fd' in socket;
  if (bytes === 0 || isOneWay || fetchSockets.has(socket)) return;
  const known = traffic.get(socket);
  const exchange = known instanceof SocketExchange ? known : new SocketExchange(socket);
  exchange.recordWrite(bytes);
  traffic.add(socket, exchange);
}
