// Follows a run's events and streamed reply chunks by polling the store from a cursor.
// A feed ends only when Temporal says that the run is closed and a later read is empty, so no entry is missed.
import type { Chunk, RunEvent } from '../protocol/run-events.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import { describeRun, type RunDescription } from './describe-run.js';
import type { FeedSubscription, FeedWatcher } from './feed-watcher.js';
import { readRunStore, type StoreReadOptions } from './read-run-store.js';

/** The options of `run.events()`. */
export interface EventOptions {
  /** Starts after the event with this sequence number. Default: 0. */
  after?: number;
  /** Keeps yielding until the run ends. With `false`, yields only the events so far. Default: true. */
  follow?: boolean;
  /** Aborts the wait. The run continues. */
  signal?: AbortSignal;
}

interface FeedOptions {
  follow: boolean;
  signal: AbortSignal | undefined;
  longPollMs: number;
  /** Reads once without waiting before each long poll, so that the reader learns at once that it has caught up. */
  reportsCatchUp?: boolean;
  /** With a subscription, the feed waits to be told of a change, and does not poll. */
  subscribe?: (run: RunDescription) => Promise<FeedSubscription | undefined> | undefined;
}

interface FeedPage<Entry> {
  entries: Entry[];
  /** The page has an entry that announces the end of the run. */
  announcesEnd: boolean;
}

const EVENTS_LONG_POLL_MS = 10_000;
/** No chunk announces the end of the run, so a longer poll would delay the end of the stream. */
const CHUNKS_LONG_POLL_MS = 2000;
const TERMINAL_EVENTS = new Set(['run.completed', 'run.failed', 'run.cancelled']);

export async function* followEvents(
  context: ClientContext,
  id: string,
  options: EventOptions,
  watcher?: FeedWatcher,
): AsyncGenerator<RunEvent> {
  const { follow = true, signal } = options;
  let { after = 0 } = options;
  const feed = {
    follow,
    signal,
    longPollMs: EVENTS_LONG_POLL_MS,
    subscribe: (run: RunDescription) => watcher?.subscribe(run, 'events'),
  };
  const pages = pollFeed(context, id, feed, async (run, readOptions) => {
    const entries = await readRunStore(context, run, 'events', { run: run.key, after }, readOptions);
    after = entries.at(-1)?.sequence ?? after;
    return { entries, announcesEnd: entries.some(({ type }) => TERMINAL_EVENTS.has(type)) };
  });
  for await (const page of pages) yield* page;
}

export async function* followChunks(context: ClientContext, id: string, signal?: AbortSignal): AsyncGenerator<Chunk> {
  let after = 0;
  const pages = pollFeed(
    context,
    id,
    { follow: true, signal, longPollMs: CHUNKS_LONG_POLL_MS },
    async (run, readOptions) => {
      const chunks = await readRunStore(context, run, 'chunks', { run: run.key, after }, readOptions);
      after = chunks.at(-1)?.position ?? after;
      return { entries: chunks.map(({ position: _position, ...chunk }) => chunk), announcesEnd: false };
    },
  );
  for await (const page of pages) yield* page;
}

/** Yields each page of a feed, and an empty page whenever the reader has caught up with an open run. */
export async function* pollFeed<Entry>(
  context: ClientContext,
  id: string,
  { follow, signal, longPollMs, reportsCatchUp, subscribe }: FeedOptions,
  readNextPage: (run: RunDescription, readOptions: StoreReadOptions) => Promise<FeedPage<Entry>>,
): AsyncGenerator<Entry[]> {
  const rpcOptions: RpcOptions = { retryWhileUnavailable: follow, signal };
  let run = await describeRun(context, id, rpcOptions);
  // A reset or a lost workflow task can undo an announced end. So the announcement only skips the next waits.
  let isEndAnnounced = false;
  let idlePolls = 0;
  let subscription: FeedSubscription | undefined;
  try {
    for (;;) {
      // The run was described before this read, so the read sees everything that the run wrote before it ended.
      const expectsMore = follow && !run.ended;
      const hasStore = run.memo?.store !== undefined;
      const waitMs: number = expectsMore && !isEndAnnounced && (idlePolls > 0 || !reportsCatchUp) ? longPollMs : 0;
      const page = hasStore ? await readNextPage(run, { ...rpcOptions, waitMs }) : undefined;
      if (page?.entries.length) {
        yield page.entries;
        isEndAnnounced = page.announcesEnd;
        idlePolls = 0;
        continue;
      }
      if (!expectsMore) return;
      yield [];
      subscription ??= await subscribe?.(run);
      if (subscription && !isEndAnnounced) {
        if ((await subscription.waitForChange(signal)) === 'written') continue;
        subscription.close();
        subscription = undefined;
      }
      if (!isEndAnnounced || idlePolls > 0) await context.backOff(idlePolls, signal);
      idlePolls++;
      run = await describeRun(context, id, rpcOptions);
    }
  } finally {
    subscription?.close();
  }
}
