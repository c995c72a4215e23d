// Reads what no run's memo leads to, such as memories, usage and the inbox: directly, or through a worker.
import { EvercrewError } from '../errors.js';
import type { StoreReads } from '../protocol/store-reads.js';
import type { ClientContext } from './client-context.js';
import { readRunStore } from './read-run-store.js';
import { hasErrorCode } from './server-errors.js';

const SUBJECTS = {
  memories: 'Memory',
  forget: 'Memory',
  requests: 'The inbox',
  request: 'The request',
  usage: 'Usage',
  apiKey: 'The list of API keys',
} as const;

/** Returns nothing when the embedded server's project has no store yet. */
export async function readSharedStore<Name extends keyof typeof SUBJECTS>(
  context: ClientContext,
  name: Name,
  request: StoreReads[Name][0],
): Promise<StoreReads[Name][1] | undefined> {
  const { embeddedServer, store, taskQueue } = context;
  // No run's memo is there to check the store's id against. With an outside server, the default store file may be a
  // leftover from development, so only a store that the user named is opened.
  const reader = embeddedServer || store.isConfigured ? await store.open() : undefined;
  if (reader) return reader.read(name, request).finally(() => reader.close());
  if (embeddedServer) return undefined;
  try {
    return await readRunStore(context, { id: name, taskQueue, memo: undefined }, name, request);
  } catch (cause) {
    if (!hasErrorCode(cause, 'no_worker')) throw cause;
    const message =
      `${SUBJECTS[name]} is in the workers' store, and no worker on task queue "${taskQueue}" answered. ` +
      'Start one with "evercrew worker", or set EVERCREW_STORE to that store.';
    throw new EvercrewError('no_worker', message, { cause });
  }
}
