import type { RunEvent } from '../plan/events.js';
import { StoreUnavailable } from '../store/database.js';
import { complain } from '../telemetry/log.js';
import type { Deployment } from './bench.js';
import { toFailure, withTimeout } from './user-code.js';

const POLL_MS = 1000;
const TIMEOUT_MS = 10_000;
/** An event whose worker died before delivering it comes due again after this. */
const LEASE_MS = 15_000;

/** Delivers events from the store to the project's listeners, at least once. A slow listener never slows a run. */
export class Listeners {
  #stopping = false;
  #wake = (): void => {};

  constructor(private readonly deployment: Deployment) {}

  wake(): void {
    this.#wake();
  }

  /** `deliver` returns once it has delivered what is due now. */
  stop(): void {
    this.#stopping = true;
    this.#wake();
  }

  async deliver(): Promise<void> {
    const { project, store } = this.deployment;
    if (!project.listeners?.length && !project.onRequest) return;
    for (;;) {
      const stopping = this.#stopping;
      let timer: NodeJS.Timeout | undefined;
      const woken = new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = setTimeout(resolve, POLL_MS);
      });
      let due: RunEvent[] = [];
      try {
        due = await store.events.takeDue(LEASE_MS);
        for (const event of due) await store.events.setDue([event.id], await this.#announce(event));
      } catch (error) {
        // The store tells of its own outages.
        if (!(error instanceof StoreUnavailable))
          complain(`Events cannot be delivered for now: ${toFailure(error).message}`);
      }
      if (due.length === 0 && !stopping) await woken;
      clearTimeout(timer);
      if (due.length === 0 && stopping) return;
    }
  }

  /** Returns when to try again, or null if every listener took it. */
  async #announce(event: RunEvent): Promise<number | null> {
    const { project, store } = this.deployment;
    const request =
      event.type === 'request.opened' && project.onRequest
        ? await store.records.get('request', event.payload.request)
        : undefined;
    const calls = (project.listeners ?? []).map((listener) => () => listener(structuredClone(event)));
    if (request) calls.push(() => project.onRequest?.({ runId: event.runId, request }));
    const limit = { timeoutMs: TIMEOUT_MS, what: 'A listener' };
    const results = await Promise.allSettled(
      calls.map((call) => withTimeout(new AbortController().signal, limit, async () => call())),
    );
    const failed = results.find((result) => result.status === 'rejected');
    if (!failed) return null;
    const { code, message } = toFailure(failed.reason);
    const fields = { runId: event.runId, code };
    complain(`A listener failed on ${event.type} and will be called again`, fields, JSON.stringify(message));
    const ageMs = Date.now() - Date.parse(event.time);
    return Date.now() + Math.min(Math.max(POLL_MS, ageMs / 2), 3_600_000);
  }
}
