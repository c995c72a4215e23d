import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPError } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import {
  type CallToolResult,
  CallToolResultSchema,
  ErrorCode,
  type Tool as ListedTool,
  ListToolsResultSchema,
  McpError,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { type CallContext, OutcomeUnknownError } from '../define/context.js';
import type { McpOptions } from '../define/mcp.js';
import { toMs } from '../define/options.js';
import { withoutSecrets, withoutSecretsInProse } from '../define/tool-secrets.js';
import { unlessAborted } from '../plan/abort.js';
import { EvercrewError } from '../plan/failure.js';
import { clip } from '../plan/json.js';
import { neverSent, rootCause } from '../tools/response.js';
import { type Wire, wireTo } from './transport.js';

export type { CallToolResult, ListedTool };

const MOST_PAGES = 200;
/** A server need not announce that its tools have changed, and one without sessions cannot. */
const LISTING_LIFE_MS = 60_000;
const NO_TIMEOUT_MS = 2 ** 31 - 1;
const FAREWELL_MS = 1000;

/** One session with a server. Once it is no longer `usable`, it never is again. */
export class Connection {
  usable = true;
  readonly closed: Promise<void>;
  readonly #client = new Client({ name: 'evercrew', version: '1' });
  #listing?: Promise<ListedTool[]>;
  #listedAt = 0;
  #calls = 0;
  /** A program's death shows by itself, so it is pinged only after a call that it did not answer. */
  #doubted = false;
  #closing?: Promise<void>;

  private constructor(
    private readonly options: McpOptions,
    private readonly wire: Wire,
    private readonly patienceMs: number,
  ) {
    this.closed = new Promise((resolve) => {
      this.#client.onclose = () => {
        this.usable = false;
        resolve();
      };
    });
    this.#client.onerror = ({ message }) => {
      // The SDK has given up on a stream, and leaves the calls that it carried waiting.
      if (this.#calls > 0 && message.startsWith('Maximum reconnection attempts')) void this.close();
    };
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
      this.#listing = undefined;
    });
  }

  /** Its errors give only the reason, without secrets. */
  static async open(options: McpOptions, folder: string, stopped: AbortSignal): Promise<Connection> {
    const patienceMs = Math.min(toMs(options.connectTimeout ?? '30s'), NO_TIMEOUT_MS);
    const late = new EvercrewError('timeout', `it did not answer within its connectTimeout of ${patienceMs / 1000}s`);
    const clock = new AbortController();
    setTimeout(() => clock.abort(late), patienceMs).unref();
    const inTime = <Result>(work: Promise<Result>) => unlessAborted(unlessAborted(work, clock.signal), stopped);

    const connection = new Connection(options, await inTime(wireTo(options, folder)), patienceMs);
    try {
      await inTime(connection.#client.connect(connection.wire.transport, { timeout: NO_TIMEOUT_MS }));
      return connection;
    } catch (error) {
      await connection.close();
      throw new Error(connection.#explain(error));
    }
  }

  /** Finds out before a call, when nothing is at stake, whether the session still stands. */
  async check(): Promise<void> {
    if (this.options.url === undefined && !this.#doubted) return;
    try {
      await this.#client.ping({ timeout: this.patienceMs });
      this.#doubted = false;
    } catch (error) {
      if (!(error instanceof McpError && error.code === ErrorCode.MethodNotFound)) this.#retire();
    }
  }

  /** The same array until the server says that its tools have changed, or a minute has passed. */
  list(): Promise<ListedTool[]> {
    // A program may answer nothing while it works on a call.
    const isDue = this.#calls === 0 && Date.now() - this.#listedAt > LISTING_LIFE_MS;
    if (this.#listing && !isDue) return this.#listing;
    this.#listedAt = Date.now();
    this.#listing = this.#readPages().catch((error: unknown) => {
      this.#retire();
      throw new Error(this.#explain(error));
    });
    return this.#listing;
  }

  async #readPages(): Promise<ListedTool[]> {
    const tools: ListedTool[] = [];
    const deadline = Date.now() + this.patienceMs;
    let cursor: string | undefined;
    for (let page = 0; page < MOST_PAGES; page++) {
      const request = { method: 'tools/list', params: { cursor } };
      const listed = await this.#client.request(request, ListToolsResultSchema, {
        timeout: Math.max(1, deadline - Date.now()),
      });
      tools.push(...(withoutSecretsInProse(listed.tools, this.wire.secrets) as ListedTool[]));
      cursor = listed.nextCursor;
      if (!cursor) return tools;
    }
    throw new Error(`its list of tools does not end within ${MOST_PAGES} pages`);
  }

  /** Throws `OutcomeUnknownError` unless the server answered or certainly did not get the call. */
  async call(name: string, args: unknown, { signal, idempotencyKey }: CallContext): Promise<CallToolResult> {
    const server = `The MCP server "${this.options.name}"`;
    if (this.#client.transport === undefined)
      throw new EvercrewError('unreachable', `${server} went away before the call.`);
    const params = {
      name,
      arguments: args as Record<string, unknown>,
      _meta: { 'evercrew/idempotencyKey': idempotencyKey },
    };
    // The SDK would tell the server to cancel even if the signal aborted long after the answer.
    const waiting = new AbortController();
    this.#calls++;
    try {
      const answer = this.#client.request({ method: 'tools/call', params }, CallToolResultSchema, {
        signal: waiting.signal,
        timeout: NO_TIMEOUT_MS,
      });
      return withoutSecrets(await unlessAborted(answer, signal), this.wire.secrets);
    } catch (error) {
      if (signal.aborted) {
        waiting.abort('The call was cancelled, or took too long.');
        this.#doubted = true;
        throw signal.reason;
      }
      const reason = this.#explain(error);
      if (neverSent(error)) throw new EvercrewError('unreachable', `${server} cannot be reached: ${reason}`);
      if (isAnswer(error)) throw new EvercrewError('mcp_error', `${server} refused the call: ${reason}`);
      throw new OutcomeUnknownError(`${server} gave no usable answer to the call: ${reason}`);
    } finally {
      if (--this.#calls === 0 && !this.usable) void this.close();
    }
  }

  /** Takes no more calls, and lets those in flight finish. */
  #retire(): void {
    this.usable = false;
    if (this.#calls === 0) void this.close();
  }

  close(): Promise<void> {
    this.usable = false;
    const { transport } = this.wire;
    const farewell = async () => {
      if ('terminateSession' in transport)
        await unlessAborted(transport.terminateSession(), AbortSignal.timeout(FAREWELL_MS));
    };
    this.#closing ??= farewell()
      .catch(() => {})
      .then(() => transport.close());
    return this.#closing;
  }

  #explain(error: unknown): string {
    const { code } = error as NodeJS.ErrnoException;
    const status = error instanceof StreamableHTTPError && (error.code ?? 0) > 0 ? `HTTP ${error.code}. ` : '';
    let reason = status + rootCause(error);
    if (code === 'ENOENT')
      reason = `there is no program "${this.options.command}", or no folder to run it in. Put its arguments in "args"`;
    const words = this.wire.lastWords();
    return `${clip(withoutSecrets(reason, this.wire.secrets), 500).replace(/[.\s]+$/, '')}.${words && ` It last wrote: ${words}`}`;
  }
}

/** Whether the server itself turned the call down. */
function isAnswer(error: unknown): boolean {
  if (error instanceof StreamableHTTPError) return error.code !== undefined && error.code >= 400 && error.code < 500;
  return (
    error instanceof McpError && error.code !== ErrorCode.ConnectionClosed && error.code !== ErrorCode.RequestTimeout
  );
}
