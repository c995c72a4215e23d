// Delivers the events of the project's runs to each of its listeners, at least once, from a queue in the store. Calls
// begin in the order of the events and none waits for another, so a slow or failing listener delays neither a run nor
// another listener. Retries are scheduled in the store and not by a retry library, because they must outlive the worker.

import { getChatFlowName } from '../../define/compile/chat-flows.js';
import type { RequestAnnouncement } from '../../define/project.js';
import { formatRequestUrl } from '../../protocol/console-links.js';
import type { EventType, RunEvent } from '../../protocol/run-events.js';
import { hashKey } from '../../security/hash.js';
import { StoreUnavailable } from '../../store/database/database.js';
import type { DeliveryResult, LeasedDelivery } from '../../store/delivery-queue.js';
import { warnOperator } from '../../telemetry/log.js';
import type { WorkerEnvironment } from '../operation-context.js';
import { toFailure } from '../user-code/to-failure.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { ClosedRequests } from './closed-requests.js';
import { getAudienceKey, hasListeners } from './event-routing.js';
import { prepareWebhookCall, wantsEvent } from './webhooks.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
/** If a worker dies while it delivers an event, the event is due again after this time. */
const LEASE_MS = 15_000;
const MAX_CALLS_IN_FLIGHT = 100;
const MAX_RETRY_DELAY_MS = 3_600_000;
/** With their backoff, these attempts take a little over three days. */
const MAX_ATTEMPTS = 85;

const ADOPTION_INTERVAL_MS = 5000;
/** In a rolling deploy, a worker that still has a changed listener gets this long to take its deliveries. */
const CHANGED_LISTENER_GRACE_MS = 2000;
const REMOVED_LISTENER_GRACE_MS = 3_600_000;
/** Format 1 did not route events. Other projects on the same store get this long to claim theirs. */
const FORMAT_1_GRACE_MS = 10 * 60_000;

/** The events that `onRequest` is called for. */
const ANNOUNCEMENT_REASONS: Partial<Record<EventType, RequestAnnouncement['reason']>> = {
  'request.opened': undefined,
  'request.reminded': 'reminder',
  'request.escalated': 'escalation',
};

interface Listener {
  key: string;
  /** Names the listener in the log. */
  title: string;
  /** Whether events of this type are queued for the listener. */
  wants(type: EventType): boolean;
  /** Returns the call to make, or nothing if the event no longer matters. */
  prepare(delivery: LeasedDelivery): Promise<((signal: AbortSignal) => unknown) | undefined>;
  inFlight: number;
  /** The listener failed while the worker was stopping, so its backlog is left to other workers. */
  suspended?: boolean;
}

/** The backoff after a failed attempt, or nothing if the delivery is given up. */
export function getRetryDelayMs(attempt: number): number | undefined {
  return attempt >= MAX_ATTEMPTS ? undefined : Math.min(1000 * 2 ** (attempt - 1), MAX_RETRY_DELAY_MS);
}

export class EventDelivery {
  readonly #audiences: string[];
  readonly #listeners: Listener[];
  /** The keys of the project's `listeners` and `webhooks`, without that of `onRequest`. */
  readonly #listenerKeys: string[];
  readonly #onRequestKey: string;
  readonly #results: DeliveryResult[] = [];
  readonly #idleWaiters = new Set<() => void>();
  readonly #startedAt = performance.now();
  #adoptedAt = Number.NEGATIVE_INFINITY;
  #registered = false;
  #stopping = false;
  #wake = (): void => {};

  constructor(private readonly worker: WorkerEnvironment) {
    const { project, namespaceId = '', taskQueue = '' } = worker;
    const names = new Set([...project.catalogue.keys(), ...(project.agents ?? []).map(getChatFlowName)]);
    this.#audiences = [...names].map((name) => getAudienceKey(worker, name));
    const sources = (project.listeners ?? []).map(String);
    this.#listeners = (project.listeners ?? []).map((listener, index) => ({
      // A listener has no name, and its position changes when a deploy adds another, so its source text identifies it.
      key: hashKey(
        namespaceId,
        taskQueue,
        String(listener),
        sources.slice(0, index).filter((source) => source === sources[index]).length,
      ),
      title: `listeners[${index}]`,
      wants: () => true,
      prepare:
        async ({ event }) =>
        () =>
          listener(event),
      inFlight: 0,
    }));
    for (const [index, webhook] of (project.webhooks ?? []).entries()) {
      this.#listeners.push({
        key: hashKey(namespaceId, taskQueue, 'webhook', webhook.url ?? '', webhook.allow ?? ''),
        title: `webhooks[${index}]`,
        wants: (type) => wantsEvent(webhook, type),
        prepare: (delivery) => prepareWebhookCall(worker, webhook, delivery),
        inFlight: 0,
      });
    }
    this.#listenerKeys = this.#listeners.map(({ key }) => key);
    this.#onRequestKey = hashKey(namespaceId, taskQueue, 'onRequest');
    if (project.onRequest) this.#listeners.push(this.#createRequestListener());
  }

  wake(): void {
    this.#wake();
  }

  /** Resolves once a poll that began after this call has found nothing due and no listener running. */
  async waitUntilIdle(): Promise<void> {
    if (this.#listeners.length === 0) return;
    this.#wake();
    await new Promise<void>((resolve) => this.#idleWaiters.add(resolve));
  }

  /** Makes `run` return once it has delivered what is due now. */
  stop(): void {
    this.#stopping = true;
    this.#wake();
  }

  async run(): Promise<void> {
    while (!this.#registered || this.#listeners.length > 0) {
      const hasNoCalls = this.#listeners.every(({ inFlight }) => inFlight === 0);
      const isLast = this.#stopping && hasNoCalls;
      const waiters = hasNoCalls ? [...this.#idleWaiters] : [];
      let timer: NodeJS.Timeout | undefined;
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, POLL_MS);
      });
      const foundWork = await this.#poll().catch((error: unknown) => {
        reportStoreProblem(error);
        return false;
      });
      for (const resolve of foundWork ? [] : waiters) {
        this.#idleWaiters.delete(resolve);
        resolve();
      }
      if (!foundWork && !isLast) await woken;
      clearTimeout(timer);
      if (!foundWork && isLast) return;
    }
  }

  async #poll(): Promise<boolean> {
    const { project, store } = this.worker;
    if (!this.#registered) await store.deliveries.registerAudiences(this.#audiences, hasListeners(project));
    this.#registered = true;
    if (this.#listeners.length === 0) return true;

    // If this write fails, the leases run out and the events are delivered again.
    await store.deliveries.recordResults(this.#results.splice(0));
    if (performance.now() - this.#adoptedAt > ADOPTION_INTERVAL_MS) {
      await this.#adoptFormat1Events();
      await this.#adoptOrphans();
      this.#adoptedAt = performance.now();
    }
    const selectListeners = ({ type }: RunEvent): string[] =>
      this.#listeners.filter((listener) => listener.wants(type)).map(({ key }) => key);
    let found = await store.deliveries.enqueueDueEvents(this.#audiences, this.#listenerKeys, selectListeners);
    for (const listener of this.#listeners) {
      const freeSlots = listener.suspended ? 0 : MAX_CALLS_IN_FLIGHT - listener.inFlight;
      const taken =
        freeSlots > 0 ? await store.deliveries.leaseDue(listener.key, this.#audiences, freeSlots, LEASE_MS) : [];
      for (const delivery of taken) void this.#callListener(listener, delivery);
      found += taken.length;
    }
    return found > 0;
  }

  async #callListener(listener: Listener, delivery: LeasedDelivery): Promise<void> {
    listener.inFlight++;
    try {
      const call = await listener.prepare(delivery);
      const limit = { timeoutMs: TIMEOUT_MS, what: 'It' };
      const retryInMs = await withTimeout(new AbortController().signal, limit, async (signal) => call?.(signal)).then(
        () => undefined,
        (error: unknown) => this.#reportFailure(listener, delivery, error),
      );
      this.#results.push({ listener: listener.key, event: delivery.id, retryInMs });
    } catch (error) {
      reportStoreProblem(error);
    } finally {
      listener.inFlight--;
      this.#wake();
    }
  }

  #reportFailure(listener: Listener, { event, attempt }: LeasedDelivery, error: unknown): number | undefined {
    listener.suspended = this.#stopping;
    const retryInMs = getRetryDelayMs(attempt);
    const { code, message } = toFailure(error);
    const next =
      retryInMs === undefined ? `${attempt} times, and will not get that event again` : 'and will be called again';
    const fields = { runId: event.runId, sequence: event.sequence, code };
    warnOperator(`A listener (${listener.title}) failed on ${event.type} ${next}`, fields, JSON.stringify(message));
    return retryInMs;
  }

  #createRequestListener(): Listener {
    const { project, store } = this.worker;
    const closed = new ClosedRequests(store.events, store.clock);
    const prepare: Listener['prepare'] = async ({ event, run, attempt }) => {
      const { runId, tenant, type, payload } = event;
      const reason = ANNOUNCEMENT_REASONS[type];
      const request = 'request' in payload && (await store.records.get('request', payload.request ?? ''));
      if (!request || ((attempt > 1 || reason) && (await closed.has(run, request)))) return undefined;
      const url = formatRequestUrl(project.http?.consoleUrl, runId, request.id);
      return () => project.onRequest?.({ runId, tenant, request, url, reason });
    };
    return {
      key: this.#onRequestKey,
      title: 'onRequest',
      wants: (type) => type in ANNOUNCEMENT_REASONS,
      prepare,
      inFlight: 0,
    };
  }

  /** A deploy that edits a listener changes its key. The old key's backlog goes to the listeners that the deploy added. */
  async #adoptOrphans(): Promise<void> {
    const { deliveries } = this.worker.store;
    const keys = this.#listeners.map(({ key }) => key);
    for (const orphans of await deliveries.findOrphans(this.#audiences, keys)) {
      const to =
        orphans.listener === this.#onRequestKey ? [] : this.#listenerKeys.filter((key) => !orphans.peers.includes(key));
      const overdueMs = to.length > 0 ? CHANGED_LISTENER_GRACE_MS : REMOVED_LISTENER_GRACE_MS;
      await deliveries.reassignOrphans(this.#audiences, orphans, { overdueMs, to, peers: this.#listenerKeys });
    }
  }

  /** Format 1 recorded a run's name and namespace, but not its task queue. Any project takes events that none claims. */
  async #adoptFormat1Events(): Promise<void> {
    const { project, store, namespaceId } = this.worker;
    const fallback = performance.now() - this.#startedAt > FORMAT_1_GRACE_MS ? this.#audiences[0] : undefined;
    for (const { key, name = '', namespace } of await store.deliveries.listRunsWithoutAudience()) {
      const isOurs = project.catalogue.has(name) && (namespace ?? namespaceId) === namespaceId;
      const audience = isOurs ? getAudienceKey(this.worker, name) : fallback;
      if (audience !== undefined) await store.deliveries.assignAudience(key, audience);
    }
  }
}

function reportStoreProblem(error: unknown): void {
  // The store logs its own outages.
  if (!(error instanceof StoreUnavailable))
    warnOperator(`Events cannot be delivered for now: ${toFailure(error).message}`);
}
