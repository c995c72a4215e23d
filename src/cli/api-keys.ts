// The body of `keys api`. It needs the store's database, and no Temporal server.
import { checkId } from '../client/input-limits.js';
import { hasErrorCode } from '../client/server-errors.js';
import { EvercrewError } from '../errors.js';
import { createApiKey } from '../security/api-key-format.js';
import { resolveCodecs } from '../security/encryption/payload-codecs.js';
import { sha256Hex } from '../security/hash.js';
import { listApiKeys, revokeApiKeys, saveApiKey } from '../store/api-keys.js';
import { openStore, type Store } from '../store/store.js';
import { resolveStoreLocation } from '../store/store-location.js';
import { createUsageError } from './arguments/usage-error.js';
import type { Session } from './session.js';
import { formatLocalTime, printTable } from './views/format-values.js';

export interface ApiKeyOptions {
  name?: string;
  role?: string[];
  tenant?: string;
  list?: boolean;
  revoke?: string;
}

export async function manageApiKeys(session: Session, options: ApiKeyOptions): Promise<void> {
  const { name, role: roles, tenant, list, revoke } = options;
  if (list) return withStore(session, (store) => printKeys(session, store));
  if (revoke !== undefined) return withStore(session, (store) => revokeKey(session, store, revoke));
  if (name === undefined || roles === undefined)
    throw createUsageError('An API key needs --name and at least one --role, such as --role start.');
  checkId('The name of a key', name);
  for (const role of roles) checkId('A role', role);
  if (tenant !== undefined) checkId('A tenant', tenant);
  if (!roles.some((role) => ['start', 'read', 'decide', 'admin'].includes(role)))
    throw createUsageError(
      'The key would open no route. Give it one of the roles start, read, decide and admin, each with its own --role.',
    );

  const { id, key } = createApiKey();
  await withStore(session, (store) =>
    saveApiKey(store, { id, hash: sha256Hex(key), name, tenant, roles, createdAt: new Date().toISOString() }),
  );
  session.output.printNote(
    `The key is shown only now. It works with "serve --api-keys", or http: { authenticate: apiKeys() }. Its id is ${id}.`,
  );
  session.output.print(key);
  session.output.printJson({ id, key, name, tenant, roles });
}

async function printKeys({ output }: Session, store: Store): Promise<void> {
  const keys = (await listApiKeys(store)).map(({ hash: _hash, ...key }) => key);
  output.printJson(keys);
  if (keys.length === 0) return output.printNote('There are no API keys.');
  const rows = keys.map(({ id, name, tenant = '', roles, createdAt }) => [
    id,
    name,
    tenant,
    roles.join(', '),
    formatLocalTime(createdAt),
  ]);
  printTable(output, ['Id', 'Name', 'Tenant', 'Roles', 'Created'], rows);
}

async function revokeKey({ output }: Session, store: Store, id: string): Promise<void> {
  const [revoked] = await revokeApiKeys(store, (key) => key.id === id);
  if (!revoked)
    throw new EvercrewError('unknown_key', `There is no API key with the id ${JSON.stringify(id)}. --list shows them.`);
  output.print(`Revoked the key of ${revoked.name}.`);
  output.printJson({ revoked: id });
}

/** A key may be made before any worker has created the store. A store of an earlier format is left for a worker to migrate. */
async function withStore(session: Session, use: (store: Store) => Promise<void>): Promise<void> {
  const location = resolveStoreLocation(session.location.folder);
  const { storeCodecs: codecs } = resolveCodecs({});
  const store = await openStore(location, { codecs, mustExist: true }).catch((error: unknown) => {
    if (!hasErrorCode(error, 'store_missing')) throw error;
    // A key in a new file on this machine would be unknown to the workers of an outside server.
    if (!session.usesEmbeddedServer && !process.env.EVERCREW_STORE?.trim())
      throw new EvercrewError('store_missing', "API keys are kept in the workers' store. Set EVERCREW_STORE to it.");
    return openStore(location, { codecs });
  });
  await use(store).finally(() => store.close());
}
