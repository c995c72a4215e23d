// Follows how far a rehearsal has come. Its clock cannot tell, because its calls take no time and its own work does.

import { describePathEntry, type Recording } from '../../protocol/recording.js';
import type { RunEvent } from '../../protocol/run-events.js';

/** A generous estimate of how long one call or step of the recorded run took. */
const WORK_ALLOWANCE_MS = 60_000;
const REQUEST = '(request)';

export class RunProgress {
  /** The time that the rehearsal has passed without waiting for it. */
  skippedMs = 0;
  /** How often each step has begun since its previous message, and when it last did. */
  readonly waits = new Map<string, { count: number; latestAt: number }>();
  /** How many more times the recording has each step, or a request. */
  readonly #missing = new Map<string, number>();
  #sequence = 0;

  constructor(
    private readonly recording: Recording,
    private readonly listEventsAfter: (sequence: number) => Promise<RunEvent[]>,
  ) {
    for (const entry of [...recording.path, ...recording.requests.map(() => REQUEST)])
      this.#missing.set(entry, (this.#missing.get(entry) ?? 0) + 1);
  }

  async update(): Promise<void> {
    for (let page: RunEvent[]; (page = await this.listEventsAfter(this.#sequence)).length > 0; )
      for (const event of page) this.#add(event);
  }

  /**
   * Whether a timer that is due in `delayMs` would have fired before the recording ended. Once the rehearsal has done all
   * that the recorded run did, the time that is left may be what the recorded calls took.
   */
  isWithinRecording(delayMs: number): boolean {
    const { durationMs, path, modelCalls, calls } = this.recording;
    const workMs = this.#missing.size > 0 ? 0 : WORK_ALLOWANCE_MS * (path.length + modelCalls.length + calls.length);
    return this.skippedMs + delayMs <= durationMs - workMs;
  }

  #add(event: RunEvent): void {
    const { type, source, time, sequence } = event;
    this.#sequence = sequence;
    if (type === 'step.started')
      this.waits.set(source, { count: (this.waits.get(source)?.count ?? 0) + 1, latestAt: Date.parse(time) });
    if (type === 'message.received') this.waits.delete(source);
    for (const entry of type === 'request.opened' ? [REQUEST] : describePathEntry(event)) {
      const left = (this.#missing.get(entry) ?? 0) - 1;
      if (left > 0) this.#missing.set(entry, left);
      else this.#missing.delete(entry);
    }
  }
}
