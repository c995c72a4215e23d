import type { StoreReadName, StoreReads } from '../../protocol/store-reads.js';
import { previewFork } from '../forks/fork-preview.js';
import { queryMemories } from '../memory/query-memories.js';
import { readParts } from '../part-log.js';
import type { Store } from '../store.js';
import { readTranscript } from '../transcripts.js';
import { loadRequestBody, readRequest } from './read-request.js';
import { readSpan } from './read-span.js';
import { readThread } from './read-thread.js';
import { readRunProgress } from './run-progress.js';

const READERS: {
  [Name in StoreReadName]: (store: Store, request: StoreReads[Name][0]) => Promise<StoreReads[Name][1]>;
} = {
  events: (store, { run, after }) => store.events.listAfter(run, after),
  chunks: (store, { run, after }) => store.events.listChunksAfter(run, after),
  parts: readParts,
  versions: (store, { feed, runs }) => store.events.readVersions(feed, runs),
  thread: readThread,
  turnDelivered: async ({ records }, { run, message, mark }) => {
    const name = `${run}|${message}`;
    return (await (mark ? records.putOnce('delivered', name, run, true) : records.get('delivered', name))) ?? false;
  },
  apiKey: async (store, { id }) => (await store.records.get('apiKey', id)) ?? null,
  artifact: (store, { digest }) => store.artifacts.get(digest),
  receipts: (store, { run }) => store.receipts.listEffects(run),
  fork: (store, { fork, plan }) => previewFork(store, fork, plan),
  progress: readRunProgress,
  requests: async ({ inbox, artifacts }, query) => {
    const { items, next } = await inbox.list(query);
    return { items: await Promise.all(items.map((request) => loadRequestBody(artifacts, request))), next };
  },
  request: readRequest,
  span: readSpan,
  usage: (store, query) => store.usage.report(query),
  memories: (store, query) => queryMemories(store.memories, query),
  forget: (store, filter) => store.memories.forget(filter),
  transcripts: async ({ records, artifacts }, { run }) =>
    Promise.all(
      (await records.list('conversation', run)).map(async ({ source, agent, transcript }) => ({
        source,
        agent,
        ...(await readTranscript(artifacts, transcript)),
      })),
    ),
  files: async ({ records, artifacts }, { run }) => {
    const files = await records.list('file', run);
    return Object.fromEntries(
      await Promise.all(files.map(async ({ path, text }) => [path, await artifacts.fetchText(text)] as const)),
    );
  },
};

/** Serves a client's read, both in a client that has opened the store and in a worker that reads on its behalf. */
export function readStore<Name extends StoreReadName>(
  store: Store,
  name: Name,
  request: StoreReads[Name][0],
): Promise<StoreReads[Name][1]> {
  return READERS[name](store, request);
}
