import { LRUCache } from 'lru-cache';
import type { Clock } from '../../io/clock.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { EventLog } from '../../store/event-log.js';

const MAX_CACHED_RUNS = 100;
const LAST_EVENTS = new Set(['run.completed', 'run.failed', 'run.cancelled']);

interface ReadPosition {
  sequence: number;
  closed: Set<string>;
  ended: boolean;
}

/**
 * Finds out from a run's events which of its requests are closed, so that `onRequest` is not retried for those. Each
 * event is read once, however many requests are checked.
 */
export class ClosedRequests {
  readonly #runs = new LRUCache<string, Promise<ReadPosition>>({ max: MAX_CACHED_RUNS });

  constructor(
    private readonly events: EventLog,
    private readonly clock: Clock,
  ) {}

  async has(run: string, { id, expiresAt }: PendingRequest): Promise<boolean> {
    if (expiresAt !== undefined && Date.parse(expiresAt) <= this.clock.now()) return true;
    const reading = this.#readNewEvents(run, this.#runs.get(run));
    this.#runs.set(run, reading);
    const { closed, ended } = await reading;
    return ended || closed.has(id);
  }

  async #readNewEvents(run: string, earlier: Promise<ReadPosition> | undefined): Promise<ReadPosition> {
    const progress = (await earlier?.catch(() => undefined)) ?? { sequence: 0, closed: new Set(), ended: false };
    for (;;) {
      const events = await this.events.listAfter(run, progress.sequence);
      if (events.length === 0) return progress;
      for (const { type, payload, sequence } of events) {
        if (type === 'request.settled' || type === 'request.withdrawn') progress.closed.add(payload.request);
        // After a reset, a request can be opened again and a run can go on past its last event.
        if (type === 'request.opened') progress.closed.delete(payload.request);
        progress.ended = LAST_EVENTS.has(type);
        progress.sequence = sequence;
      }
    }
  }
}
