// An API key is a prefix, an id by which the store finds it, and a secret of 256 random bits.

import { randomBytes } from 'node:crypto';

export function createApiKey(): { id: string; key: string } {
  const id = randomBytes(6).toString('hex');
  return { id, key: `evk_${id}_${randomBytes(32).toString('base64url')}` };
}

export function findApiKeyId(key: string): string | undefined {
  return /^evk_([\da-f]{12})_[\w-]{43}$/.exec(key)?.[1];
}
