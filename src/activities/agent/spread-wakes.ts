// Calls that wait under one `maxRpm` are all told of the same free slot. If hundreds woke for it together, every minute,
// they would hold up the runs of other tenants. So each worker spreads the wakes of the calls that it has paused.

import { LRUCache } from 'lru-cache';

const MINUTE_MS = 60_000;
/** A cancelled call still counts as waiting until its time, so this bounds how long it can delay the others. */
const MAX_SPREAD_MS = 5 * MINUTE_MS;

export class WakeSpreader {
  readonly #wakesByBucket = new LRUCache<string, number[]>({ max: 10_000 });

  /** Returns how long a call should pause. As many calls as the next minute has room for are not delayed further. */
  getPauseMs(bucket: string, perMinute: number, untilFreeMs: number, now = Date.now()): number {
    const ahead = (this.#wakesByBucket.get(bucket) ?? []).filter((time) => time > now);
    const turnMs = ahead.length < perMinute ? 0 : (ahead.length * MINUTE_MS) / perMinute;
    const spreadMs = turnMs <= MAX_SPREAD_MS ? turnMs : MINUTE_MS + Math.random() * (MAX_SPREAD_MS - MINUTE_MS);
    const pauseMs = Math.ceil(untilFreeMs + spreadMs);
    ahead.push(now + pauseMs);
    this.#wakesByBucket.set(bucket, ahead);
    return pauseMs;
  }
}
