// A worker in the client's own process, so that `connect({ project })`, a command or a test needs no second process.
import { setTimeout as sleep } from 'node:timers/promises';
import type { ClientSettings } from '../client/client-context.js';
import type { LocalWorker } from '../client/local-services.js';
import type { Project } from '../define/project.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/run-types.js';
import { resolveHomeFolder } from '../temporal/home-folder.js';
import type { WorkerOptions } from '../worker.js';
import { callLocalRuntime } from './load-runtime.js';

const DEV_POLL_INTERVAL_MS = 1000;

type Drain = () => Promise<void>;

export class InProcessWorker implements LocalWorker {
  #starting: Promise<Drain> | undefined;
  readonly #stopping = new AbortController();

  constructor(
    private readonly settings: ClientSettings,
    private readonly workerOptions: Partial<WorkerOptions>,
  ) {}

  get started(): boolean {
    return this.#starting !== undefined;
  }

  async start(project: Project): Promise<void> {
    if (this.#stopping.signal.aborted) return;
    await (this.#starting ??= this.#runWorker(project));
  }

  async startOrStandBy(loadProject: () => Promise<Project>): Promise<void> {
    if (!(await this.#isServedByDev())) return this.start(await loadProject());
    this.#takeOverFromDev(loadProject).catch((error: Error) =>
      this.settings.onProgress(`Could not start a worker: ${error.message}`),
    );
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    const drain = await this.#starting?.catch(() => undefined);
    await drain?.();
  }

  /** `evercrew dev` is known to serve only the default task queue. */
  async #isServedByDev(): Promise<boolean> {
    const { taskQueue, folder } = this.settings;
    if (taskQueue !== DEFAULT_TASK_QUEUE) return false;
    return callLocalRuntime(({ hasLiveDev }) => hasLiveDev(resolveHomeFolder(folder)));
  }

  /** Waits for `evercrew dev` to exit. The timer is unreferenced, so a standby does not keep the process alive. */
  async #takeOverFromDev(loadProject: () => Promise<Project>): Promise<void> {
    const { signal } = this.#stopping;
    while (await sleep(DEV_POLL_INTERVAL_MS, true, { signal, ref: false }).catch(() => false)) {
      if (await this.#isServedByDev()) continue;
      this.settings.onProgress('"evercrew dev" has stopped, so this process takes over its work.');
      return this.start(await loadProject());
    }
  }

  async #runWorker(project: Project): Promise<Drain> {
    const { address, namespace, taskQueue, folder, store, dataConverter, encryptionKeys, onProgress } = this.settings;
    const options = { project, address, namespace, taskQueue, folder, store, dataConverter, encryptionKeys };
    const worker = await callLocalRuntime(async ({ importWorker }) =>
      (await importWorker()).createWorker({ ...this.workerOptions, ...options }),
    );
    const running = worker.run().catch((error: Error) => onProgress(`The worker stopped: ${error.message}`));
    return async () => {
      await worker.shutdown();
      await running;
    };
  }
}
