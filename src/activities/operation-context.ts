// An operation is one unit of work that a workflow asks of a worker, such as a step's function, a model turn or a tool
// call. Each is a function of an `OperationContext` and a request, and may be delivered more than once. That
// request is the operation's argument, and has nothing to do with the requests that a run puts to a person.

import type { Info as ActivityInfo } from '@temporalio/activity';
import type { RunFacts } from '../define/call-context.js';
import type { Project } from '../define/project.js';
import { deepFreeze } from '../json/json.js';
import type { OperationOutcome } from '../protocol/call-envelope.js';
import type { OperationCall, OperationName, OperationRequest, OperationResult } from '../protocol/operations.js';
import type { EventDraft, EventPayloads, EventType } from '../protocol/run-events.js';
import type { ArtifactHolder } from '../store/artifacts.js';
import type { SqlStatement } from '../store/database/database.js';
import { retryWhileUnavailable } from '../store/database/store-outage.js';
import type { DeferredWrite, UnitOfWork } from '../store/database/unit-of-work.js';
import { buildEventParts } from '../store/part-log.js';
import type { Store } from '../store/store.js';
import { observeEvents } from '../telemetry/observe-events.js';
import { routeEvents } from './listeners/event-routing.js';
import { withoutTrafficWatch } from './outcomes/network-hooks.js';
import type { WorkerOverrides } from './worker-overrides.js';

/** These events also update the store's list of runs, which `prune` reads. */
const RUN_LIFECYCLE_EVENTS = new Set<EventType>(['run.started', 'run.completed', 'run.failed', 'run.cancelled']);

export type Operation<Name extends OperationName> = (
  context: OperationContext,
  request: OperationRequest<Name>,
) => Promise<OperationResult<Name>>;

/** What all operations on one worker share. */
export interface WorkerEnvironment {
  project: Project;
  store: Store;
  folder: string;
  /** Overrides every agent's model. */
  model?: string;
  overrides?: WorkerOverrides;
  /** Tells `prune` which namespace a run belongs to. The name would not do, as every server has a "default". */
  namespaceId?: string;
  /** The name of the worker's namespace. */
  namespace?: string;
  /** The task queue that this worker polls. */
  taskQueue?: string;
  /** Whether the worker is shutting down, in which case a deploy may have replaced its project. */
  isDraining?: () => boolean;
  /** Whether a run is still open in Temporal. */
  isRunOpen?: (id: string, key: string) => Promise<boolean>;
  /** Sends a workflow the wake signal. */
  wakeWorkflow?: (workflowId: string) => Promise<unknown>;
  /** The heartbeat timeout of the runs that begin on this worker, if it is not the default. */
  heartbeatTimeoutMs?: number;
  /** Lists the activity in the store with the operation's first write, so that a peer can retry it after a crash. */
  registerActivity?: (info: ActivityInfo, context: OperationContext) => Promise<void>;
}

export interface OperationSignals {
  /** Aborts when the run no longer wants the result. */
  cancelled: AbortSignal;
  /** Aborts on a cancel, and also when the worker is shutting down and its drain time is over. */
  interrupted: AbortSignal;
}

/** Ends an operation without a result or a failure. The workflow acts on the outcome, and then calls it again. */
export class OperationSuspended extends Error {
  override name = 'OperationSuspended';

  constructor(readonly outcome: OperationOutcome<never>) {
    super('The operation cannot be finished now.');
  }
}

/** Says that this worker cannot do the work. The run shows the reason, and waits for a worker that can. */
export function refuseOperation(reason: string): never {
  throw new OperationSuspended({ refused: reason });
}

/** The part of a claimed receipt that changes how work uses the store. */
interface ActiveClaim {
  /** Collects the work's artifacts and deferred events, which are committed with its receipt or not at all. */
  pendingWrites: DeferredWrite[];
  /** Ends the wait for a store that is unavailable. */
  signal: AbortSignal;
}

/** The call that an operation serves, the project and the store that it works with, and its abort signals. */
export class OperationContext {
  readonly store: Store;
  #claim: ActiveClaim | undefined;

  constructor(
    readonly worker: WorkerEnvironment,
    readonly call: OperationCall,
    readonly signals: OperationSignals,
    private readonly onEventsWritten: () => void,
    readonly unitOfWork: UnitOfWork = worker.store.createUnitOfWork(),
    readonly project: Project = worker.project,
  ) {
    const holder: ArtifactHolder = {
      run: call.run.key,
      defer: (statements) => {
        this.#defer({ statements, needsFsync: true });
        return true;
      },
      // An artifact is read from the database only if the cache has evicted it, and it may still be deferred then.
      retryRead: (read) => this.#useStore(() => unitOfWork.flush().then(read)),
    };
    const store = worker.store.usedBy(holder, unitOfWork);
    this.store = { ...store, write: (statements, options) => this.#useStore(() => store.write(statements, options)) };
  }

  /** Identifies this attempt of the step. A recorded failure is replayed only to the attempt that met it. */
  get attemptId(): string {
    return `${this.call.epoch}#${this.call.attempt}`;
  }

  get isWithinClaim(): boolean {
    return this.#claim !== undefined;
  }

  /** Runs `work` with a copy of this context that is bound to the claim until the work ends. */
  async runWithinClaim<Result>(
    claim: ActiveClaim,
    work: (context: OperationContext) => Promise<Result>,
  ): Promise<Result> {
    const context = this.withProject(this.project);
    context.#claim = claim;
    try {
      return await work(context);
    } finally {
      context.#claim = undefined;
    }
  }

  /** The context of the same operation, outside any claim, with other definitions than the worker's. */
  withProject(project: Project): OperationContext {
    return new OperationContext(this.worker, this.call, this.signals, this.onEventsWritten, this.unitOfWork, project);
  }

  /** The context of another operation that this one runs. It shares the abort signals, but no claim or writes. */
  createForCall(call: OperationCall): OperationContext {
    return new OperationContext(this.worker, call, this.signals, this.onEventsWritten);
  }

  async loadRunFacts(): Promise<RunFacts> {
    const { id, tenant, input } = this.call.run;
    return deepFreeze({ id, tenant, input: await this.store.artifacts.getShared<RunFacts['input']>(input) });
  }

  /** The id is the same on every delivery, so the store keeps one copy. `idSuffix` tells events of one type apart. */
  createEvent<Type extends EventType>(
    type: Type,
    payload: EventPayloads[Type],
    idSuffix: string | number = '',
  ): EventDraft {
    const { key, source } = this.call;
    return {
      id: `${key}|${this.attemptId}|${type}|${idSuffix}`,
      type,
      source,
      time: this.store.clock.now(),
      payload,
    } as EventDraft;
  }

  emitEvent<Type extends EventType>(
    type: Type,
    payload: EventPayloads[Type],
    idSuffix?: string | number,
  ): Promise<void> {
    return this.writeEvents([this.createEvent(type, payload, idSuffix)]);
  }

  /**
   * Appends events to the store, and shows them to logs, metrics and traces. `otherWrites` join the same transaction,
   * which is not fsynced, so they must be records that only people and forks read.
   */
  writeEvents(events: EventDraft[], otherWrites: SqlStatement[] = []): Promise<void> {
    // A step's `publish` writes from inside the step, and that traffic says nothing about the step's own effect.
    return withoutTrafficWatch(() =>
      observeEvents(this, events, async () => {
        await this.store.write([...otherWrites, ...(await this.#buildEventWrites(events))], { skipFsync: true });
        this.onEventsWritten();
      }),
    );
  }

  /**
   * Like `writeEvents`, but without a commit of its own. Within a claim the events are committed with the receipt's
   * result. Otherwise they go with the operation's next write, and at the latest before the operation answers.
   */
  async deferEvents(events: EventDraft[], otherWrites: SqlStatement[] = []): Promise<void> {
    const statements = [...otherWrites, ...(await this.#buildEventWrites(events))];
    let markCommitted = (): void => {};
    const committed = new Promise<void>((resolve) => {
      markCommitted = resolve;
    });
    const observed = observeEvents(this, events, () => committed);
    const onCommitted = (): Promise<void> => {
      markCommitted();
      this.onEventsWritten();
      return observed;
    };
    this.#defer({ statements, needsFsync: false, onCommitted });
  }

  /** Defers statements that need no fsync, in the same way as `deferEvents`. */
  deferWrites(statements: SqlStatement[]): void {
    this.#defer({ statements, needsFsync: false });
  }

  #defer(write: DeferredWrite): void {
    if (this.#claim) this.#claim.pendingWrites.push(write);
    else this.unitOfWork.defer(write);
  }

  async #buildEventWrites(events: EventDraft[]): Promise<SqlStatement[]> {
    const { listened, audience } = routeEvents(this.worker, this.call);
    const statements = await this.store.events.buildAppend(this.call.run, events, listened, audience);
    statements.push(...this.store.inbox.buildUpdates(events));
    if (this.call.run.logsParts) statements.push(...(await buildEventParts(this.store, this.call.run.key, events)));
    const lifecycleEvent = events.find(({ type }) => RUN_LIFECYCLE_EVENTS.has(type));
    if (lifecycleEvent) {
      const run = { ...this.call.run, name: lifecycleEvent.source };
      statements.push(await this.store.runs.buildUpsert(run, this.worker.namespaceId));
    }
    return statements;
  }

  /** An error in the middle of claimed work could lose a paid reply or an effect's result, so such work waits instead. */
  #useStore<Result>(use: () => Promise<Result>): Promise<Result> {
    return this.#claim ? retryWhileUnavailable(use, this.#claim.signal) : use();
  }
}
