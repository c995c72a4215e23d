// The public `Client` that `connect()` returns. Its methods delegate to the other modules of this folder.
import type { Agent } from '../define/agent.js';
import type { Crew } from '../define/crew-definition.js';
import type { MessageOf, NameSet, OutcomeOf } from '../define/flow.js';
import { checkOptions } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import type { FileRef } from '../protocol/file-refs.js';
import type { OpenRequest } from '../protocol/inbox.js';
import type { ForkPreview } from '../protocol/store-reads.js';
import type { UsageReport } from '../protocol/usage.js';
import type { ClientContext } from './client-context.js';
import { describeRun } from './describe-run.js';
import { checkId } from './input-limits.js';
import { listRequests, type RequestListOptions } from './list-requests.js';
import { type ListOptions, listRuns, type RunSummary } from './list-runs.js';
import { Memory } from './memory-client.js';
import type { ListPage } from './page.js';
import { type ForkOptions, prepareFork } from './prepare-fork.js';
import { readUsage, type UsageOptions } from './read-usage.js';
import { Run } from './run-handle.js';
import type { RunResult } from './run-result.js';
import { listSchedules, removeSchedule, type Schedule, type ScheduleOptions, upsertSchedule } from './run-schedules.js';
import {
  type BatchOptions,
  type InputOf,
  type OutputOf,
  type PreparedStart,
  prepareBatch,
  prepareStart,
  type RowResult,
  type Startable,
  type StartOptions,
  startOptionSchemas,
  startRun,
} from './start-run.js';
import { type Upgrade, type UpgradeOptions, upgradeRun } from './upgrade-run.js';
import { type UploadOptions, uploadFile } from './upload-file.js';

/** The input may be left out when nothing in it is required. */
type StartArguments<Target> =
  Record<string, never> extends InputOf<Target>
    ? [input?: InputOf<Target>, options?: StartOptions]
    : [input: InputOf<Target>, options?: StartOptions];

/** A run that was started from a step of an earlier run. */
export type Fork = Run & {
  /** Where the fork begins, and which effects may happen again. */
  preview: ForkPreview;
};

/** Starts, finds, forks, upgrades and schedules runs. */
export class Client {
  /** Lists, searches and removes what agents remember. */
  readonly memory: Memory;
  readonly #context: ClientContext;

  /** @internal */
  constructor(context: ClientContext) {
    this.#context = context;
    this.memory = new Memory(context);
  }

  /** @internal For the HTTP handler. */
  get context(): ClientContext {
    return this.#context;
  }

  /** Starts a run and returns at once. An id that is in use returns that run, or throws if the input differs. */
  async start<Target extends Startable>(
    target: Target,
    ...[input, options = {}]: StartArguments<Target>
  ): Promise<Run<OutputOf<Target>, NameSet<OutcomeOf<Target>>, MessageOf<Target>>> {
    return this.#startRun(await this.#prepareStart(target, input, options), options);
  }

  /** Starts a run and waits for its result. */
  async kickoff<Target extends Startable>(
    target: Target,
    ...rest: StartArguments<Target>
  ): Promise<RunResult<OutputOf<Target>, NameSet<OutcomeOf<Target>>>> {
    return (await this.start(target, ...rest)).result();
  }

  /** Starts a batch: one durable run that processes every row. A row that fails does not stop the others. */
  async startForEach<Target extends Crew | Agent | string>(
    target: Target,
    rows: readonly InputOf<Target>[],
    options: BatchOptions = {},
  ): Promise<Run<RowResult<OutputOf<Target>>[]>> {
    return this.#startRun(await prepareBatch(this.#context, target, rows, options), options);
  }

  /** Starts a batch as `startForEach` does, and waits for its result. */
  async kickoffForEach<Target extends Crew | Agent | string>(
    target: Target,
    rows: readonly InputOf<Target>[],
    options: BatchOptions = {},
  ): Promise<RunResult<RowResult<OutputOf<Target>>[]>> {
    return (await this.startForEach(target, rows, options)).result();
  }

  /** Starts a crew in which every task waits for a person's review. Each comment is stored as advice for the agent. */
  async train<Target extends Crew | Agent | string>(
    target: Target,
    ...[input, options = {}]: StartArguments<Target>
  ): Promise<Run<OutputOf<Target>>> {
    const prepared = await this.#prepareStart(target, input, options);
    return this.#startRun({ ...prepared, start: { ...prepared.start, train: true } }, options);
  }

  /** Returns a handle on an existing run, whichever process started it. Throws `unknown_run` for an unknown id. */
  async get<Output = unknown, Outcome extends string = string, Message extends string = string>(
    id: string,
  ): Promise<Run<Output, NameSet<Outcome>, Message>> {
    checkId('A run id', id);
    const rootId = (await describeRun(this.#context, id)).description.rootExecution?.workflowId;
    if (rootId && id.startsWith(`${rootId}/`)) {
      throw new EvercrewError('unknown_run', `"${id}" is a part of the run "${rootId}". Use that id.`);
    }
    return new Run(this.#context, id);
  }

  /** Lists the runs on this task queue: open runs first, then the most recently ended. No worker is needed. */
  list(options: ListOptions = {}): Promise<ListPage<RunSummary>> {
    return listRuns(this.#context, options);
  }

  /** Lists the open requests of all runs on this task queue, with the nearest deadline first and then the oldest. */
  requests(options: RequestListOptions = {}): Promise<ListPage<OpenRequest>> {
    return listRequests(this.#context, options);
  }

  /** Adds up the model calls, tokens and cost of all runs in the store. Pruning a run does not change them. */
  usage(options: UsageOptions = {}): Promise<UsageReport> {
    return readUsage(this.#context, options);
  }

  /**
   * Stores a file of up to 50 MB. The result fits a `file()` schema in the inputs and messages of its tenant's runs.
   * The same content with the same options gets the same id. Without access to the store, it throws `store_missing`.
   */
  upload(bytes: Uint8Array | ArrayBuffer, options: UploadOptions): Promise<FileRef> {
    return uploadFile(this.#context, bytes, options);
  }

  /** Starts a new run from a step of an earlier run. Its `preview` lists the effects that may happen again. */
  async fork(id: string, options: ForkOptions = {}): Promise<Fork> {
    const { preview, ...prepared } = await prepareFork(this.#context, id, options);
    return Object.assign(await this.#startRun(prepared, options), { preview });
  }

  /** Runs a crew again from a task, with the stored outputs of the tasks before it. */
  replay(id: string, options: Omit<ForkOptions, 'state'> = {}): Promise<Fork> {
    return this.fork(id, options);
  }

  /** Returns what `fork` or `replay` would do, without starting a run. */
  async previewFork(id: string, options: ForkOptions = {}): Promise<ForkPreview> {
    return (await prepareFork(this.#context, id, options)).preview;
  }

  /** Moves an open run to the deployed plan. The run keeps its id and its open requests. A worker must be running. */
  async upgrade(id: string, options: UpgradeOptions = {}): Promise<Upgrade> {
    return upgradeRun(this.#context, (await this.get(id)).id, options);
  }

  /** Creates or replaces a Temporal Schedule that starts a run at set times. */
  schedule<Target extends Startable>(
    target: Target,
    input: InputOf<Target>,
    options: ScheduleOptions,
  ): Promise<Schedule> {
    return upsertSchedule(this.#context, target, input, options);
  }

  /** Removes a schedule. The runs that it has already started continue. */
  unschedule(id: string): Promise<void> {
    return removeSchedule(this.#context, id);
  }

  /** Lists the schedules on this task queue, sorted by id. */
  schedules(): Promise<Schedule[]> {
    return listSchedules(this.#context);
  }

  /** Rejects this client's pending waits, and stops any worker and server that it started. No run is lost. */
  close(): Promise<void> {
    return this.#context.close();
  }

  #prepareStart(target: Startable, input: unknown, options: StartOptions): Promise<PreparedStart> {
    checkOptions('A run', options, {}, startOptionSchemas);
    return prepareStart(this.#context, target, input, options);
  }

  async #startRun<Output, Outcomes extends NameSet, Message extends string>(
    prepared: PreparedStart,
    { id }: StartOptions,
  ): Promise<Run<Output, Outcomes, Message>> {
    return new Run(this.#context, await startRun(this.#context, prepared, id));
  }
}
