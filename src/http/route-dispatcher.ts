// Runs one route for one request. Every request passes the same checks in the same order: identity, rate, role, and
// then its query and body.

import { setMaxListeners } from 'node:events';
import { type Context } from 'hono';
import { z } from 'zod';
import type { Client } from '../client/evercrew-client.js';
import { FeedWatcher } from '../client/feed-watcher.js';
import { is } from '../define/options/check-options.js';
import type { Authenticator, Identity } from '../define/options/http-options.js';
import type { Project } from '../define/project.js';
import { describeIssues } from '../define/schema/zod-schemas.js';
import { EvercrewError } from '../errors.js';
import { MAX_NAME_LENGTH } from '../protocol/requests.js';
import { parsePrivateKey } from '../security/approvals/signing-keys.js';
import { verifyApiKey } from './authenticators.js';
import { CallerLimits } from './caller-limits.js';
import { requireRole } from './caller-scope.js';
import { toStreamResponse } from './event-stream.js';
import { type HttpFailure, toErrorResponse, toHttpFailure } from './http-errors.js';
import { readJsonBody, readQuery } from './read-request.js';
import type { Route, RouteCall, Services } from './route.js';

/** The options of `createHandler()`. */
export interface HandlerOptions {
  /** The client through which the handler starts and reads runs. */
  client: Client;
  /** The project to serve. It must have `http.authenticate`. */
  project: Project;
  /** The path under which the handler is mounted, such as `/api/evercrew`. Default: whatever precedes a route's path. */
  basePath?: string;
  /** The private key, in PEM form, of an approver with `signsForCallers`. Default: the server signs nothing. */
  signingKey?: string;
  /** Ends the open streams and waits when it aborts, so that the server can close. Their clients reconnect. */
  signal?: AbortSignal;
  /** Receives each error that is the server's and not the caller's. Default: `console.error`. */
  onError?(error: unknown): void;
}

const identitySchema = z.object({
  name: is.text.max(MAX_NAME_LENGTH),
  tenant: is.text.max(200).optional(),
  roles: z.array(z.string()).max(1000),
});

export class RouteDispatcher {
  readonly services: Services;
  readonly #limits: CallerLimits;

  constructor(
    private readonly options: HandlerOptions,
    private readonly authenticate: Authenticator,
  ) {
    const { client, project, signingKey, signal } = options;
    client.context.store.keepOpen();
    if (signal) setMaxListeners(0, signal);
    this.#limits = new CallerLimits(project.http?.limits);
    this.services = {
      client,
      project,
      watcher: new FeedWatcher(client.context),
      signingKey: signingKey === undefined ? undefined : parsePrivateKey(signingKey, 'The signing key'),
      reportFailure: (error) => this.#reportFailure(error),
    };
  }

  async dispatch(route: Route, { req }: Context): Promise<Response> {
    const request = req.raw;
    const stop = new AbortController();
    try {
      const caller = await this.#identify(request);
      this.#limits.countRequest(caller);
      requireRole(caller, route.roles);
      const [query, body] = [readQuery(route, request), await readJsonBody(route, request)];
      if (route.holdsConnection) this.#holdConnection(caller, request, stop);
      const params = req.param() as RouteCall['params'];
      const answer = await route.handle({
        ...this.services,
        caller,
        request,
        params,
        query,
        body,
        signal: stop.signal,
      });
      if ('frames' in answer) return toStreamResponse(answer, stop, this.services);
      stop.abort();
      return answer;
    } catch (error) {
      const cause: unknown = stop.signal.aborted ? stop.signal.reason : error;
      stop.abort();
      return toErrorResponse(this.#reportFailure(request.signal.aborted ? createGoneError() : cause));
    }
  }

  async #identify(request: Request): Promise<Identity> {
    const { context } = this.services.client;
    const identity = await this.authenticate(request, { verifyApiKey: (key) => verifyApiKey(context, key) });
    if (!identity)
      throw new EvercrewError(
        'unauthenticated',
        'The request has no valid credentials. Send them as "Authorization: Bearer ...".',
      );
    const parsed = identitySchema.safeParse(identity);
    if (parsed.success) return parsed.data;
    throw new EvercrewError(
      'bad_identity',
      `http.authenticate returned no valid identity: ${describeIssues(parsed.error)}`,
    );
  }

  /** Counts the connection until `stop` aborts, and aborts `stop` when the caller goes or the server drains. */
  #holdConnection(caller: Identity, request: Request, stop: AbortController): void {
    const { signal } = this.options;
    const drain = (): void =>
      stop.abort(
        new EvercrewError('shutting_down', 'The server is shutting down. Connect again, and nothing is lost.'),
      );
    const leave = (): void => stop.abort(createGoneError());
    stop.signal.addEventListener('abort', this.#limits.openStream(caller));
    signal?.addEventListener('abort', drain, { signal: stop.signal });
    request.signal.addEventListener('abort', leave, { signal: stop.signal });
    if (signal?.aborted) drain();
    if (request.signal.aborted) leave();
    stop.signal.throwIfAborted();
  }

  #reportFailure(error: unknown): HttpFailure {
    const failure = toHttpFailure(error);
    if (failure.status < 500 || failure.error.code === 'shutting_down') return failure;
    if (this.options.onError) this.options.onError(error);
    else console.error(error);
    return failure;
  }
}

const createGoneError = (): EvercrewError => new EvercrewError('bad_request', 'The connection was closed.');
