// The `auth` option of an MCP server that is reached over HTTP.

import { z } from 'zod';
import { isRecord } from '../../json/json.js';
import type { Awaitable } from '../call-context.js';
import { DefinitionError } from '../definition-error.js';
import { checkOptions, is } from '../options/check-options.js';
import type { ToolSettingsOption } from './tool-settings.js';

/** A secret, or a function that the worker calls when it needs the secret. A secret is never stored in a plan. */
export type McpSecret = string | undefined | (() => Awaitable<string | undefined>);

/** Authenticates to an MCP server with a bearer token. */
export interface McpBearerToken {
  /** The token. A function is called when the worker connects, and again when the server rejects the token. */
  token: McpSecret;
}

/** Authenticates to an MCP server with OAuth's client credentials grant. */
export interface McpClientCredentials {
  /** The id of the OAuth client that is registered for the worker. */
  clientId: McpSecret;
  /**
   * The secret of the OAuth client. It is sent only over https, or to `localhost`. Tokens stay in the worker's memory,
   * and are renewed in their last minute, or after a 401, when the request is sent once more.
   */
  clientSecret: McpSecret;
  /**
   * The only scopes to request. Without this option, a 403 that asks for a further scope gets a new token. Default:
   * those that the server asks for.
   */
  scopes?: readonly string[];
  /** The authorization server that may receive the secret. Default: the one that the MCP server names. */
  issuer?: string;
  /** The token endpoint. Default: found from the issuer's metadata. */
  tokenUrl?: string;
}

/** Whether a client secret may be sent to the URL, which must use TLS or stay on this machine. */
export function isSecureUrl(url: string): boolean {
  if (!URL.canParse(url)) return false;
  const { protocol, hostname, username, password } = new URL(url);
  if (username || password) return false;
  return protocol === 'https:' || (protocol === 'http:' && /^(localhost|127(\.\d+){3}|\[::1\])$/.test(hostname));
}

// A secret is never required here, because a process that only loads the config may lack the variable that holds it.
const secretSchema = z.union([z.string(), is.function], 'expected a text, or a function that returns one');
const secureUrlSchema = z.string().refine(isSecureUrl, 'expected an https URL, or an http URL on localhost');
const scopesSchema = z.array(z.string().regex(/^[!#-[\]-~]+$/, 'expected one scope, without spaces or quotes'));

export function checkMcpAuth(
  subject: string,
  { auth, headers }: { auth?: McpBearerToken | McpClientCredentials; headers?: ToolSettingsOption },
): void {
  if (auth === undefined) return;
  const fail = (problem: string): never => {
    throw new DefinitionError([`${subject}: ${problem}`]);
  };
  if (!isRecord(auth) || !('token' in auth || ('clientId' in auth && 'clientSecret' in auth)))
    fail('auth must be { token } or { clientId, clientSecret }. A worker cannot log in interactively.');
  if ('token' in auth) checkOptions(`${subject}, auth`, auth, {}, { token: secretSchema });
  else {
    const optional = {
      clientId: secretSchema,
      clientSecret: secretSchema,
      scopes: scopesSchema,
      issuer: secureUrlSchema,
      tokenUrl: secureUrlSchema,
    };
    checkOptions(`${subject}, auth`, auth, {}, optional);
    if (auth.issuer !== undefined && auth.tokenUrl !== undefined) fail('give auth an issuer or a tokenUrl, not both.');
  }
  if (Object.keys(headers ?? {}).some((name) => name.toLowerCase() === 'authorization'))
    fail('give it auth or an authorization header, not both.');
}
