// Signs and verifies decisions with Ed25519. A signature names its run and request, so it cannot be reused for another.
import { type KeyObject, sign, verify } from 'node:crypto';
import { z } from 'zod';
import { toCanonicalJson } from '../../json/json.js';
import type { Decision } from '../../protocol/requests.js';
import { formatPublicKey, parsePublicKey } from './signing-keys.js';

/** Everything that a signature covers. `run` is the run's id. */
export type SignedStatement = { run: string } & Pick<
  Decision,
  'request' | 'digest' | 'decision' | 'comment' | 'data' | 'args'
>;

/** Signatures are stored, and made by other programs too, so this encoding must not change. */
function encodeStatement({ run, request, digest, decision, comment, data, args }: SignedStatement): Buffer {
  return Buffer.from(
    `evercrew-decision-v1\n${toCanonicalJson({ run, request, digest, decision, comment, data, args })}`,
  );
}

/** Returns the signer's public key, a dot, and the signature in base64url. */
export function signStatement(statement: SignedStatement, key: KeyObject): string {
  return `${formatPublicKey(key)}.${sign(null, encodeStatement(statement), key).toString('base64url')}`;
}

/** Returns the signer's public key if the signature is valid for exactly this statement. */
export function verifyStatement(statement: SignedStatement, signature: string): string | undefined {
  return verifyBytes(encodeStatement(statement), signature);
}

const callerSchema = z.object({ name: z.string(), roles: z.array(z.string()).readonly() });

/** The logged-in person for whom a server signs. */
type SignedCaller = z.infer<typeof callerSchema>;

/** The first line differs from that of an approver's own statement, so neither can pass for the other. */
function encodeForCaller(statement: SignedStatement, caller: string): Buffer {
  return Buffer.concat([Buffer.from(`evercrew-caller-v1\n${caller}\n`), encodeStatement(statement)]);
}

/** Like `signStatement`, with a third part: the caller's name and roles as JSON, in base64url. */
export function signForCaller(statement: SignedStatement, { name, roles }: SignedCaller, key: KeyObject): string {
  const caller = Buffer.from(JSON.stringify({ name, roles })).toString('base64url');
  return `${formatPublicKey(key)}.${sign(null, encodeForCaller(statement, caller), key).toString('base64url')}.${caller}`;
}

/** Returns the server's public key and the caller, if `signForCaller` made the signature for exactly this statement. */
export function verifyForCaller(
  statement: SignedStatement,
  signature: string,
): { publicKey: string; caller: SignedCaller } | undefined {
  const [, , encoded] = signature.split('.');
  const publicKey = encoded && verifyBytes(encodeForCaller(statement, encoded), signature);
  if (!publicKey) return undefined;
  try {
    return { publicKey, caller: callerSchema.parse(JSON.parse(Buffer.from(encoded, 'base64url').toString())) };
  } catch {
    return undefined;
  }
}

function verifyBytes(bytes: Buffer, signature: string): string | undefined {
  const [publicKey, proof = ''] = signature.split('.');
  const key = parsePublicKey(publicKey);
  return key && verify(null, bytes, key, Buffer.from(proof, 'base64url')) ? publicKey : undefined;
}
