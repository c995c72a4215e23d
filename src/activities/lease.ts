import { type Claim, LEASE_MS, type Receipts } from '../store/receipts.js';

/** Keeps a claim alive while its work runs. A worker that was frozen learns only from the clock that it may have lapsed. */
export class Lease {
  readonly #lost = new AbortController();
  readonly #renewing: NodeJS.Timeout;
  #renewedAt: number;
  #confirmedAt: number;
  #lapsed = false;

  /** `since` is no later than the time of the claim. */
  constructor(
    private readonly receipts: Receipts,
    private readonly claim: Claim,
    since: number,
  ) {
    this.#renewedAt = since;
    this.#confirmedAt = since;
    this.#renewing = setInterval(() => {
      if (!this.hasLapsed) this.#renewedAt = Date.now();
      receipts.renew(claim.key, claim.owner).catch(() => {});
    }, LEASE_MS / 4);
  }

  /** Aborts when `confirm` finds that the claim is another's, or cannot tell. */
  get lost(): AbortSignal {
    return this.#lost.signal;
  }

  /** Others may have taken the call for lost. */
  get hasLapsed(): boolean {
    return (this.#lapsed ||= Date.now() - this.#renewedAt > LEASE_MS);
  }

  /** Call it just before a request goes out. Throws if the work has been taken over or settled meanwhile. */
  readonly confirm = async (): Promise<void> => {
    while (Date.now() - this.#confirmedAt > LEASE_MS / 2 && !this.lost.aborted) {
      this.#confirmedAt = Date.now();
      const held = await this.receipts.renew(this.claim.key, this.claim.owner).catch(() => false);
      if (!held) this.#lost.abort();
    }
    this.lost.throwIfAborted();
  };

  end(): void {
    clearInterval(this.#renewing);
  }
}
