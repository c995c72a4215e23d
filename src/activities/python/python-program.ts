// A run's Python program as one worker holds it: its log, and a process for as long as the program has work here. The
// process is only a cache. Whenever it is lost or released, the next operation that needs one replays the log.

import { raceWithAbort } from '../../io/abort.js';
import { throwFailure } from '../../protocol/failure.js';
import type { EventDraft } from '../../protocol/run-events.js';
import { getRootName } from '../../protocol/run-types.js';
import { hashKey } from '../../security/hash.js';
import type { OperationContext } from '../operation-context.js';
import { withoutTrafficWatch } from '../outcomes/network-hooks.js';
import { type ExecutionListener, ExecutionOutdated, ProgramExecution } from './program-execution.js';
import type { LoggedCall, ProgramLog } from './program-log.js';
import { ProgramReplay } from './program-replay.js';
import { ProcessLost, type PythonProcess } from './python-process.js';

/** How often in a row a process may die without getting any further. */
const MAX_CRASHES = 3;
/** A program that waits for people is released at once. Any other may be in a backoff, or at work on another worker. */
const RELEASE_AFTER_MS = { waiting: 1000, unused: 2 * 60_000 };

interface ProgramOwner {
  launch(): Promise<PythonProcess>;
  onReleased(): void;
}

export class PythonProgram {
  /** Whether the program counts against the worker's limit on processes. */
  hasSlot = false;
  /** The calls that wait for a person, as far as this worker has seen. */
  readonly waitingForPerson = new Set<string>();
  /** A round of the step returns the program's new calls by itself. At other times the workflow must be woken. */
  activeRounds = 0;
  #replay?: Promise<ProgramReplay>;
  #users = 0;
  #releaseTimer?: NodeJS.Timeout;

  constructor(
    readonly log: ProgramLog,
    /** The latest operation that used the program, through which its output is written. */
    private context: OperationContext,
    private readonly owner: ProgramOwner,
  ) {}

  get runKey(): string {
    return this.context.call.run.key;
  }

  /** Keeps the program from being released during `work`. */
  async use<Result>(context: OperationContext, work: () => Promise<Result>): Promise<Result> {
    this.context = context;
    this.#users++;
    clearTimeout(this.#releaseTimer);
    try {
      await this.log.refresh();
      return await work();
    } finally {
      if (--this.#users === 0) this.#scheduleRelease();
    }
  }

  /** Runs `work` on an execution that has caught up with the log, and on a new one if the process is lost meanwhile. */
  withExecution<Result>(signal: AbortSignal, work: (execution: ProgramExecution) => Promise<Result>): Promise<Result> {
    // The connection to Python and the log's writes say nothing about the outcome of a tool.
    return withoutTrafficWatch(async () => {
      for (let crashes = 0; ; ) {
        const knownEntries = this.log.entries.length;
        const starting = (this.#replay ??= this.#start());
        try {
          const replay = await raceWithAbort(starting, signal);
          await raceWithAbort(replay.catchUp(), signal);
          return await work(replay.execution).catch((error: unknown) => {
            throw replay.execution.process.closed.reason === error ? error : new WorkError(error);
          });
        } catch (error) {
          if (error instanceof WorkError) throw error.thrown;
          signal.throwIfAborted();
          await this.#discard(starting);
          if (!(error instanceof ProcessLost)) throw error;
          crashes = error instanceof ExecutionOutdated || this.log.entries.length > knownEntries ? 0 : crashes + 1;
          if (crashes >= MAX_CRASHES)
            throwFailure('python_crashed', `${error.message}\nIt did so ${MAX_CRASHES} times in a row.`);
        }
      }
    });
  }

  wakeWorkflow(): void {
    // Without the signal, the workflow learns of the call when it next asks by itself.
    this.context.worker.wakeWorkflow?.(this.context.call.run.id).catch(() => {});
  }

  release(): void {
    clearTimeout(this.#releaseTimer);
    void this.#replay?.then(({ execution }) => execution.process.close()).catch(() => {});
    this.#replay = undefined;
    this.owner.onReleased();
  }

  async #start(): Promise<ProgramReplay> {
    const process = await this.owner.launch();
    const listener: ExecutionListener = {
      onOutput: (message) => this.#writeOutput(message),
      onProgress: () => void this.#storeProgress(replay),
    };
    const replay = new ProgramReplay(new ProgramExecution(process, this.log, listener), this.log);
    return replay;
  }

  async #discard(starting: Promise<ProgramReplay>): Promise<void> {
    await starting.then(({ execution }) => execution.retire()).catch(() => {});
    if (this.#replay === starting) this.#replay = undefined;
  }

  /** An operation that waits for the program meets any error here too, because the process is closed with it. */
  async #storeProgress(replay: ProgramReplay): Promise<void> {
    const { log } = this;
    const known = log.entries.length;
    try {
      await replay.catchUp();
    } catch (error) {
      if (error instanceof ExecutionOutdated) await replay.execution.retire();
      else replay.execution.process.close(error);
      return;
    }
    const isForStep = log.entries
      .slice(known)
      .some((entry) => entry.type === 'end' || (entry.type === 'call' && !entry.within));
    if (isForStep && this.activeRounds === 0) this.wakeWorkflow();
  }

  async #writeOutput({ type, id, text }: Parameters<ExecutionListener['onOutput']>[0]): Promise<void> {
    const common = {
      id: hashKey(this.log.id, type, id),
      source: `${getRootName(this.context.call)}/python`,
      time: this.context.store.clock.now(),
    };
    const event: EventDraft =
      type === 'print'
        ? { ...common, type: 'python.printed', payload: { text } }
        : { ...common, type: 'python.warned', payload: { message: text } };
    // A line that is lost in an outage of the store must not stop the program.
    await this.context.writeEvents([event]).catch(() => {});
  }

  #scheduleRelease(): void {
    const isWaiting = this.log.listCallsWithin().every((call) => this.#waitsForPerson(call));
    const releaseIfIdle = async (): Promise<void> => {
      const timer = this.#releaseTimer;
      const isIdle = await this.#replay
        ?.then(({ execution }) => !!execution.ending || execution.isIdle())
        .catch(() => true);
      if (this.#users > 0 || timer !== this.#releaseTimer) return;
      if (isIdle === false) this.#scheduleRelease();
      else this.release();
    };
    const delayMs = RELEASE_AFTER_MS[isWaiting ? 'waiting' : 'unused'];
    this.#releaseTimer = setTimeout(() => void releaseIfIdle(), delayMs).unref();
  }

  #waitsForPerson({ id, description }: LoggedCall): boolean {
    if (description.kind === 'question' || this.waitingForPerson.has(id)) return true;
    const { log } = this;
    const nested = log.listOpenCalls().filter(({ within }) => within && log.invocations.get(within) === id);
    return nested.length > 0 && nested.every((call) => this.#waitsForPerson(call));
  }
}

/** Carries an error that says nothing about the execution. */
class WorkError {
  constructor(readonly thrown: unknown) {}
}
