// Serves the HTTP API on a port, for `serve` and `dev`.
import { randomBytes } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { getRequestListener } from '@hono/node-server';
import type { Project } from '../define/project.js';
import { EvercrewError } from '../errors.js';
import { apiKeys, singleToken } from '../http/authenticators.js';
import { createHandler } from '../http/create-handler.js';
import { LOOPBACK } from '../temporal/embedded/ports.js';
import { formatListenAddress } from '../worker/listen-address.js';
import { loadApproverKey } from './arguments/approver-key.js';
import { createUsageError } from './arguments/usage-error.js';
import { type HttpPortOptions, listenForHttp } from './listen.js';
import type { Session } from './session.js';

export interface HttpServerOptions extends HttpPortOptions {
  host?: string;
  /** Accepts API keys, for a project that has no config file in which to say so. */
  apiKeys?: boolean;
  /** The file with the key that signs for callers. */
  key?: string;
  /** Whether a connection may carry more than one request. Default: true. */
  keepAlive?: boolean;
}

export interface HttpServer {
  url: string;
  /** Set if the project has no authenticator. */
  token?: string;
  hasConsole: boolean;
  /** Begins to answer requests, which have waited until now. */
  start(): Promise<void>;
  /** Ends the streams, and lets the other requests finish. */
  close(): Promise<void>;
}

const DRAIN_MS = 30_000;
const LOOPBACK_HOSTS = ['localhost', LOOPBACK, '[::1]'];

/** Takes the port at once, so that a command fails before it has started anything else. */
export async function openHttpServer(
  session: Session,
  project: Project,
  options: HttpServerOptions,
): Promise<HttpServer> {
  const { host = LOOPBACK } = options;
  const isLoopback = ['localhost', LOOPBACK, '::1'].includes(host);
  const { authenticate = options.apiKeys ? apiKeys() : undefined, hosts } = project.http ?? {};
  if (options.apiKeys && project.http?.authenticate)
    throw createUsageError('The project has its own http.authenticate, so leave out --api-keys.');
  if (!authenticate && !isLoopback)
    throw new EvercrewError(
      'no_authenticator',
      `Serving on ${host} needs a login: give --api-keys, or project({ http: { authenticate } }).`,
    );
  const token = authenticate ? undefined : await readOrCreateToken(session.home);
  const http = {
    ...project.http,
    authenticate: authenticate ?? singleToken(token ?? '', 'local'),
    hosts: isLoopback ? [...LOOPBACK_HOSTS, ...(hosts ?? [])] : hosts,
  };
  const signingKey = await loadApproverKey(options.key, 'EVERCREW_HTTP_KEY');
  const draining = new AbortController();
  const onError = (error: unknown): void =>
    session.output.printWarning(error instanceof EvercrewError ? error.message : inspect(error));
  let handler: Promise<(request: Request) => Promise<Response>> | undefined;
  let markStarted = (): void => {};
  const started = new Promise<void>((resolve) => (markStarted = resolve));
  const getHandler = () =>
    (handler ??= started.then(async () => {
      const { client } = await session.connect();
      return createHandler({
        client,
        project: { ...project, http },
        basePath: '',
        signingKey,
        signal: draining.signal,
        onError,
      });
    }));

  // The adapter would otherwise replace the global Request and Response, which a worker's tools in this process use too.
  const server = createServer(
    getRequestListener(async (request) => (await getHandler())(request), { overrideGlobalObjects: false }),
  );
  if (options.keepAlive === false) server.prependListener('request', closeAfterResponse);
  const port = await listenForHttp(server, host, options);
  return {
    url: `http://${formatListenAddress({ host, port })}`,
    token,
    hasConsole: http.console !== false,
    async start() {
      markStarted();
      await getHandler();
    },
    async close() {
      draining.abort();
      const closed = new Promise((resolve) => server.close(resolve));
      // A connection that becomes idle later would otherwise stay open for its client's next request.
      const sweep = setInterval(() => server.closeIdleConnections(), 50);
      const limit = setTimeout(() => server.closeAllConnections(), handler ? DRAIN_MS : 0);
      await closed;
      clearInterval(sweep);
      clearTimeout(limit);
    },
  };
}

/** A refusal that comes before the whole body leaves the connection open, as a client that still sends would miss it. */
function closeAfterResponse(request: IncomingMessage, response: ServerResponse): void {
  const announceClose = () => response.headersSent || response.setHeader('connection', 'close');
  const hasBody = Number(request.headers['content-length']) > 0 || 'transfer-encoding' in request.headers;
  if (hasBody) request.once('end', announceClose);
  else announceClose();
}

/** The token outlasts a restart, so that a client can reconnect with it. */
async function readOrCreateToken(home: string): Promise<string> {
  const file = join(home, 'http-token');
  await mkdir(home, { recursive: true, mode: 0o700 });
  await writeFile(file, randomBytes(24).toString('base64url'), { flag: 'wx', mode: 0o600 }).catch(
    (error: NodeJS.ErrnoException) => {
      if (error.code !== 'EEXIST') throw error;
    },
  );
  const token = (await readFile(file, 'utf8')).trim();
  if (token.length < 16)
    throw new EvercrewError('bad_key', `The token in ${file} is too short. Delete the file, and a new one is made.`);
  return token;
}
