// Decides what a rehearsal does next while its run waits: give a recorded decision or message, or let time pass.

import { toCanonicalJson } from '../../json/json.js';
import type { RecordedMessage, RecordedRequest, Recording } from '../../protocol/recording.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunStatus } from '../../protocol/run-types.js';
import { Queues } from './queues.js';

type Answer = Pick<NonNullable<RecordedRequest['answer']>, 'decision' | 'comment' | 'data' | 'args'>;

/** `at` is the time by the rehearsal's clock. */
export type DueSignal = { at: number } & ({ request: PendingRequest; answer: Answer } | { message: RecordedMessage });

/** An approval is about its call. The tool's description, which is its message, may be reworded without changing that. */
export function toRequestKey({ kind, tool, args, message, options }: Omit<RecordedRequest, 'source'>): string {
  return toCanonicalJson(kind === 'approval' ? [kind, tool, args] : [kind, tool, message, options]);
}

export class RecordedSignals {
  readonly #requests: Queues<RecordedRequest>;
  readonly #messages: Queues<RecordedMessage>;
  /** What is planned for each open wait, from when it was first seen. Nothing is planned where nobody answered. */
  readonly #planned = new Map<string, DueSignal | undefined>();

  /** `approvesNewCalls` lets a call that was not recorded go on to its stub, so that it shows as an effect. */
  constructor(
    { requests, messages }: Pick<Recording, 'requests' | 'messages'>,
    private readonly approvesNewCalls: boolean,
  ) {
    this.#requests = new Queues(requests.map((request) => [toRequestKey(request), request] as const));
    this.#messages = new Queues(messages.map((message) => [message.source, message] as const));
  }

  /** Returns the signal that falls due first, or an open request for which there is no answer. */
  findNext(
    { pending, notices }: Pick<RunStatus, 'pending' | 'notices'>,
    now: number,
  ): { next?: DueSignal; unanswerable?: PendingRequest } {
    const waitingSteps = notices.flatMap(({ kind, source }) => (kind === 'message' ? source : []));
    const open = new Set([...pending.map(({ id }) => id), ...waitingSteps]);
    for (const [wait, signal] of this.#planned) {
      if (open.has(wait)) continue;
      this.#planned.delete(wait);
      // The wait has expired first. The message still arrives, and the step's next visit takes it.
      if (signal && 'message' in signal)
        this.#messages.putBack(wait, { ...signal.message, waitedMs: Math.max(0, signal.at - now) });
    }
    for (const source of waitingSteps.filter((step) => !this.#planned.has(step))) {
      const message = this.#messages.take(source);
      if (message) this.#planned.set(source, { at: now + message.waitedMs, message });
    }
    let unanswerable: PendingRequest | undefined;
    for (const request of pending.filter(({ id }) => !this.#planned.has(id))) {
      const answer = this.#findAnswer(request);
      if (answer === 'unknown') unanswerable ??= request;
      else this.#planned.set(request.id, answer && { at: now + answer.waitedMs, request, answer });
    }
    const signals = [...this.#planned.values()].flatMap((signal) => signal ?? []);
    return { next: signals.sort((first, second) => first.at - second.at)[0], unanswerable };
  }

  markSent(signal: DueSignal): void {
    if ('message' in signal) this.#planned.delete(signal.message.source);
    else this.#planned.set(signal.request.id, undefined);
  }

  #findAnswer(request: PendingRequest): (Answer & { waitedMs: number }) | 'unknown' | undefined {
    const recorded = this.#requests.take(
      toRequestKey(request),
      ({ source }) => source === request.source,
      () => true,
    );
    if (recorded) return recorded.answer;
    // An error that nobody has seen before is best shown by the failure that it causes.
    if (request.kind === 'error') return { decision: 'fail', waitedMs: 0 };
    return request.kind === 'approval' && this.approvesNewCalls ? { decision: 'approve', waitedMs: 0 } : 'unknown';
  }
}
