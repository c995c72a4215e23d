// The worker of a test environment. When it crashes, a new one takes its place, as a supervisor would start it.
//
// The test's functions live in this process, so the process cannot be killed. The crashed worker instead loses its
// store and fails its activities. What it held is then recovered as after a real crash: its leases lapse, and the new
// worker, which shares no cache with it, replays the workflows and finds the receipts.

import { setMaxListeners } from 'node:events';
import { ApplicationFailure } from '@temporalio/common';
import type { ClientSettings } from '../client/client-context.js';
import type { LocalWorker } from '../client/local-services.js';
import type { Project } from '../define/project.js';
import { InProcessWorker } from '../embedded/in-process-worker.js';
import { raceWithAbort } from '../io/abort.js';
import type { WorkerOptions } from '../worker.js';
import type { CrashPoints } from './crash-points.js';

export class TestWorker implements LocalWorker {
  #current: InProcessWorker | undefined;
  #restarted: Promise<void> = Promise.resolve();
  #waitForListeners = async (): Promise<void> => {};
  #isStopped = false;

  constructor(
    private readonly settings: ClientSettings,
    private readonly options: Partial<WorkerOptions>,
    private readonly crashPoints: CrashPoints,
  ) {}

  get started(): boolean {
    return this.#current !== undefined;
  }

  start(project: Project): Promise<void> {
    const crash = new AbortController();
    const crashed = crash.signal;
    setMaxListeners(0, crashed);
    const crashAndRestart = (): Promise<void> => {
      if (crashed.aborted) return this.#restarted;
      crash.abort(ApplicationFailure.create({ message: 'The test crashed the worker.', category: 'BENIGN' }));
      return (this.#restarted = worker.stop().then(() => (this.#isStopped ? undefined : this.start(project))));
    };
    const worker = new InProcessWorker(this.settings, {
      ...this.options,
      overrides: {
        ...this.options.overrides,
        crashed,
        interceptToolCall: (name, call) => this.crashPoints.intercept(name, call, crashAndRestart),
        onListenersStarted: (waitUntilIdle) => {
          this.#waitForListeners = () =>
            raceWithAbort(waitUntilIdle(), crashed).catch(async () => {
              await this.#restarted;
              if (!this.#isStopped) await this.#waitForListeners();
            });
        },
      },
    });
    this.#current = worker;
    return worker.start(project);
  }

  startOrStandBy(loadProject: () => Promise<Project>): Promise<void> {
    return loadProject().then((project) => this.start(project));
  }

  /** Resolves once the project's listeners have been called with every event that is due. */
  waitForListeners(): Promise<void> {
    return this.#waitForListeners();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    // A failure to restart has been reported to the test that awaits the crash.
    await this.#restarted.catch(() => {});
    await this.#current?.stop();
    this.crashPoints.close();
  }
}
