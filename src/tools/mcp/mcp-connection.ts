// One session with an MCP server: the handshake, the list of tools, and tool calls. When a call fails, this module
// decides whether the server certainly did not act or the outcome is unknown, which the tool's receipt depends on.
import { setTimeout as sleep } from 'node:timers/promises';
import {
  type CallToolResult,
  Client,
  isInputRequiredResult,
  type Tool as ListedTool,
  ProtocolError,
  ProtocolErrorCode,
  SdkHttpError,
} from '@modelcontextprotocol/client';
import { type CallContext, OutcomeUnknownError } from '../../define/call-context.js';
import { toMs } from '../../define/options/duration.js';
import type { McpOptions } from '../../define/tools/mcp-server.js';
import { redactSecrets, redactSecretsInDescriptions } from '../../define/tools/redact-secrets.js';
import { EvercrewError } from '../../errors.js';
import { addTimeout, raceWithAbort } from '../../io/abort.js';
import { wasNeverSent } from '../../io/network/never-sent.js';
import { truncate } from '../../text.js';
import { describeRootCause } from '../http-response.js';
import { callSignal } from './authorized-fetch.js';
import { explainIncompatibility, isHandshakeDeclined, STATELESS_REVISION } from './handshake.js';
import { findCause, McpSetupError, TokenUnavailableError } from './mcp-errors.js';
import { CONNECTION_CLOSED, createTransportFactory, type TransportFactory } from './transport-factory.js';

export type { ListedTool };

type HandshakeMode = 'legacy' | { pin: string };

const MAX_LIST_PAGES = 200;
/** The list of tools expires because a server need not announce changes, and a server without sessions cannot. */
const TOOL_LIST_TTL_MS = 60_000;
/** The longest delay that a timer accepts. It turns the SDK's own timeouts off. */
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const TERMINATE_SESSION_TIMEOUT_MS = 1000;
const SSE_PROBE_TIMEOUT_MS = 2000;
const CONTINUATION_PAUSE_MS = 250;
const MAX_REASON_LENGTH = 1000;
/** The JSON-RPC error code with which a gateway reports that the server behind it did not answer in time. */
const REQUEST_TIMEOUT = -32001;
const INPUT_REMEDY = 'Evercrew cannot answer a server in mid-call, so give the tool what it needs in its arguments.';

/** A connection that stops being `usable` never recovers. The pool opens a new one. */
export class McpConnection {
  usable = true;
  readonly closed: Promise<void>;
  readonly #client = new Client({ name: 'evercrew', version: '1' });
  readonly #transport: ReturnType<TransportFactory['createTransport']>;
  #lastTools: ListedTool[] = [];
  #cachedTools?: Promise<ListedTool[]>;
  #listedAt = 0;
  #callsInFlight = 0;
  /** A stdio server's exit closes the transport, so such a server is pinged only after a call that it did not answer. */
  #needsPing = false;
  #closing?: Promise<void>;

  private constructor(
    private readonly options: McpOptions,
    private readonly transportFactory: TransportFactory,
    private readonly connectTimeoutMs: number,
  ) {
    this.#transport = transportFactory.createTransport();
    this.closed = new Promise((resolve) => {
      this.#client.onclose = () => {
        this.usable = false;
        resolve();
      };
    });
    this.#client.onerror = ({ message }) => {
      // The SDK has given up on a stream but leaves its calls waiting. Closing the connection fails them.
      if (this.#callsInFlight > 0 && message.startsWith('Maximum reconnection attempts')) void this.close();
    };
    this.#client.setNotificationHandler('notifications/tools/list_changed', () => {
      this.#cachedTools = undefined;
    });
  }

  /** An error's message is only the redacted reason. Callers treat any error but `McpSetupError` as an outage. */
  static async open(options: McpOptions, folder: string, stopped: AbortSignal): Promise<McpConnection> {
    const connectTimeoutMs = Math.min(toMs(options.connectTimeout ?? '30s'), NO_TIMEOUT_MS);
    const timeoutError = new EvercrewError(
      'timeout',
      `it did not answer within its connectTimeout of ${connectTimeoutMs / 1000}s`,
    );
    const timeout = new AbortController();
    setTimeout(() => timeout.abort(timeoutError), connectTimeoutMs).unref();
    const withDeadline = <Result>(work: Promise<Result>) => raceWithAbort(raceWithAbort(work, timeout.signal), stopped);

    const transportFactory = await withDeadline(createTransportFactory(options, folder, connectTimeoutMs));
    const connect = async (mode: HandshakeMode): Promise<McpConnection | Error> => {
      const connection = new McpConnection(options, transportFactory, connectTimeoutMs);
      try {
        await withDeadline(connection.#handshake(mode));
        return connection;
      } catch (error) {
        await connection.close();
        if (isHandshakeDeclined(error)) return error;
        throw toRedactedError(error, options, transportFactory);
      }
    };
    const legacyResult = await connect('legacy');
    if (legacyResult instanceof McpConnection) return legacyResult;
    const statelessResult = await connect({ pin: STATELESS_REVISION });
    if (statelessResult instanceof McpConnection) return statelessResult;
    if (await transportFactory.isSseEndpoint?.(addTimeout(stopped, SSE_PROBE_TIMEOUT_MS)))
      throw new McpSetupError(
        'mcp_unsupported',
        'it speaks the older HTTP+SSE transport. Set "url" to its streamable HTTP endpoint, which often ends in /mcp.',
      );
    throw toRedactedError(
      explainIncompatibility(legacyResult, statelessResult) ?? legacyResult,
      options,
      transportFactory,
    );
  }

  async #handshake(mode: HandshakeMode): Promise<void> {
    this.#client.setVersionNegotiation({ mode });
    await this.#client.connect(this.#transport, { timeout: NO_TIMEOUT_MS });
    // A stateless server announces changes only to subscribers. If subscribing fails, the cached list still expires.
    if (mode !== 'legacy' && this.#client.getServerCapabilities()?.tools?.listChanged)
      this.#client.listen({ toolsListChanged: true }).catch(() => {});
  }

  /** Retires a dead session before a call is sent. Finding out during the call would make its outcome unknown. */
  async checkHealth(): Promise<void> {
    if (this.options.url === undefined && !this.#needsPing) return;
    const isStateless = this.#client.getProtocolEra() === 'modern';
    try {
      await this.#client[isStateless ? 'discover' : 'ping']({ timeout: this.connectTimeoutMs });
      this.#needsPing = false;
    } catch (error) {
      const lacksPing =
        !isStateless && error instanceof ProtocolError && error.code === ProtocolErrorCode.MethodNotFound;
      if (!lacksPing) this.#retire();
    }
  }

  /** Returns the same array until the server announces a change or the list expires. */
  listTools(): Promise<ListedTool[]> {
    // The list does not expire during a call, because a busy stdio server may answer nothing else.
    const isExpired = this.#callsInFlight === 0 && Date.now() - this.#listedAt > TOOL_LIST_TTL_MS;
    if (this.#cachedTools && !isExpired) return this.#cachedTools;
    this.#listedAt = Date.now();
    this.#cachedTools = this.#fetchAllTools().catch((error: unknown) => {
      this.#retire();
      throw toRedactedError(error, this.options, this.transportFactory);
    });
    return this.#cachedTools;
  }

  async #fetchAllTools(): Promise<ListedTool[]> {
    const tools: ListedTool[] = [];
    const deadline = Date.now() + this.connectTimeoutMs;
    let cursor: string | undefined;
    for (let page = 0; page < MAX_LIST_PAGES; page++) {
      const request = { method: 'tools/list', params: { cursor } } as const;
      const listed = await this.#client.request(request, {
        timeout: Math.max(1, deadline - Date.now()),
      });
      tools.push(...(redactSecretsInDescriptions(listed.tools, this.transportFactory.listSecrets()) as ListedTool[]));
      cursor = listed.nextCursor;
      if (!cursor) return (this.#lastTools = tools);
    }
    throw new Error(`its list of tools does not end within ${MAX_LIST_PAGES} pages`);
  }

  /** Throws `OutcomeUnknownError` unless the server answered or certainly did not receive the call. */
  async callTool(name: string, args: unknown, { signal, idempotencyKey }: CallContext): Promise<CallToolResult> {
    if (this.#client.transport === undefined)
      throw new EvercrewError('unreachable', `The MCP server "${this.options.name}" went away before the call.`);
    const params = {
      name,
      arguments: args as Record<string, unknown>,
      _meta: { 'evercrew/idempotencyKey': idempotencyKey },
    };
    // The SDK gets its own signal. With the caller's, it would send a cancellation even long after the answer.
    const cancellation = new AbortController();
    // The SDK needs the input schema, which says which arguments are also sent as headers. The output schema is
    // withheld, or the SDK would report a result that does not fit it as a refusal although the tool has acted.
    const { inputSchema = { type: 'object' as const } } = this.#lastTools.find((tool) => tool.name === name) ?? {};
    const options = {
      signal: cancellation.signal,
      timeout: NO_TIMEOUT_MS,
      toolDefinition: { name, inputSchema },
      allowInputRequired: true,
    };
    let requestState: string | undefined;
    this.#callsInFlight++;
    try {
      for (;;) {
        const request = { ...params, ...(requestState !== undefined && { requestState }) };
        const pending = callSignal.run(cancellation.signal, () => this.#client.callTool(request, options));
        const answer: unknown = await raceWithAbort(pending, signal);
        if (!isInputRequiredResult(answer))
          return redactSecrets(answer as CallToolResult, this.transportFactory.listSecrets());
        const inputRequests = describeInputRequests(answer.inputRequests);
        if (inputRequests) throw new InputRequiredError(inputRequests);
        // The server has started the work, and only asks to be called again with the state that it returned.
        ({ requestState } = answer);
        await sleep(CONTINUATION_PAUSE_MS, undefined, { signal });
      }
    } catch (error) {
      if (signal.aborted) {
        cancellation.abort('The call was cancelled, or took too long.');
        this.#needsPing = true;
        throw signal.reason;
      }
      throw this.#classifyCallError(error, { hasStarted: requestState !== undefined });
    } finally {
      if (--this.#callsInFlight === 0 && !this.usable) void this.close();
    }
  }

  /** Whatever does not prove that the server did nothing is an unknown outcome. */
  #classifyCallError(error: unknown, { hasStarted }: { hasStarted: boolean }): Error {
    const server = `The MCP server "${this.options.name}"`;
    const { message: reason } = toRedactedError(error, this.options, this.transportFactory);
    if (hasStarted) return new OutcomeUnknownError(`${server} began the call, and did not finish it: ${reason}`);
    if (isInputRequired(error))
      return new EvercrewError('mcp_error', `${server} wants more input for the call: ${reason} ${INPUT_REMEDY}`);
    if (wasNeverSent(error) || error instanceof TokenUnavailableError)
      return Object.assign(new EvercrewError('unreachable', `${server} cannot be reached: ${reason}`), {
        noEffect: true,
      });
    if (isServerRefusal(error)) return new EvercrewError('mcp_error', `${server} refused the call: ${reason}`);
    return new OutcomeUnknownError(`${server} gave no usable answer to the call: ${reason}`);
  }

  /** Accepts no more calls, and closes once the calls in flight have finished. */
  #retire(): void {
    this.usable = false;
    if (this.#callsInFlight === 0) void this.close();
  }

  close(): Promise<void> {
    this.usable = false;
    const transport = this.#transport;
    const terminateSession = async () => {
      if ('terminateSession' in transport)
        await raceWithAbort(transport.terminateSession(), AbortSignal.timeout(TERMINATE_SESSION_TIMEOUT_MS));
    };
    this.#closing ??= terminateSession()
      .catch(() => {})
      .then(() => transport.close());
    return this.#closing;
  }
}

class InputRequiredError extends Error {}

/** Describes the input that a server asks for in mid-call. Returns an empty string if it asks for none. */
function describeInputRequests(requests: Record<string, { method: string; params?: unknown }> = {}): string {
  return Object.values(requests)
    .map(({ method, params }) => `${method} ${JSON.stringify(params ?? {})}`)
    .join('; ');
}

/** Returns an error whose message is only the reason and the end of the server's stderr, with secrets redacted. */
function toRedactedError(error: unknown, { command }: McpOptions, transportFactory: TransportFactory): Error {
  const setupError = findCause(error, McpSetupError);
  let reason = describeRootCause(error);
  if (error instanceof SdkHttpError) reason = `HTTP ${error.status}. ${reason}`;
  if (error instanceof ProtocolError)
    reason = `MCP error ${error.code}: ${reason}${error.data === undefined ? '' : ` ${JSON.stringify(error.data)}`}`;
  if ((error as NodeJS.ErrnoException).code === 'ENOENT')
    reason = `there is no program "${command}", or no folder to run it in. Put its arguments in "args"`;
  const stderr = transportFactory.readStderrTail();
  const redacted = truncate(redactSecrets(reason, transportFactory.listSecrets()), MAX_REASON_LENGTH);
  const message = `${redacted.replace(/[.\s]+$/, '')}.${stderr && ` It last wrote: ${stderr}`}`;
  return setupError ? new McpSetupError(setupError.code, message) : new Error(message);
}

function isInputRequired(error: unknown): boolean {
  const codes: number[] = [ProtocolErrorCode.MissingRequiredClientCapability, ProtocolErrorCode.UrlElicitationRequired];
  return error instanceof InputRequiredError || (error instanceof ProtocolError && codes.includes(error.code));
}

/** Whether the server itself refused the call, as opposed to a gateway or a broken connection. */
function isServerRefusal(error: unknown): boolean {
  if (error instanceof SdkHttpError) return error.status >= 400 && error.status < 500;
  if (error instanceof ProtocolError) return error.code !== CONNECTION_CLOSED && error.code !== REQUEST_TIMEOUT;
  return error instanceof McpSetupError;
}
