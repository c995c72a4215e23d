// Calls the HTTP API. Every failure becomes an `ApiError`.
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { API_ROOT, getToken, setConnectionState } from './connection.js';

export class ApiError extends Error {
  /** `status` is 0 if no answer came. */
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }

  /** Whether asking again later may succeed. */
  get isTransient(): boolean {
    return this.status === 0 || this.status === 429 || this.status > 500;
  }
}

export interface ApiRequest {
  method?: 'POST';
  query?: Record<string, string | number | undefined>;
  json?: unknown;
  body?: FormData;
  headers?: Record<string, string>;
  signal?: AbortSignal;
}

/** A tag for a route's path, which escapes each value in it. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export function formatQuery(query: ApiRequest['query'] = {}): string {
  const pairs = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return pairs.length > 0 ? `?${new URLSearchParams(pairs).toString()}` : '';
}

function throwUnreachable(signal: AbortSignal | undefined): never {
  signal?.throwIfAborted();
  setConnectionState('disconnected');
  throw new ApiError(0, 'unreachable', 'The server cannot be reached.');
}

export async function fetchApi(path: string, { query, json, headers, ...init }: ApiRequest = {}): Promise<Response> {
  const token = getToken();
  const response = await fetch(`${location.origin}${API_ROOT}/v1${path}${formatQuery(query)}`, {
    ...init,
    ...(json !== undefined && { method: 'POST', body: JSON.stringify(json) }),
    headers: {
      ...(json !== undefined && { 'content-type': 'application/json' }),
      ...(token && { authorization: `Bearer ${token}` }),
      ...headers,
    },
  }).catch(() => throwUnreachable(init.signal));
  const { ok, status } = response;
  if (ok) {
    setConnectionState('connected');
    return response;
  }
  // A proxy's own error page is not JSON.
  const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
  if (status > 500 && !error) throwUnreachable(init.signal);
  setConnectionState(status === 401 ? 'signed-out' : 'connected');
  throw new ApiError(
    status,
    error?.code ?? 'unknown',
    error?.message ?? `The server answered with the status ${status}.`,
  );
}

export async function fetchJson<Value>(path: string, request: ApiRequest = {}): Promise<Value> {
  const response = await fetchApi(path, request);
  return (await response.json().catch(() => throwUnreachable(request.signal))) as Value;
}

/** Yields the data of each server-sent event. The browser's own EventSource could not send the token. */
export async function* readEvents<Value>(response: Response, signal: AbortSignal): AsyncGenerator<Value> {
  const reader = response.body
    ?.pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  while (reader) {
    const { done, value } = await reader.read().catch(() => throwUnreachable(signal));
    if (done || value.data === '[DONE]') return;
    if (value.event !== 'error') yield JSON.parse(value.data) as Value;
    else {
      const { error } = JSON.parse(value.data) as { error: { code: string; message: string } };
      throw new ApiError(503, error.code, error.message);
    }
  }
}

const RECONNECT_MS = 1500;

/** Calls `connect` again after each transient failure, until it returns or the signal aborts. */
export async function keepConnected(
  signal: AbortSignal,
  connect: () => Promise<void>,
  onError: (error: Error) => void,
): Promise<void> {
  while (!signal.aborted) {
    try {
      return await connect();
    } catch (error) {
      if (signal.aborted) return;
      onError(error as Error);
      if (!(error instanceof ApiError && error.isTransient)) return;
      await new Promise((resolve) => setTimeout(resolve, RECONNECT_MS));
    }
  }
}

/** `crypto.randomUUID` is missing on a page that is not served over TLS or from loopback. */
export function createId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(12)), (byte) => byte.toString(16).padStart(2, '0')).join('');
}
