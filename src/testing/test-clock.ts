// Moves a test environment's time forward, from one timer to the next, and lets the work that each causes finish.

import { setTimeout as sleep } from 'node:timers/promises';
import { WorkflowNotFoundError } from '@temporalio/client';
import type { ClientContext } from '../client/client-context.js';
import { checkOptions, is } from '../define/options/check-options.js';
import { type Duration, toMs } from '../define/options/duration.js';
import { EvercrewError } from '../errors.js';
import { raceWithAbort } from '../io/abort.js';
import type { PendingTimer } from './execution-state.js';
import { findUnfinishedWork } from './find-unfinished-work.js';
import { FIRE_TIMER_SIGNAL, type WorkflowTimers } from './workflow-timers.js';

/** The options of `clock.advance()`. */
export interface AdvanceOptions {
  /** With false, time passes while the calls that are running now go on, as when a tool hangs. Default: true. */
  waitForCalls?: boolean;
  /** How long, in real time, the runs may keep working between two timers before `advance` throws. Default: `'30s'`. */
  timeout?: Duration;
}

/** The time of one test environment. It runs at real speed, and `advance` moves it ahead. */
export interface TestClock {
  /** The time that the environment's runs see. */
  now(): Date;
  /**
   * Waits until every run is waiting, and then passes the time. Timers fire in order, and the work that each causes is
   * done before the next fires. Resolves once everything that fell due has happened.
   */
  advance(duration: Duration, options?: AdvanceOptions): Promise<void>;
}

const POLL_INTERVAL_MS = 15;
const OVERDUE_CHECK_INTERVAL_MS = 100;

/** Decides whether a call that is running holds up the clock. */
type IsAwaited = (runningCall: string) => boolean;

export class EnvironmentClock implements TestClock {
  readonly #signalled = new WeakSet<PendingTimer>();
  readonly #starts = new Set<Promise<unknown>>();
  #advancing: Promise<unknown> = Promise.resolve();
  #overdueCheck: NodeJS.Timeout | undefined;
  #isClosed = false;

  constructor(
    private readonly context: ClientContext,
    private readonly timers: WorkflowTimers,
    private readonly waitForListeners: () => Promise<void>,
  ) {}

  readonly now = (): Date => new Date(this.timers.now());

  readonly advance = async (duration: Duration, options: AdvanceOptions = {}): Promise<void> => {
    checkOptions('clock.advance', { duration }, { duration: is.duration }, {});
    checkOptions('clock.advance', options, {}, { waitForCalls: is.flag, timeout: is.duration });
    const advancing = this.#advancing.then(() => this.#advance(toMs(duration), options));
    this.#advancing = advancing.catch(() => {});
    return advancing;
  };

  /** A run must not miss an `advance` merely because no worker has begun it yet. */
  noteStart(id: string, starting: Promise<unknown>): void {
    const started = starting.then(
      () => {
        if (!this.timers.workflows.has(id)) this.timers.workflows.set(id, undefined);
        this.timers.version++;
      },
      () => {},
    );
    this.#starts.add(started);
    void started.then(() => this.#starts.delete(started));
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#overdueCheck);
  }

  async #advance(durationMs: number, { waitForCalls = true, timeout = '30s' }: AdvanceOptions): Promise<void> {
    const { timers } = this;
    if (this.#isClosed) throw new EvercrewError('client_closed', 'This test environment was closed.');
    const skippedCalls = await this.#waitUntilIdle(timeout, () => waitForCalls);
    // The server still counts the full duration of a timer that has been passed only in part.
    this.#overdueCheck ??= setInterval(() => void this.#fireDue().catch(() => {}), OVERDUE_CHECK_INTERVAL_MS).unref();

    const targetOffsetMs = timers.offsetMs + durationMs;
    while (timers.offsetMs < targetOffsetMs) {
      const nextDueAt = timers.list().find(({ isPoll }) => !isPoll)?.dueAt ?? Number.POSITIVE_INFINITY;
      timers.offsetMs = Math.min(targetOffsetMs, Math.max(timers.offsetMs, nextDueAt - Date.now()));
      await this.#waitUntilIdle(timeout, (call) => !skippedCalls.includes(call));
    }
  }

  /** Fires what is due, until no workflow or listener has work left. Returns the running calls that it did not await. */
  async #waitUntilIdle(timeout: Duration, isAwaited: IsAwaited): Promise<string[]> {
    const timedOut = AbortSignal.timeout(Math.min(toMs(timeout), 2 ** 31 - 1));
    let unfinished = ['a workflow is still taking steps'];
    while (!timedOut.aborted) {
      const versionBefore = this.timers.version;
      await sleep(POLL_INTERVAL_MS);
      await Promise.all(this.#starts);
      const hadDueTimers = await this.#fireDue();
      const { version } = this.timers;
      // Describing workflows that are plainly at work would only slow them down.
      if (version !== versionBefore || timedOut.aborted) continue;
      await raceWithAbort(this.waitForListeners(), timedOut).catch((error: unknown) => {
        if (!timedOut.aborted) throw error;
        unfinished = ['a listener is still running'];
      });
      if (timedOut.aborted) break;
      const work = await findUnfinishedWork(this.context, this.timers);
      const awaited = work.filter(({ runningCall }) => runningCall === undefined || isAwaited(runningCall));
      if (awaited.length === 0 && !hadDueTimers && version === this.timers.version)
        return work.flatMap(({ runningCall }) => runningCall ?? []);
      if (awaited.length > 0) unfinished = awaited.map(({ what }) => what);
    }
    throw new EvercrewError(
      'clock_blocked',
      `The clock waited ${timeout} for the runs to finish their work, and ${unfinished.slice(0, 5).join(', and ')}. ` +
        'Give advance() a longer timeout, or { waitForCalls: false } to let time pass during a call.',
    );
  }

  /** Returns whether any timer was due. It stays due until its workflow has taken the signal. */
  async #fireDue(): Promise<boolean> {
    const now = this.timers.now();
    const due = this.timers.list().filter(({ dueAt }) => dueAt <= now);
    for (const timer of due) {
      if (this.#signalled.has(timer)) continue;
      this.#signalled.add(timer);
      const handle = this.context.temporal.workflow.getHandle(timer.workflowId, timer.runId);
      try {
        await this.context.callServer(() => handle.signal(`${FIRE_TIMER_SIGNAL}${timer.seq}`));
      } catch (error) {
        if (error instanceof WorkflowNotFoundError) continue;
        this.#signalled.delete(timer);
        throw error;
      }
    }
    return due.length > 0;
  }
}
