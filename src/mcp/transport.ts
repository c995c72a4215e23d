import { resolve } from 'node:path';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { ErrorCode } from '@modelcontextprotocol/sdk/types.js';
import type { McpOptions } from '../define/mcp.js';
import { completeSettings, secretsIn, withoutSecrets } from '../define/tool-secrets.js';

export interface Wire {
  transport: StdioClientTransport | StreamableHTTPClientTransport;
  /** To be kept out of everything that the server says. */
  secrets: string[];
  /** The end of what a program wrote to stderr, which is where it says why it stopped. */
  lastWords(): string;
}

export async function wireTo(options: McpOptions, folder: string): Promise<Wire> {
  if (options.url !== undefined) {
    const headers = completeSettings(
      'headers',
      typeof options.headers === 'function' ? await options.headers() : options.headers,
    );
    return {
      transport: new StreamableHTTPClientTransport(new URL(options.url), {
        requestInit: { headers },
        fetch: fetchToTheEnd,
      }),
      secrets: secretsIn([...Object.entries(headers), ['url', options.url]]),
      lastWords: () => '',
    };
  }
  const env = completeSettings('env', typeof options.env === 'function' ? await options.env() : options.env);
  const { command, args = [], cwd = '.' } = options;
  const transport = new StdioClientTransport({
    command,
    args: [...args],
    env,
    cwd: resolve(folder, cwd),
    stderr: 'pipe',
  });
  const secrets = secretsIn([
    ...Object.entries(env),
    ...args.map((argument) => ['argument', argument] as const).filter(([, text]) => text.includes('://')),
  ]);
  let written = '';
  transport.stderr?.on('data', (chunk: Buffer) => {
    written = (written + chunk.toString()).slice(-16_000);
  });
  return {
    transport,
    secrets,
    lastWords: () =>
      withoutSecrets(written, secrets)
        .replace(/^\s+at .*\n/gm, '')
        .trim()
        .slice(-500),
  };
}

/**
 * When the event stream that should carry an answer ends without one, the SDK waits for ever. So each such stream is
 * made to end with an error for its request, which the SDK ignores if the answer came first.
 */
async function fetchToTheEnd(url: string | URL, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init);
  const { body, headers, ok } = response;
  if (!ok || !body || typeof init?.body !== 'string' || !headers.get('content-type')?.includes('text/event-stream'))
    return response;
  const { id } = JSON.parse(init.body) as { id?: number };
  const error = { code: ErrorCode.ConnectionClosed, message: 'The connection ended before the answer came' };

  async function* events(source: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    let resumable = false;
    try {
      for await (const chunk of source) {
        resumable ||= /^id:/m.test(Buffer.from(chunk).toString());
        yield chunk;
      }
    } catch (cause) {
      if (resumable) throw cause;
    }
    // The SDK takes up a stream with event ids by itself.
    if (!resumable) yield Buffer.from(`\n\ndata: ${JSON.stringify({ jsonrpc: '2.0', id, error })}\n\n`);
  }
  return new Response(events(body), response);
}
