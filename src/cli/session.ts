// The state of one CLI command. The project, the connection and the worker are each created on first use, so that a
// command pays only for what it needs: `check` starts no server, and `list` loads no project. The client modules are
// imported lazily for the same reason.
import { existsSync } from 'node:fs';
import type { ClientContext } from '../client/client-context.js';
import type { Client } from '../client/evercrew-client.js';
import type { Run } from '../client/run-handle.js';
import type { Project } from '../define/project.js';
import { EvercrewError } from '../errors.js';
import { loadEnvFile } from '../io/files/env-file.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/run-types.js';
import { resolveConnectionSettings } from '../temporal/connection-settings.js';
import { getServerFiles } from '../temporal/embedded/server-files.js';
import { resolveHomeFolder } from '../temporal/home-folder.js';
import { createUsageError } from './arguments/usage-error.js';
import { loadProject, locateProject, type ProjectLocation } from './project/load-project.js';
import { awaitCurrentCode, recordLoadTime } from './project/stale-dev.js';
import type { Interruption } from './terminal/interruption.js';
import { quoteForShell } from './terminal/safe-text.js';
import type { Output } from './terminal/terminal-output.js';

/** How long closing may take before the person is told what the command is waiting for. */
const DRAIN_NOTICE_DELAY_MS = 1500;

export interface GlobalOptions {
  project?: string;
  python?: string | true;
  taskQueue?: string;
  assign?: string[];
}

/**
 * What a command does with its copy of the project. It `starts` runs, or it `serves` those that other commands start. A
 * version of the project under `dev` does that too, but it `reloads`, so it is never out of date for long.
 */
export type SessionRole = 'starts' | 'serves' | 'reloads';

export interface SessionConnection {
  client: Client;
  /** For the client functions that `Client` does not expose. */
  context: ClientContext;
}

export class Session {
  /** The folder that holds the embedded server's data and the default store. */
  readonly home: string;
  #project: Promise<Project> | undefined;
  #connection: Promise<SessionConnection> | undefined;

  private constructor(
    readonly options: GlobalOptions,
    readonly location: ProjectLocation,
    readonly output: Output,
    readonly interruption: Interruption,
    /** The environment without the variables of `.env`. */
    readonly inheritedEnvironment: NodeJS.ProcessEnv,
    private readonly role: SessionRole,
  ) {
    this.home = resolveHomeFolder(location.folder);
  }

  /** Locates the project and loads its `.env` file, but not yet its code. */
  static async open(
    options: GlobalOptions,
    output: Output,
    interruption: Interruption,
    role: SessionRole = 'starts',
  ): Promise<Session> {
    if (options.taskQueue?.trim() === '') throw createUsageError('--task-queue needs a name.');
    if (options.python === '') throw createUsageError('--python needs an interpreter, or no value.');
    const location = locateProject(options.project, options.python);
    if (options.assign && !location.crewai) {
      throw createUsageError(
        '--assign is for a CrewAI folder without --python. In a config file, give loadCrew "assign".',
      );
    }
    const inheritedEnvironment = { ...process.env };
    await loadEnvFile(location.folder);
    return new Session(options, location, output, interruption, inheritedEnvironment, role);
  }

  get usesEmbeddedServer(): boolean {
    return resolveConnectionSettings().address === undefined;
  }

  /** True for the default queue of the embedded server, which commands leave to a running `dev`. */
  get usesDevQueue(): boolean {
    return this.usesEmbeddedServer && (this.options.taskQueue ?? DEFAULT_TASK_QUEUE) === DEFAULT_TASK_QUEUE;
  }

  /** True if the embedded server has never run here. A read-only command then answers without creating its files. */
  get hasNoServerData(): boolean {
    return this.usesEmbeddedServer && !existsSync(getServerFiles(this.home).database);
  }

  get hasProject(): boolean {
    const { config, crewai, python } = this.location;
    return config !== undefined || crewai || python !== undefined;
  }

  /** Returns the project, and loads it without prompting if it is not loaded yet. */
  getProject(): Promise<Project> {
    return (this.#project ??= this.#loadProject());
  }

  /** Like `getProject`, for a command that starts or serves runs: loading may prompt, and prints warnings. */
  prepareProject(): Promise<Project> {
    return (this.#project ??= this.#prepareProject());
  }

  /** Returns undefined if there is no local project and none is needed, as for a client of an external server. */
  async prepareProjectIfAny(): Promise<Project | undefined> {
    return !this.hasProject && !this.usesEmbeddedServer ? undefined : this.prepareProject();
  }

  async #loadProject(): Promise<Project> {
    if (!this.location.crewai) return loadProject(this.location);
    const { buildCrewaiProject, readCrewaiFolder } = await import('./project/crewai-project.js');
    return buildCrewaiProject(this, await readCrewaiFolder(this));
  }

  async #prepareProject(): Promise<Project> {
    const project = this.location.crewai
      ? await (await import('./project/crewai-project.js')).prepareCrewaiProject(this)
      : await loadProject(this.location);
    if (this.usesDevQueue && this.role === 'serves') await recordLoadTime(this.home);
    if (this.usesDevQueue && this.role === 'starts') {
      const warning = await awaitCurrentCode(this.home, this.location.folder);
      if (warning !== undefined) this.output.printWarning(warning);
    }
    return project;
  }

  /**
   * Connects to the server, and starts the embedded one if necessary. The client gets the project only if it is loaded.
   */
  connect(): Promise<SessionConnection> {
    return (this.#connection ??= this.#openConnection());
  }

  async #openConnection(): Promise<SessionConnection> {
    const [{ Client }, { openClientContext }] = await Promise.all([
      import('../client/evercrew-client.js'),
      import('../embedded/connect.js'),
    ]);
    const context = await openClientContext(
      {
        folder: this.location.folder,
        taskQueue: this.options.taskQueue,
        project: await this.#project,
        onProgress: (message) => this.output.printNote({ dim: message }),
      },
      { mayStartServer: true },
    );
    return { client: new Client(context), context };
  }

  async findRun(id: string): Promise<SessionConnection & { run: Run }> {
    if (this.hasNoServerData) {
      const message = `There is no run ${JSON.stringify(id)}: nothing has run in ${this.location.folder}. Go to the project's folder, or give --project or TEMPORAL_ADDRESS.`;
      throw new EvercrewError('unknown_run', message);
    }
    const connection = await this.connect();
    return { ...connection, run: await connection.client.get(id) };
  }

  /** On the embedded server, starts a worker for the life of this command, or stands by if `dev` is already serving. */
  async ensureWorker(): Promise<void> {
    const { context } = await this.connect();
    if (context.embeddedServer && this.hasProject) await context.worker.startOrStandBy(() => this.getProject());
  }

  /** Whether runs stop making progress when this command exits: the server is embedded and no `dev` is running. */
  async stopsRunsOnExit(): Promise<boolean> {
    if (!this.usesEmbeddedServer) return false;
    const { hasLiveDev } = await import('../temporal/embedded/shared-server.js');
    return !(await hasLiveDev(this.home));
  }

  /** If no worker will serve the run after this command exits, prints the commands that resume it. */
  async printResumeHint(id: string): Promise<void> {
    if (!this.usesEmbeddedServer) return;
    const { describeRun } = await import('../client/describe-run.js');
    const { taskQueue } = await describeRun((await this.connect()).context, id);
    // A running `dev` is only known to serve the default queue.
    const queue = taskQueue === DEFAULT_TASK_QUEUE ? undefined : taskQueue;
    if (queue === undefined && !(await this.stopsRunsOnExit())) return;
    this.output.printNote('The run goes on only while a worker runs. Nothing is lost meanwhile. Use either of:');
    for (const words of [['result', id], ['dev']])
      this.output.printNote({ cyan: `  ${this.#formatCommandForQueue(queue, words)}` });
  }

  /** Formats a command for the person to paste, with the flags that reach the same project and task queue. */
  formatCommand(...words: string[]): string {
    return this.#formatCommandForQueue(this.options.taskQueue, words);
  }

  #formatCommandForQueue(taskQueue: string | undefined, words: string[]): string {
    const { project, python } = this.options;
    return [
      ...(process.env.npm_command ? ['npx', 'evercrew'] : ['evercrew']),
      ...words,
      ...(project === undefined ? [] : ['--project', project]),
      ...(taskQueue === undefined ? [] : ['--task-queue', taskQueue]),
      // Without a value, the flag would take the next word for one.
      ...(python === undefined ? [] : ['--python', ...(python === true ? [] : [python])]),
    ]
      .map(quoteForShell)
      .join(' ');
  }

  /** Drains this command's worker, if it has one, and releases the connection and the embedded server. */
  async close(): Promise<void> {
    const context = (await this.#connection?.catch(() => undefined))?.context;
    const printDrainNotice = () =>
      this.output.printNote({ dim: 'Letting the calls in flight finish. Ctrl-C stops them at once.' });
    const noticeTimer = context?.worker.started ? setTimeout(printDrainNotice, DRAIN_NOTICE_DELAY_MS) : undefined;
    this.interruption.exitOnNextSignal();
    await context?.close();
    clearTimeout(noticeTimer);
  }
}
