import { retryWhileUnavailable } from '../../store/database/store-outage.js';
import type { Claim } from '../../store/receipt-types.js';
import type { Receipts } from '../../store/receipts.js';

/**
 * A claim's lease, as the work under it sees it. The worker's liveness thread renews it. A process that was frozen gets
 * no notice that its lease has lapsed and that another worker may have taken over, so the lease also tracks the clock.
 */
export class Lease {
  readonly #lost = new AbortController();
  #confirmedAt: number;

  /** `claimedAt` is no later than the time of the claim. `signal` ends a wait for a store that is unavailable. */
  constructor(
    private readonly receipts: Receipts,
    private readonly claim: Claim,
    private readonly claimedAt: number,
    private readonly signal: AbortSignal,
  ) {
    this.#confirmedAt = claimedAt;
  }

  /** Aborts when `confirm` finds that the claim is no longer this worker's, or cannot find out. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Whether renewals ever paused for so long that other workers may have seen the receipt as lost. */
  get hasLapsed(): boolean {
    return this.receipts.holder?.hasPausedSince(this.claimedAt) ?? false;
  }

  /** Throws if the claim has been taken over or settled. It asks the store only if a takeover may be near. */
  async confirm(): Promise<void> {
    // Repeatable work can be taken over before its lease has run out, once its worker is marked as dead.
    const trustedMs = this.receipts.leaseMs / (this.claim.repeatable ? 3 : 2);
    while (Date.now() - this.#confirmedAt > trustedMs && !this.lost.aborted) {
      const renew = (): Promise<boolean> => {
        this.#confirmedAt = Date.now();
        return this.receipts.renew(this.claim.key, this.claim.owner);
      };
      if (!(await retryWhileUnavailable(renew, this.signal).catch(() => false))) this.#lost.abort();
    }
    this.lost.throwIfAborted();
  }

  /** Ends the lease at once without a result, which leaves the receipt `lost`. If the write fails, it lapses anyway. */
  async release(): Promise<void> {
    await this.receipts.release(this.claim.key, this.claim.owner).catch(() => {});
  }
}
