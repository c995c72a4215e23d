// A Python program's log: everything that the program was told, and all that it did which a replay must know. Workers
// append with first write wins on the entry's index, so all of them see one order. This class holds a worker's copy.

import type { AnswerEntry, CallEntry, ClosedTask, ProgramEntry, ReturnEntry } from '../../protocol/program-log.js';
import type { CallDescription } from '../../protocol/python-calls.js';
import { joinTaint } from '../../protocol/stored-value.js';
import { retryWhileUnavailable } from '../../store/database/store-outage.js';
import type { Records } from '../../store/records.js';

export interface LoggedCall extends CallEntry {
  /** The taint of all that the program had been told when it made the call. */
  taint: string[];
  /** The description as the crew's callbacks have left it, and the taint of what they had seen. */
  revised?: { description: CallDescription; taint: string[] };
  answer?: AnswerEntry;
}

export class ProgramLog {
  readonly entries: ProgramEntry[] = [];
  readonly calls = new Map<string, LoggedCall>();
  readonly returns = new Map<string, ReturnEntry>();
  /** For each callback that has made calls, the call that it belongs to. */
  readonly invocations = new Map<string, string>();
  /** For each output file, every text that a task has written to it. */
  readonly fileVersions = new Map<string, Set<string>>();
  taint: string[] = [];
  isIdle = false;
  end?: Extract<ProgramEntry, { type: 'end' }>;
  readonly #open = new Set<LoggedCall>();
  readonly #restoredBranches = new Set<string>();
  readonly #clockCounts = new Map<string, number>();
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly records: Records,
    readonly id: string,
    private readonly runKey: string,
    /** Ends the wait for a store that is unavailable. */
    private readonly stopped: AbortSignal,
  ) {}

  /** Reads what other workers have appended. */
  refresh(): Promise<void> {
    return this.#enqueue(async () => {
      const read = () => this.records.get('program', this.#getNextName());
      for (let entry = await read(); entry; entry = await read()) this.#add(entry);
    });
  }

  /** `isValid` is asked again after each entry of another worker that comes first. Returns whether it appended. */
  append(entry: ProgramEntry, isValid: () => boolean = () => true): Promise<boolean> {
    return this.#enqueue(async () => {
      while (isValid()) {
        const write = () => this.records.putOnce('program', this.#getNextName(), this.runKey, entry);
        const stored = await retryWhileUnavailable(write, this.stopped);
        this.#add(stored);
        if (JSON.stringify(stored) === JSON.stringify(entry)) return true;
      }
      return false;
    });
  }

  listOpenCalls(): LoggedCall[] {
    return [...this.#open];
  }

  /** The open calls that a callback has made or, without `invocation`, those of the step itself. */
  listCallsWithin(invocation?: string): LoggedCall[] {
    return this.listOpenCalls().filter(({ within }) => within === invocation);
  }

  /** Whether a replay skips this branch, because it is within a method or a callback that is restored. */
  isRestored(branch: string): boolean {
    const parts = branch.split('/');
    return parts.some((_, index) => this.#restoredBranches.has(parts.slice(0, index + 1).join('/')));
  }

  getBranch({ call, id }: { call: string; id?: string }): string {
    return [this.calls.get(call)?.branch, id].filter(Boolean).join('/');
  }

  countClockReadings(branch: string): number {
    return this.#clockCounts.get(branch) ?? 0;
  }

  #add(entry: ProgramEntry): void {
    this.entries.push(entry);
    this.taint = joinTaint(this.taint, entry.taint);
    switch (entry.type) {
      case 'call': {
        const call = { ...entry, taint: this.taint };
        this.calls.set(entry.id, call);
        this.#open.add(call);
        break;
      }
      case 'answer': {
        const call = this.calls.get(entry.id) as LoggedCall;
        call.answer = entry;
        this.#open.delete(call);
        this.isIdle &&= call.within !== undefined;
        break;
      }
      case 'invoke':
        this.invocations.set(entry.id, entry.call);
        break;
      case 'return':
        this.#addReturn(entry);
        break;
      case 'methods':
        for (const branch of entry.branches) this.#restoredBranches.add(branch);
        break;
      case 'clock':
        for (const [branch, { from, readings }] of Object.entries(entry.clock))
          this.#clockCounts.set(branch, from + readings.length);
        break;
      case 'idle':
        this.isIdle = true;
        break;
      case 'end':
        this.end = entry;
    }
  }

  #addReturn(entry: ReturnEntry): void {
    this.returns.set(entry.id, entry);
    if (entry.changes) this.#restoredBranches.add(this.getBranch(entry));
    const { file, revision } = readClosedTask(entry);
    if (file) this.fileVersions.set(file.path, (this.fileVersions.get(file.path) ?? new Set<string>()).add(file.text));
    const call = this.calls.get(entry.call);
    if (call && revision) call.revised = { description: revision, taint: this.taint };
  }

  #getNextName(): string {
    return `${this.id}/${this.entries.length}`;
  }

  #enqueue<Result>(work: () => Promise<Result>): Promise<Result> {
    const running = this.#queue.then(work);
    this.#queue = running.catch(() => {});
    return running;
  }
}

export function readClosedTask(entry: ReturnEntry): ClosedTask {
  return entry.function.endsWith('/close') ? (entry.result as ClosedTask) : {};
}

/**
 * The entries with which a fork or a retry begins. It makes a failed call again, unless the program had caught the failure
 * and gone on, in which case it could add its effects to those of the way around.
 */
export function listEntriesForRetry({ entries, calls, end }: ProgramLog): ProgramEntry[] {
  const lastProgress = entries.findLastIndex(({ type }) => type === 'call' || type === 'methods');
  const returned = new Set(entries.flatMap((entry) => (entry.type === 'return' ? entry.id : [])));
  return entries.filter((entry, index) => {
    if (entry.type !== 'answer') return entry.type !== 'idle' && entry.type !== 'end';
    if ('result' in entry || returned.has(calls.get(entry.id)?.within ?? '')) return true;
    return index < lastProgress && entry.id !== end?.error?.failedCall;
  });
}
