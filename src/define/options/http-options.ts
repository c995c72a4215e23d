// The `http` option of a project: who may call its HTTP API, from where, and how much.

import { z } from 'zod';
import type { Awaitable } from '../call-context.js';
import { is } from './check-options.js';

/** Whoever has made a request. */
export interface Identity {
  /** The name that the caller's decisions bear, of up to 200 characters. It must stand for one person or program. */
  name: string;
  /** The only tenant that the caller can reach. Default: only what has no tenant, or everything for an `admin`. */
  tenant?: string;
  /** `start`, `read`, `decide` and `admin` open routes. Any role also counts towards the `roles` of an approval. */
  roles: readonly string[];
}

/** What the HTTP handler offers an authenticator. */
export interface AuthenticationContext {
  /** Returns the owner of a key from `evercrew keys api`, unless the key is unknown or revoked. */
  verifyApiKey(key: string): Promise<Identity | undefined>;
}

/** Returns who has made a request, or nothing to refuse it. It must not read the request's body. */
export type Authenticator = (request: Request, context: AuthenticationContext) => Awaitable<Identity | undefined>;

/** The limits of one process that serves the HTTP API. */
export interface HttpLimits {
  /** How many requests one caller may make in a minute. Default: 6,000. */
  requestsPerMinute?: number;
  /** How many streams and waits may be open at once. Default: 5,000. */
  streams?: number;
  /** How many of those may belong to one caller. Default: 2,000. */
  streamsPerCaller?: number;
}

/** The `http` option of `project()`. */
export interface HttpOptions {
  /**
   * Identifies each caller, for example with `apiKeys()` or `jwt()` from `evercrew/http`. Default: `evercrew serve` makes
   * a token, and stays on loopback.
   */
  authenticate?: Authenticator;
  /** The host names under which the API may be called, without ports. Default: any, except for `serve` on loopback. */
  hosts?: readonly string[];
  /** The other origins whose pages may call the API, such as `https://app.example.com`. Default: none. */
  origins?: readonly string[];
  /** Whether the console is served at the API's root. Default: true. */
  console?: boolean;
  /**
   * The address at which people open the console, such as `https://app.example.com/evercrew`. `onRequest` and webhooks then
   * get each request's link. Default: for the worker of `dev` or `serve`, that command's own address.
   */
  consoleUrl?: string;
  /** Limits on the rate of requests and on open streams. */
  limits?: HttpLimits;
}

const isOrigin = (text: string): boolean => URL.canParse(text) && new URL(text).origin === text;
const isHostName = (text: string): boolean =>
  URL.canParse(`http://${text}`) && new URL(`http://${text}`).hostname === text;

export const httpSchema = z
  .strictObject({
    authenticate: is.function,
    hosts: z
      .array(z.string().refine(isHostName, 'expected a host name in lower case, such as api.example.com, with no port'))
      .min(1),
    origins: z.array(z.string().refine(isOrigin, 'expected an origin such as https://app.example.com, with no path')),
    console: is.flag,
    consoleUrl: z.url({ protocol: /^https?$/ }).regex(/^[^?#]*$/, 'expected an address with no query or fragment'),
    limits: z.strictObject({ requestsPerMinute: is.count, streams: is.count, streamsPerCaller: is.count }).partial(),
  })
  .partial();
