// Lets one process follow the feeds of thousands of runs. A single loop asks the store which of the runs have new
// entries, and now and then asks Temporal which have closed, since a terminated run writes no last entry.
import type { Feed } from '../protocol/store-reads.js';
import type { ClientContext } from './client-context.js';
import type { RunDescription } from './describe-run.js';
import type { StoreReader } from './local-services.js';
import { listExecutions, quoteQueryValue } from './visibility.js';

const POLL_MS = 40;
const CLOSED_CHECK_MS = 5000;
const IDS_PER_QUERY = 200;

/** `written` means that the feed may have new entries. `check` means that the run must be described again too. */
type Change = 'written' | 'check';

interface Subscription {
  run: RunDescription;
  feed: Feed;
  reader: StoreReader;
  version?: string;
  /** A change that the subscriber has yet to be told of. */
  change?: Change;
  wake?: () => void;
}

export interface FeedSubscription {
  /** Resolves at once if something has changed since the last call. */
  waitForChange(signal: AbortSignal | undefined): Promise<Change>;
  close(): void;
}

export class FeedWatcher {
  readonly #subscriptions = new Set<Subscription>();
  #isPolling = false;
  #isCheckingClosed = false;

  constructor(private readonly context: ClientContext) {}

  /** Returns nothing if this process cannot open the run's store. */
  async subscribe(run: RunDescription, feed: Feed): Promise<FeedSubscription | undefined> {
    const reader = run.memo?.store === undefined ? undefined : await this.context.store.findById(run.memo.store);
    if (!reader) return undefined;
    const subscription: Subscription = { run, feed, reader };
    this.#subscriptions.add(subscription);
    if (!this.#isPolling) void this.#pollUntilIdle();
    return {
      waitForChange: (signal) => waitForChange(subscription, signal),
      close: () => void this.#subscriptions.delete(subscription),
    };
  }

  async #pollUntilIdle(): Promise<void> {
    this.#isPolling = true;
    try {
      for (let checkedAt = performance.now(); this.#subscriptions.size > 0; await this.context.pause(POLL_MS)) {
        await Promise.all([this.#pollFeed('events'), this.#pollFeed('parts')]);
        if (this.#isCheckingClosed || performance.now() - checkedAt < CLOSED_CHECK_MS) continue;
        checkedAt = performance.now();
        void this.#checkClosed();
      }
    } catch {
      // Each subscriber meets the same error in its own next read, and reports it there.
      for (const subscription of this.#subscriptions) notify(subscription, 'check');
      this.#subscriptions.clear();
    } finally {
      this.#isPolling = false;
    }
  }

  /** A client opens only one store, so all subscriptions have the same reader. */
  async #pollFeed(feed: Feed): Promise<void> {
    const subscriptions = [...this.#subscriptions].filter((subscription) => subscription.feed === feed);
    const runs = [...new Set(subscriptions.map(({ run }) => run.key))];
    const versions = await subscriptions[0]?.reader.read('versions', { feed, runs });
    for (const subscription of subscriptions) {
      const version = versions?.[subscription.run.key];
      if (version !== subscription.version) notify(subscription, 'written');
      subscription.version = version;
    }
  }

  async #checkClosed(): Promise<void> {
    this.#isCheckingClosed = true;
    const ids = [...new Set([...this.#subscriptions].map(({ run }) => run.id))];
    const closed = new Set<string>();
    try {
      for (let start = 0; start < ids.length; start += IDS_PER_QUERY) {
        const batch = ids.slice(start, start + IDS_PER_QUERY).map(quoteQueryValue);
        const query = `WorkflowId IN (${batch.join(', ')}) AND ExecutionStatus NOT IN ('Running', 'ContinuedAsNew')`;
        for await (const { workflowId } of listExecutions(this.context, query)) closed.add(workflowId);
      }
    } catch {
      // The server is down, and the next check asks again.
    }
    for (const subscription of this.#subscriptions) if (closed.has(subscription.run.id)) notify(subscription, 'check');
    this.#isCheckingClosed = false;
  }
}

function notify(subscription: Subscription, change: Change): void {
  if (subscription.change !== 'check') subscription.change = change;
  subscription.wake?.();
}

async function waitForChange(subscription: Subscription, signal: AbortSignal | undefined): Promise<Change> {
  const { promise, wake } = createWakeUp();
  subscription.wake = wake;
  signal?.addEventListener('abort', wake);
  if (!subscription.change && !signal?.aborted) await promise;
  signal?.removeEventListener('abort', wake);
  signal?.throwIfAborted();
  const { change = 'check' } = subscription;
  subscription.change = undefined;
  return change;
}

function createWakeUp(): { promise: Promise<void>; wake: () => void } {
  let wake = (): void => {};
  const promise = new Promise<void>((resolve) => {
    wake = resolve;
  });
  return { promise, wake };
}
