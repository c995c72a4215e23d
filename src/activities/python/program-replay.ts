// Leads one execution of a program through its log. A new answer takes the same path as a recorded one, so a live run is
// a replay that has caught up. A call that is not in the log is appended only once the execution has repeated all that
// are, so a program that has diverged never gets to pay or to act.

import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeAtomically } from '../../io/files/atomic-write.js';
import { throwFailure } from '../../protocol/failure.js';
import type { AnswerEntry, CallEntry, ProgramEntry, ReturnEntry } from '../../protocol/program-log.js';
import { createDivergence, explainMissingCall } from './divergence.js';
import { ExecutionOutdated, type ProgramExecution } from './program-execution.js';
import { type ProgramLog, readClosedTask } from './program-log.js';
import type { Recordings } from './python-messages.js';

const MAX_CALLS = 10_000;
const PROBE_INTERVAL_MS = 250;
/** How long an idle program gets to make an expected call, if it has done something else in its place, and if not. */
const GRACE_MS = { strayed: 1000, waiting: 30_000 };
/** Threads that wait for different calls get their answers this far apart, so that they go on in the recorded order. */
const ANSWER_GAP_MS = 5;
/** How long the program's threads get to reach their next calls before a recorded change is restored. */
const SETTLE_LIMIT_MS = 10_000;

export class ProgramReplay {
  /** The number of entries that have been played. */
  #played = 0;
  /** The number of entries whose clock readings and finished methods the process has been sent. */
  #announced: number;
  readonly #lengthAtStart: number;
  /** False once a thread, such as one that polls, has been found never to wait for a call. */
  #canSettle = true;
  #catchingUp: Promise<void> = Promise.resolve();

  constructor(
    readonly execution: ProgramExecution,
    private readonly log: ProgramLog,
  ) {
    const [start] = log.entries;
    if (start?.type !== 'start') throwFailure('internal', 'The store lacks the log of the Python program.');
    this.#announced = this.#lengthAtStart = log.entries.length;
    const hasCalls = log.entries.some(({ type }) => type === 'call');
    execution.process.send({ ...start, hasCalls, recordings: collectRecordings(log.entries) });
  }

  /** Plays the entries that are new, and appends what the program has done since. After one error, it always rejects. */
  catchUp(): Promise<void> {
    this.#catchingUp = this.#catchingUp.then(() => this.#playAndAppend());
    return this.#catchingUp;
  }

  async #playAndAppend(): Promise<void> {
    const { log, execution } = this;
    for (;;) {
      execution.process.closed.throwIfAborted();
      this.#announceNewEntries();
      const entry = log.entries[this.#played];
      if (entry) {
        if (entry.by !== execution.id) await this.#play(entry);
        this.#played++;
        continue;
      }
      const next = this.#findUnloggedEntry();
      if (!next) return;
      await log.append({ ...next, by: execution.id }, () => log.entries.length === this.#played);
      execution.notify();
    }
  }

  /** This process would run code that another has finished since, so it makes way for one that restores that code. */
  #announceNewEntries(): void {
    const { log, execution } = this;
    const foreign = log.entries.slice(this.#announced).filter(({ by }) => by !== execution.id);
    this.#announced = log.entries.length;
    const isRunningHere = (entry: ReturnEntry): boolean => execution.invocations.has(log.getBranch(entry));
    if (foreign.some((entry) => entry.type === 'methods' || (entry.type === 'return' && isRunningHere(entry))))
      throw new ExecutionOutdated();
    if (foreign.some(({ type }) => type === 'clock'))
      execution.process.send({ type: 'recordings', recordings: collectRecordings(foreign) });
  }

  #findUnloggedEntry(): ProgramEntry | undefined {
    const { log, execution } = this;
    for (const call of execution.waitingCalls.values()) {
      if (log.calls.has(call.id)) continue;
      if (log.calls.size >= MAX_CALLS)
        throwFailure('too_many_calls', 'A Python program may make up to 10,000 calls. Split the work over runs.');
      const { invocation, taint } = execution.findInvocation(call.branch) ?? {};
      if (invocation && !log.invocations.has(invocation.id)) return { type: 'invoke', ...invocation, taint };
      return { ...call, within: invocation?.id };
    }
    return execution.ending && !log.end ? { ...execution.ending, type: 'end' } : undefined;
  }

  async #play(entry: ProgramEntry): Promise<void> {
    const { log, execution } = this;
    switch (entry.type) {
      case 'call':
        if (!log.isRestored(entry.branch)) await this.#expectCall(entry);
        break;
      case 'answer':
        await this.#deliver(entry);
        break;
      case 'invoke':
        if (!log.isRestored(log.getBranch(entry))) void execution.invoke(entry, { kind: 'callback' }).catch(() => {});
        break;
      case 'changes':
        if (!log.isRestored(log.getBranch(entry))) await this.#restore(entry);
        break;
      case 'return':
        await this.#replayCallback(entry);
    }
  }

  async #expectCall(expected: CallEntry): Promise<void> {
    const { log, execution } = this;
    let idleSince = Date.now();
    while (!execution.waitingCalls.has(expected.id)) {
      const hasChanged = await Promise.race([execution.awaitChange().then(() => true), sleep(PROBE_INTERVAL_MS)]);
      if (hasChanged || !(execution.ending || (await execution.isIdle()))) idleSince = Date.now();
      const unexpected = [...execution.waitingCalls.values()].filter(({ id }) => !log.calls.has(id));
      const inItsPlace = unexpected.find(({ branch }) => branch === expected.branch);
      if (Date.now() - idleSince < GRACE_MS[inItsPlace || execution.ending ? 'strayed' : 'waiting']) continue;
      // The two workers may have read the clock at different times, so only a replay from the start can tell.
      if (this.#played >= this.#lengthAtStart) throw new ExecutionOutdated();
      throw explainMissingCall(expected, inItsPlace ?? unexpected[0], execution.ending);
    }
  }

  async #deliver(answer: AnswerEntry): Promise<void> {
    const { waitingCalls, process } = this.execution;
    if (!waitingCalls.delete(answer.id)) return;
    process.send(answer);
    if (waitingCalls.size > 0 && this.log.entries[this.#played + 1]?.type === 'answer') await sleep(ANSWER_GAP_MS);
  }

  async #replayCallback(entry: ReturnEntry): Promise<void> {
    const isSkipped = this.log.isRestored(this.log.getBranch({ call: entry.call }));
    if (!isSkipped && entry.changes) await this.#restore({ ...entry, changes: entry.changes });
    else if (!isSkipped) {
      const { error } = await this.execution.invoke(entry, { kind: 'callback' });
      if (error)
        throw createDivergence(`a callback that had succeeded raised ${error.chain[0]?.name}`, error.traceback);
    }
    await this.#replayOutputFile(entry, isSkipped);
  }

  async #restore({
    call,
    function: name,
    changes,
  }: {
    call: string;
    function: string;
    changes: string;
  }): Promise<void> {
    // A tool that had timed out may have finished after its crew.
    if (!this.execution.waitingCalls.has(call)) return;
    if (this.#played < this.#lengthAtStart) await this.#awaitOtherThreads();
    const { error } = await this.execution.process.request({
      type: 'restore',
      id: randomUUID(),
      call,
      function: name,
      changes,
    });
    if (error) throw createDivergence(`what ${name} had changed could not be restored`, error.traceback);
  }

  /**
   * A record also holds what other threads changed while the function ran. They must repeat that first, or they would add
   * it a second time. A thread that has just got its answer still looks idle, so the program is asked twice.
   */
  async #awaitOtherThreads(): Promise<void> {
    const deadline = Date.now() + SETTLE_LIMIT_MS;
    for (let idleCount = 0; idleCount < 2; ) {
      if (!this.#canSettle) return;
      await sleep(ANSWER_GAP_MS);
      idleCount = (await this.execution.isIdle()) ? idleCount + 1 : 0;
      this.#canSettle = Date.now() < deadline;
    }
  }

  /** The program may read the file next, and this machine may lack it. A file that something else has changed stays. */
  async #replayOutputFile(entry: ReturnEntry, isSkipped: boolean): Promise<void> {
    const { file } = readClosedTask(entry);
    if (!file) return;
    const current = await readFile(file.path, 'utf8').catch(() => undefined);
    // A restored method may have moved or deleted the file on purpose.
    const isDue = current === undefined ? !isSkipped : this.log.fileVersions.get(file.path)?.has(current);
    if (isDue && current !== file.text) await writeAtomically(file.path, file.text);
  }
}

function collectRecordings(entries: ProgramEntry[]): Recordings {
  const recordings: Recordings = { clock: {}, methods: entries.filter((entry) => entry.type === 'methods') };
  for (const entry of entries) {
    for (const [branch, { readings }] of Object.entries(entry.type === 'clock' ? entry.clock : {}))
      for (const reading of readings) (recordings.clock[branch] ??= []).push(reading);
  }
  return recordings;
}
