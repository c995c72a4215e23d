// Limits each caller's rate of requests, and the streams that are open. The counts are those of this process.

import { LRUCache } from 'lru-cache';
import type { HttpLimits, Identity } from '../define/options/http-options.js';
import { EvercrewError } from '../errors.js';

const MAX_COUNTED_CALLERS = 100_000;

const toKey = ({ tenant, name }: Identity): string => JSON.stringify([tenant, name]);

export class CallerLimits {
  readonly #requests = new LRUCache<string, number>({ max: MAX_COUNTED_CALLERS, ttl: 60_000, noUpdateTTL: true });
  readonly #streams = new Map<string, number>();
  #streamCount = 0;

  constructor(private readonly limits: HttpLimits = {}) {}

  countRequest(caller: Identity): void {
    const { requestsPerMinute = 6000 } = this.limits;
    const count = (this.#requests.get(toKey(caller)) ?? 0) + 1;
    this.#requests.set(toKey(caller), count);
    if (count > requestsPerMinute)
      throw new EvercrewError('rate_limited', `A caller may make ${requestsPerMinute} requests a minute.`);
  }

  /** Returns the function that gives the place up again. It must be called once. */
  openStream(caller: Identity): () => void {
    const { streams = 5000, streamsPerCaller = 2000 } = this.limits;
    const key = toKey(caller);
    if (this.#streamCount >= streams)
      throw new EvercrewError('too_many_streams', `The server has ${streams} streams open, which is its limit.`);
    if ((this.#streams.get(key) ?? 0) >= streamsPerCaller)
      throw new EvercrewError('too_many_streams', `A caller may have ${streamsPerCaller} streams open.`);
    this.#addStreams(key, 1);
    return () => this.#addStreams(key, -1);
  }

  #addStreams(key: string, change: number): void {
    const count = (this.#streams.get(key) ?? 0) + change;
    this.#streamCount += change;
    if (count === 0) this.#streams.delete(key);
    else this.#streams.set(key, count);
  }
}
