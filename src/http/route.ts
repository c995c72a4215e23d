// A route is one entry of a table, from which both the router and the OpenAPI document are built.

import type { KeyObject } from 'node:crypto';
import type { z } from 'zod';
import type { Client } from '../client/evercrew-client.js';
import type { FeedWatcher } from '../client/feed-watcher.js';
import type { Identity } from '../define/options/http-options.js';
import type { Project } from '../define/project.js';
import type { HttpFailure } from './http-errors.js';

export type Role = 'start' | 'read' | 'decide' | 'admin';

/** What all requests to one handler share. */
export interface Services {
  client: Client;
  project: Project;
  watcher: FeedWatcher;
  /** The key with which the server signs decisions for its callers. */
  signingKey: KeyObject | undefined;
  /** Logs a fault on the server's side, and returns what the caller may be told of any error. */
  reportFailure(error: unknown): HttpFailure;
}

export interface RouteCall<Query = unknown, Body = unknown> extends Services {
  caller: Identity;
  request: Request;
  params: { id: string; name: string; request: string; span: string };
  query: Query;
  body: Body;
  /** On a route that holds its connection, it aborts when the caller has gone or the server drains. */
  signal: AbortSignal;
}

/** The answer of a route that streams. Each frame is the text of one server-sent event, without its blank line. */
export interface EventStream {
  frames: AsyncGenerator<string>;
  headers?: Record<string, string>;
  /** Returns the last frames of a stream that has failed or been cut short. */
  formatFailure(failure: HttpFailure): string[];
}

export interface ResponseSpec {
  description: string;
  schema?: z.ZodType;
  isStream?: true;
}

export interface Route<Query = unknown, Body = unknown> {
  method: 'GET' | 'POST';
  /** With parameters in braces, as OpenAPI writes them. */
  path: string;
  operationId: string;
  summary: string;
  /** The caller needs one of these, or `admin`. */
  roles: Role[];
  query?: z.ZodType<Query>;
  /** The optional request headers, with their descriptions. */
  headers?: Record<string, string>;
  body?: z.ZodType<Body>;
  /** The body may hold files. Without `body`, the route reads it itself. */
  takesFiles?: true;
  /** The route streams or waits, so it counts towards the limit on streams. */
  holdsConnection?: true;
  responses: Record<number, ResponseSpec>;
  handle(call: RouteCall<Query, Body>): Promise<Response | EventStream>;
}

/** Infers the types that `handle` gets from the route's schemas. */
export const defineRoute = <Query, Body>(route: Route<Query, Body>): Route => route;
