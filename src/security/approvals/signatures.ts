// Signs and verifies decisions with Ed25519. A signature names its run and request, so it cannot be reused for another.
import { type KeyObject, sign, verify } from 'node:crypto';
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
  const [publicKey, proof = ''] = signature.split('.');
  const key = parsePublicKey(publicKey);
  return key && verify(null, encodeStatement(statement), key, Buffer.from(proof, 'base64url')) ? publicKey : undefined;
}
