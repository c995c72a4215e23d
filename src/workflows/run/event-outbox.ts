// The outbox holds the events and checkpoints that a workflow has yet to write to the store. They travel with the next
// local activity, whose input is not kept in history, so they rarely need an activity of their own. Every batch starts
// at the first unconfirmed entry, so events keep their order, and the store drops those that it gets twice.

import { condition } from '@temporalio/workflow';
import type { OutboxBatch } from '../../protocol/call-envelope.js';
import type { EventDraft } from '../../protocol/run-events.js';

/** Even at three bytes a character, a batch fits in the 2 MB of an activity's argument. */
const MAX_BATCH_CHARACTERS = 500_000;
/** A normal activity's argument is kept in history, so a larger batch goes with a local activity of its own. */
const MAX_CARRIED_CHARACTERS = 4000;

type OutboxRecord = OutboxBatch['records'][number];
type OutboxEntry = { size: number } & ({ event: EventDraft } | { record: OutboxRecord });

export class EventOutbox {
  readonly #unconfirmed: OutboxEntry[] = [];
  /** Of all entries ever added, how many the store has confirmed, and how many have been sent. */
  #confirmedCount = 0;
  #sentCount = 0;
  /** How many entries are on their way with a normal activity, which confirms them only when it ends. */
  #carriedCount = 0;
  #waiterCount = 0;
  /** The ids of events that a worker has written before the workflow emitted them. */
  readonly #writtenIds = new Set<string>();
  #isClosed = false;

  get isEmpty(): boolean {
    return this.#unconfirmed.length === 0;
  }

  get hasUnsent(): boolean {
    return this.#sentCount < this.#addedCount && (this.#carriedCount < this.#addedCount || this.#waiterCount > 0);
  }

  markWritten(eventId: string): void {
    this.#writtenIds.add(eventId);
  }

  addEvent(event: EventDraft): void {
    if (this.#writtenIds.delete(event.id)) return;
    if (!this.#isClosed) this.#unconfirmed.push({ event, size: JSON.stringify(event).length });
  }

  /** The value is serialized at once, so later changes to it are not recorded. */
  addRecord(kind: OutboxRecord['kind'], name: string, value: unknown): void {
    this.addRecordJson(kind, name, JSON.stringify(value));
  }

  addRecordJson(kind: OutboxRecord['kind'], name: string, json: string): void {
    this.#unconfirmed.push({ record: { kind, name, json }, size: json.length });
  }

  /** Drops any event that is added from now on, because nothing may follow a run's last event. */
  close(): void {
    this.#isClosed = true;
  }

  /**
   * Calls `send` with the next batch, if there is one. Unless `wasWritten` confirms the batch, it is sent again later.
   */
  async deliver<Result>(
    send: (batch?: OutboxBatch) => Promise<Result>,
    wasWritten: (result: Result) => boolean,
  ): Promise<Result> {
    if (this.isEmpty) return send();
    const entries = this.#listEntriesThatFit();
    const batchEnd = this.#confirmedCount + entries.length;
    this.#sentCount = batchEnd;
    let isConfirmed = false;
    try {
      const result = await send(toBatch(entries));
      isConfirmed = wasWritten(result);
      return result;
    } finally {
      if (isConfirmed) this.#confirmUpTo(batchEnd);
      else this.#sentCount = this.#confirmedCount;
    }
  }

  /**
   * Whether a normal activity should take the unsent entries along. Temporal may deliver that activity again much later,
   * when its checkpoints would overwrite those of parallel work, so it takes checkpoints only if it `runsAlone`.
   */
  fitsNormalActivity(runsAlone: boolean): boolean {
    if (this.#sentCount === this.#addedCount) return false;
    const size = this.#unconfirmed.reduce((sum, entry) => sum + entry.size, 0);
    return size <= MAX_CARRIED_CHARACTERS && (runsAlone || this.#unconfirmed.every((entry) => 'event' in entry));
  }

  /** Like `deliver`, for a `send` that may take long. Work that waits for the entries meanwhile has them sent again. */
  async carry<Result>(
    send: (batch: OutboxBatch) => Promise<Result>,
    wasWritten: (result: Result) => boolean,
  ): Promise<Result> {
    const batchEnd = this.#addedCount;
    this.#carriedCount = batchEnd;
    try {
      const result = await send(toBatch(this.#unconfirmed));
      if (wasWritten(result)) this.#confirmUpTo(batchEnd);
      return result;
    } finally {
      this.#sentCount = Math.max(this.#sentCount, this.#confirmedCount);
      this.#carriedCount = 0;
    }
  }

  /** Waits until everything that has been added so far is in the store. */
  async waitUntilFlushed(): Promise<void> {
    const targetCount = this.#addedCount;
    if (this.#confirmedCount >= targetCount) return;
    this.#waiterCount++;
    try {
      await condition(() => this.#confirmedCount >= targetCount);
    } finally {
      this.#waiterCount--;
    }
  }

  get #addedCount(): number {
    return this.#confirmedCount + this.#unconfirmed.length;
  }

  /** The first entry is included whatever its size. */
  #listEntriesThatFit(): OutboxEntry[] {
    let remaining = MAX_BATCH_CHARACTERS;
    const firstOverLimit = this.#unconfirmed.findIndex(({ size }, index) => (remaining -= size) < 0 && index > 0);
    return firstOverLimit < 0 ? this.#unconfirmed : this.#unconfirmed.slice(0, firstOverLimit);
  }

  /** Batches overlap, so another delivery may already have confirmed these entries. */
  #confirmUpTo(count: number): void {
    if (count <= this.#confirmedCount) return;
    this.#unconfirmed.splice(0, count - this.#confirmedCount);
    this.#confirmedCount = count;
  }
}

/** Of several records with the same kind and name, only the last is sent. */
function toBatch(entries: OutboxEntry[]): OutboxBatch {
  const events = entries.flatMap((entry) => ('event' in entry ? [entry.event] : []));
  const records = entries.flatMap((entry) => ('record' in entry ? [entry.record] : []));
  const latestRecords = new Map(records.map((record) => [`${record.kind} ${record.name}`, record]));
  return { events, records: [...latestRecords.values()] };
}
