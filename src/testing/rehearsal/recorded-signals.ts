// Decides what a rehearsal does next while its run waits: give a recorded decision or message, or let time pass.

import { toCanonicalJson } from '../../json/json.js';
import type { RecordedMessage, RecordedRequest, Recording } from '../../protocol/recording.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunStatus } from '../../protocol/run-types.js';
import type { HideKeys } from '../../security/redaction/find-secrets.js';
import { Queues } from './queues.js';
import type { RunProgress } from './run-progress.js';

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
  /** What is planned for each open request, from when it was first seen. Nothing is planned where nobody answered. */
  readonly #planned = new Map<string, DueSignal | undefined>();
  /** The next message of each step that has begun to wait. If a wait expires first, the step's next visit takes it. */
  readonly #awaited = new Map<string, { message: RecordedMessage; skippedBeforeMs: number; at?: number }>();

  /** `approvesNewCalls` lets a call that was not recorded go on to its stub, so that it shows as an effect. */
  constructor(
    { requests, messages }: Pick<Recording, 'requests' | 'messages'>,
    private readonly approvesNewCalls: boolean,
    private readonly hideKeys: HideKeys,
  ) {
    this.#requests = new Queues(requests.map((request) => [toRequestKey(hideKeys(request)), request] as const));
    this.#messages = new Queues(messages.map((message) => [message.source, message] as const));
  }

  /** Returns the signal that falls due first, or an open request for which there is no answer. */
  findNext(
    { pending, notices }: Pick<RunStatus, 'pending' | 'notices'>,
    now: number,
    progress: RunProgress,
  ): { next?: DueSignal; unanswerable?: PendingRequest } {
    const open = new Set(pending.map(({ id }) => id));
    for (const id of this.#planned.keys()) if (!open.has(id)) this.#planned.delete(id);
    const messages = notices.flatMap(
      ({ kind, source }) => (kind === 'message' && this.#planMessage(source, now, progress)) || [],
    );
    let unanswerable: PendingRequest | undefined;
    for (const request of pending.filter(({ id }) => !this.#planned.has(id))) {
      const answer = this.#findAnswer(request);
      if (answer === 'unknown') unanswerable ??= request;
      else this.#planned.set(request.id, answer && { at: now + answer.waitedMs, request, answer });
    }
    const signals = [...this.#planned.values(), ...messages].flatMap((signal) => signal ?? []);
    return { next: signals.sort((first, second) => first.at - second.at)[0], unanswerable };
  }

  markSent(signal: DueSignal): void {
    if ('message' in signal) this.#awaited.delete(signal.message.source);
    else this.#planned.set(signal.request.id, undefined);
  }

  /**
   * A message is sent during the same wait of its step as in the recording. If the waits have become longer, it is sent
   * once as much time has been skipped as had passed then.
   */
  #planMessage(source: string, now: number, { waits, skippedMs }: RunProgress): DueSignal | undefined {
    const message = this.#awaited.get(source)?.message ?? this.#messages.take(source);
    if (!message) return undefined;
    const awaited = this.#awaited.get(source) ?? { message, skippedBeforeMs: skippedMs };
    this.#awaited.set(source, awaited);
    const { waitedMs, earlierWaits } = message;
    const { count = 0, latestAt = now } = waits.get(source) ?? {};
    if (!earlierWaits || count > earlierWaits.count) return { at: (awaited.at ??= latestAt + waitedMs), message };
    return { at: now + earlierWaits.durationMs + waitedMs - (skippedMs - awaited.skippedBeforeMs), message };
  }

  #findAnswer(request: PendingRequest): (Answer & { waitedMs: number }) | 'unknown' | undefined {
    const recorded = this.#requests.take(
      toRequestKey(this.hideKeys(request)),
      ({ source }) => source === request.source,
      () => true,
    );
    if (recorded) return recorded.answer;
    // An error that nobody has seen before is best shown by the failure that it causes.
    if (request.kind === 'error') return { decision: 'fail', waitedMs: 0 };
    return request.kind === 'approval' && this.approvesNewCalls ? { decision: 'approve', waitedMs: 0 } : 'unknown';
  }
}
