// The API keys of the HTTP API. Only a key's hash is stored.

import type { StoredApiKey } from '../protocol/store-reads.js';
import type { Store } from './store.js';

/** Takes the place of a run's key in the records of API keys. */
const OWNER = 'api-keys';

export const saveApiKey = ({ records }: Store, key: StoredApiKey): Promise<void> =>
  records.put('apiKey', key.id, OWNER, key);

export const listApiKeys = ({ records }: Store): Promise<StoredApiKey[]> => records.list('apiKey', OWNER);

/** Returns the keys that were revoked. */
export async function revokeApiKeys(store: Store, matches: (key: StoredApiKey) => boolean): Promise<StoredApiKey[]> {
  const keys = (await listApiKeys(store)).filter(matches);
  if (keys.length > 0) await store.write(keys.map(({ id }) => store.records.buildDelete('apiKey', id)));
  return keys;
}
