// The ready-made authenticators. Both read a bearer token from the Authorization header.

import { timingSafeEqual } from 'node:crypto';
import type { JWTVerifyGetKey } from 'jose';
import { z } from 'zod';
import type { ClientContext } from '../client/client-context.js';
import { readSharedStore } from '../client/read-shared-store.js';
import type { Awaitable } from '../define/call-context.js';
import { checkOptions, is } from '../define/options/check-options.js';
import type { Authenticator, Identity } from '../define/options/http-options.js';
import { EvercrewError } from '../errors.js';
import { findApiKeyId } from '../security/api-key-format.js';
import { sha256Hex } from '../security/hash.js';

/** The options of `jwt()`. */
export interface JwtOptions {
  /** The URL of the issuer's JSON Web Key Set. */
  jwks: string;
  /** What a token's `iss` must be. */
  issuer: string;
  /** What a token's `aud` must include. */
  audience: string;
  /** Turns a verified token's claims into an identity, or refuses it. Default: the claims `sub`, `tenant` and `roles`. */
  toIdentity?(claims: Record<string, unknown>): Awaitable<Identity | undefined>;
}

/** These say nothing about the token: its keys could not be fetched. */
const KEY_SET_ERRORS = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'];

const claimsSchema = z.object({ sub: is.text, tenant: is.text.optional(), roles: z.array(z.string()).default([]) });

function readBearerToken(request: Request): string | undefined {
  return /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
}

const matchesHash = (secret: string, hash: string): boolean =>
  timingSafeEqual(Buffer.from(sha256Hex(secret)), Buffer.from(hash));

/** Accepts the keys that `evercrew keys api` makes. */
export function apiKeys(): Authenticator {
  return (request, { verifyApiKey }) => verifyApiKey(readBearerToken(request) ?? '');
}

/** Nothing is cached, so a revoked key fails at once in every process. */
export async function verifyApiKey(context: ClientContext, key: string): Promise<Identity | undefined> {
  const id = findApiKeyId(key);
  const stored = id === undefined ? undefined : await readSharedStore(context, 'apiKey', { id });
  return stored && matchesHash(key, stored.hash)
    ? { name: stored.name, tenant: stored.tenant, roles: stored.roles }
    : undefined;
}

/** Accepts one token, whose holder may do everything. */
export function singleToken(token: string, name: string): Authenticator {
  const hash = sha256Hex(token);
  return (request) => (matchesHash(readBearerToken(request) ?? '', hash) ? { name, roles: ['admin'] } : undefined);
}

/** Accepts the unexpired JSON Web Tokens that an issuer has signed for this audience. */
export function jwt(options: JwtOptions): Authenticator {
  checkOptions(
    'jwt',
    options,
    { jwks: z.url({ protocol: /^https?$/ }), issuer: is.text, audience: is.text },
    { toIdentity: is.function },
  );
  const { jwks, issuer, audience } = options;
  let keySet: JWTVerifyGetKey | undefined;
  return async (request) => {
    const token = readBearerToken(request);
    if (token === undefined) return undefined;
    const { createRemoteJWKSet, errors, jwtVerify } = await import('jose');
    keySet ??= createRemoteJWKSet(new URL(jwks));
    const verified = await jwtVerify(token, keySet, { issuer, audience, requiredClaims: ['exp'] }).catch(
      (cause: unknown) => {
        if (cause instanceof errors.JOSEError && !KEY_SET_ERRORS.includes(cause.code)) return undefined;
        throw new EvercrewError('jwks_unavailable', `The keys at ${jwks} could not be fetched.`, { cause });
      },
    );
    if (!verified) return undefined;
    if (options.toIdentity) return options.toIdentity(verified.payload);
    const { data } = claimsSchema.safeParse(verified.payload);
    return data && { name: data.sub, tenant: data.tenant, roles: data.roles };
  };
}
