// Builds the HTTP API as one function from a Request to a Response. It checks a request's host and origin, finds its
// route under any prefix, and leaves the rest to the dispatcher.

import { Hono } from 'hono';
import { compress } from 'hono/compress';
import { cors } from 'hono/cors';
import { etag } from 'hono/etag';
import { z } from 'zod';
import { DefinitionError } from '../define/definition-error.js';
import { checkOptions, is } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import { isRecord } from '../json/json.js';
import { checkHostAndOrigin } from './check-origin.js';
import { createConsoleResponse } from './console/console-page.js';
import { toErrorResponse, toHttpFailure } from './http-errors.js';
import { buildOpenApiDocument } from './openapi.js';
import type { Route } from './route.js';
import { type HandlerOptions, RouteDispatcher } from './route-dispatcher.js';
import { ROUTES } from './routes/route-table.js';

const ROUTE_START =
  /\/(v1\/(me|definitions|runs|requests|files|usage|chat|ag-ui)(\/|$)|crewai\/[^/]+\/(inputs|kickoff|resume|status\/[^/]+)$|(openapi\.json|healthz)$)/;
const OPENAPI_PATH = '/openapi.json';

/** Creates the HTTP API and the console of a project, as a handler that Next.js, Hono, Express and others can mount. */
export function createHandler(options: HandlerOptions): (request: Request) => Promise<Response> {
  checkOptions(
    'createHandler',
    options,
    {
      client: z.custom((client) => isRecord(client) && 'context' in client, 'expected the awaited result of connect()'),
      project: is.definition('project'),
    },
    {
      basePath: z.string().regex(/^(\/[^/]+)*\/?$/, 'expected a path such as /api/evercrew'),
      signingKey: is.text,
      signal: z.instanceof(AbortSignal),
      onError: is.function,
    },
  );
  const { http = {} } = options.project;
  if (!http.authenticate)
    throw new DefinitionError([
      'createHandler: the project has no "http.authenticate". Give it one, such as apiKeys() from evercrew/http.',
    ]);
  const dispatcher = new RouteDispatcher(options, http.authenticate);
  const findBasePath = (path: string): string =>
    options.basePath?.replace(/\/$/, '') ?? path.slice(0, Math.max(0, path.search(ROUTE_START)));
  const getPath = ({ url, headers }: Request): string => {
    const { pathname } = new URL(url);
    const basePath = findBasePath(pathname);
    // Where the prefix is not known, a browser that asks for something other than a route has asked for the prefix itself.
    const isPrefix =
      options.basePath === undefined
        ? !/\/(v1|crewai)\//.test(pathname) &&
          !ROUTE_START.test(pathname) &&
          headers.get('accept')?.includes('text/html')
        : pathname === basePath;
    if (isPrefix) return '/';
    return pathname.startsWith(`${basePath}/`) ? pathname.slice(basePath.length) : pathname;
  };

  const app = new Hono({ getPath });
  // A balancer's check carries the address of the machine as its host, so this route comes before the check of hosts.
  app.get('/healthz', () => Response.json({}, { status: options.signal?.aborted ? 503 : 200 }));
  app.use(async (context, next) => {
    checkHostAndOrigin(context.req.raw, http);
    await next();
    context.header('x-content-type-options', 'nosniff');
    if (!context.res.headers.has('cache-control')) context.header('cache-control', 'no-store');
  });
  if (http.origins)
    app.use(
      cors({
        origin: [...http.origins],
        credentials: true,
        exposeHeaders: ['evercrew-run', 'retry-after'],
        maxAge: 600,
      }),
    );
  if (http.console !== false) app.get('/', compress(), etag(), createConsoleResponse);
  app.get(OPENAPI_PATH, ({ req }) =>
    Response.json(buildOpenApiDocument(ROUTES, findBasePath(new URL(req.url).pathname))),
  );
  for (const route of ROUTES)
    app.on(route.method, toRouterPath(route), (context) =>
      // The router answers HEAD with the handler of GET, and drops the body without ending its stream.
      context.req.method === route.method ? dispatcher.dispatch(route, context) : refuseMethod(route.path),
    );
  for (const route of ROUTES) app.all(toRouterPath(route), () => refuseMethod(route.path));
  app.notFound(() =>
    toErrorResponse(
      toHttpFailure(new EvercrewError('unknown_route', `There is no such route. ${OPENAPI_PATH} lists them.`)),
    ),
  );
  app.onError((error) => toErrorResponse(dispatcher.services.reportFailure(error)));
  return async (request) => app.fetch(request);
}

const toRouterPath = ({ path }: Route): string => path.replace(/\{(\w+)\}/g, ':$1');

function refuseMethod(path: string): Response {
  const methods = ROUTES.filter((route) => route.path === path)
    .map(({ method }) => method)
    .join(', ');
  const response = toErrorResponse(toHttpFailure(new EvercrewError('bad_method', `This route takes ${methods}.`)));
  response.headers.set('allow', methods);
  return response;
}
