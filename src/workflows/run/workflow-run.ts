// The state that one workflow of a run, root or child, keeps beside its flow or crew: its signal and query handlers,
// its open waits and its status. Only the root receives `decide` and `send` signals, so a wait always goes through the
// root's RequestBroker: by a direct call in the root itself, and by a signal from a child.

import {
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  setHandler,
  uuid4,
  workflowInfo,
} from '@temporalio/workflow';
import type { Json } from '../../json/json.js';
import type { OperationResult } from '../../protocol/operations.js';
import type { Settlement, WaitSpec } from '../../protocol/requests.js';
import type { Notice, RunArguments, RunInfo, RunStatus } from '../../protocol/run-types.js';
import { WAKE_SIGNAL } from '../../protocol/step-calls.js';
import { previewStored } from '../../protocol/stored-value.js';
import { NO_USAGE, type Spend } from '../../protocol/usage.js';
import type { BrokerState } from '../signals/broker-state.js';
import { type ChildMessage, type ParentMessage, parentChildSignal, signalWorkflow } from '../signals/child-signals.js';
import { listenForRootSignals, type RootSignals } from '../signals/root-signals.js';
import { StatusPublisher } from '../status/status-publisher.js';
import { Upgrader } from '../upgrade/upgrader.js';
import { callOperation } from './call-operation.js';
import { DrainGate } from './drain-gate.js';
import { EarlyOutcomes } from './early-outcomes.js';
import { EventOutbox } from './event-outbox.js';
import { Halted, HaltFlag } from './halt.js';
import { InFlightLimiter } from './in-flight-limiter.js';
import { LateQueryGuard } from './late-queries.js';
import { type Notes, Scope, type ScopeLocation, type WorkflowContext } from './scope.js';
import { TaskBoundaries } from './task-boundaries.js';
import { yieldToOtherWork } from './timers.js';
import { TurnStop } from './turn-stop.js';

export type FinalStatus = Pick<OperationResult<'report'>, 'status' | 'outcome' | 'error'>;

export class WorkflowRun implements WorkflowContext {
  readonly drainGate = new DrainGate();
  readonly limiter = new InFlightLimiter();
  readonly taskBoundaries = new TaskBoundaries(this);
  readonly outbox = new EventOutbox();
  readonly earlyOutcomes = new EarlyOutcomes(this.outbox);
  readonly slowCalls = new Set<string>();
  readonly notes: Notes = {};
  readonly turnStop = new TurnStop(this.notes);
  /** Why some work is not moving, by its key. The root also holds the notices of its children. */
  readonly notices = new Map<string, Notice>();
  readonly scope: Scope;
  readonly upgrader: Upgrader;
  readonly lateQueryGuard = new LateQueryGuard();
  /** Rejects if a background loop fails, so that the run fails instead of hanging. */
  readonly backgroundFailure: Promise<never>;
  info: RunInfo;
  /** Set in the root workflow only. */
  rootSignals: RootSignals | undefined;
  progressView: WorkflowContext['progressView'] = { stage: () => [] };
  spend: Spend = { usage: NO_USAGE };
  /** The parent is about to continue as new, and has asked this child to return its snapshot. */
  suspendRequested = false;
  /** The workflow is in a clean-up or an undo, of which no snapshot can be taken. */
  isCompensating = false;
  wakeCount = 0;
  /** A preview of the input, which continue-as-new passes as the next execution's first argument. */
  inputPreview: Json = null;
  finalStatus: FinalStatus | undefined;

  /** The waits of this workflow, by key. Equal calls share a key, and so one wait. */
  readonly #openWaits = new Map<string, { waiters: number; settlement?: Settlement }>();
  readonly #publisher = new StatusPublisher(this, () => this.#getStatus());
  readonly searchAttributes = this.#publisher.searchAttributes;
  #failInBackground: (error: unknown) => void = () => {};

  constructor(readonly args: RunArguments) {
    this.info = args.parent?.run ?? createRunInfo(args);
    this.scope = new Scope(this, createTopLocation(args), this.notes);
    this.upgrader = new Upgrader(this.scope);
    this.backgroundFailure = new Promise((_resolve, reject) => {
      this.#failInBackground = reject;
    });
    this.backgroundFailure.catch(() => {});
  }

  get compensatedKeys(): string[] {
    return this.scope.note<string[]>('compensated', () => []);
  }

  /** Whether no activity, child or signal is in flight, and every event has been written. */
  get isDrained(): boolean {
    return this.drainGate.inFlightCount === 0 && this.outbox.isEmpty;
  }

  /** Registers the handlers, and starts the loops that flush the outbox and publish the status. */
  start(brokerState?: BrokerState): void {
    const onQuery = (): void => this.lateQueryGuard.noteQuery();
    if (!this.args.parent) {
      this.rootSignals = listenForRootSignals(this.scope, brokerState, {
        onQuery,
        onSettled: (workflowId, key, settlement) => this.#send(workflowId, { key, settlement }),
        onError: this.#failInBackground,
      });
    }
    setHandler(parentChildSignal, (message) => this.#receiveSignal(message), {
      description: 'Used between the workflows of one run.',
    });
    const answerStatusQuery = (): RunStatus => {
      onQuery();
      return this.#getStatus();
    };
    setHandler(defineQuery<RunStatus>('status'), answerStatusQuery, {
      description: 'The stage, open requests and usage.',
    });
    const countWake = (): void => {
      this.wakeCount++;
    };
    setHandler(defineSignal(WAKE_SIGNAL), countWake, {
      description: 'Used by workers and other runs to say that waiting work may go on.',
    });
    this.upgrader.registerHandler();

    const flushOutbox = () => callOperation(this.scope, 'record', {}, { name: 'events', urgent: true });
    // Work that has just been woken may be about to send an operation, which takes the outbox along.
    const flushLeftovers = async (): Promise<void> => {
      await yieldToOtherWork();
      if (this.outbox.hasUnsent) await flushOutbox();
    };
    const publishStatus = () => this.#publisher.publish();
    this.#repeatWhenever(
      () => this.outbox.hasUnsent,
      () => (this.info.joinsOperations ? flushLeftovers() : flushOutbox()),
    );
    this.#repeatWhenever(() => this.#publisher.isStale, publishStatus);
  }

  /** Starts the bookkeeping that needs the plan. */
  onPlanLoaded({ plan, input, indexing = 'none', slowCalls = [] }: OperationResult<'load'>): void {
    const { resume } = this.args;
    this.progressView.plan ??= plan;
    for (const name of slowCalls) this.slowCalls.add(name);
    this.inputPreview = previewStored(input);
    if (this.rootSignals) {
      // Messages from an earlier execution have been checked already, perhaps against the plan of a later restart.
      if (!resume) this.rootSignals.mailbox.dropUnknownNames();
      // After continue-as-new, `indexing` comes from a note that may be months old, so the writer asks again.
      const writeAttributes = () => this.#publisher.searchAttributes.writeUntilClosed(resume ? undefined : indexing);
      CancellationScope.nonCancellable(writeAttributes).catch(this.#failInBackground);
    }
    this.markStatusChanged();
  }

  async awaitSettlement(spec: WaitSpec, halt?: HaltFlag): Promise<Settlement> {
    if (halt?.raised) throw new Halted();
    const wait = this.#openWaits.get(spec.key) ?? { waiters: 0 };
    this.#openWaits.set(spec.key, wait);
    wait.waiters++;
    try {
      await this.outbox.waitUntilFlushed();
      for (;;) {
        this.sendToRoot({ ask: spec, asker: workflowInfo().workflowId });
        await condition(() => wait.settlement !== undefined || (halt?.raised ?? false));
        if (!wait.settlement) throw new Halted();
        if (this.rootSignals) return wait.settlement;
        // A child got the settlement in a signal, which could be forged, so it trusts only the copy in the store.
        const stored = await callOperation(this.scope, 'findSettlement', { key: spec.key }, { name: 'settlement' });
        if (stored) return stored;
        wait.settlement = undefined;
      }
    } finally {
      if (--wait.waiters === 0) this.#openWaits.delete(spec.key);
      if (wait.waiters === 0 && !wait.settlement) this.withdrawUnder(spec.key);
    }
  }

  hasOpenWaitUnder(key: string): boolean {
    return [...this.#openWaits.keys()].some((waitKey) => waitKey.startsWith(`${key}/`));
  }

  withdrawUnder(key: string): void {
    this.sendToRoot({ clear: key });
  }

  setNotice(key: string, notice?: Notice): void {
    if (this.notices.get(key)?.reason === notice?.reason) return;
    this.#handleMessage({ key, notice });
    if (!this.rootSignals) this.sendToRoot({ key, notice });
  }

  updateSpend({ usage, cost }: Spend): void {
    // Totals can arrive out of order. They only ever grow, so a smaller total is stale.
    if (usage.modelCalls >= this.spend.usage.modelCalls) this.spend = { usage, cost };
    this.markStatusChanged();
  }

  markStatusChanged(): void {
    this.#publisher.isStale = true;
  }

  sendToRoot(message: ChildMessage): void {
    this.#send(this.info.id, message);
  }

  beginCompensation(): void {
    if (this.isCompensating) return;
    this.isCompensating = true;
    this.drainGate.isRefused = true;
    this.#repeatWhenever(
      () => this.suspendRequested,
      () => this.refuseToSuspend(),
    );
  }

  /** Tells the parent to go on with its other work, which would otherwise wait for this child. */
  refuseToSuspend(): void {
    const { parent } = workflowInfo();
    if (this.suspendRequested && parent) this.#send(parent.workflowId, { cannotPark: true });
    this.suspendRequested = false;
  }

  /** Withdraws the open waits and accepts no more events. A root's last events travel with its `report` operation. */
  async close(): Promise<void> {
    this.rootSignals?.broker.withdraw(() => true);
    this.rootSignals?.mailbox.close();
    this.outbox.close();
    await this.#publisher.searchAttributes.close();
    if (!this.rootSignals) await condition(() => this.isDrained);
  }

  /** `report` is the digest of a cancelled run's stored result. */
  setFinalStatus(finalStatus: FinalStatus, report?: string): void {
    this.finalStatus = finalStatus;
    this.#publisher.publish(report);
  }

  #repeatWhenever(isDue: () => boolean, action: () => unknown): void {
    CancellationScope.nonCancellable(async () => {
      for (;;) {
        await condition(isDue);
        await action();
      }
    }).catch(this.#failInBackground);
  }

  #send(workflowId: string, message: ChildMessage | ParentMessage): void {
    if (workflowId === workflowInfo().workflowId) this.#handleMessage(message);
    else signalWorkflow(this, workflowId, message);
  }

  /** Anyone can send this signal, with any payload. The root accepts settlements only from its own broker. */
  #receiveSignal(message: (ChildMessage | ParentMessage) & { pass: string }): void {
    if (message?.pass !== this.info.pass || (this.rootSignals && 'settlement' in message)) return;
    this.#handleMessage(message);
  }

  #handleMessage(message: ChildMessage | ParentMessage): void {
    const broker = this.rootSignals?.broker;
    if ('ask' in message) {
      if (typeof message.ask?.key === 'string') broker?.open(message.ask, message.asker);
    } else if ('clear' in message) {
      const matches = (key: string): boolean => key === message.clear || key.startsWith(`${message.clear}/`);
      broker?.withdraw(matches);
      for (const key of this.notices.keys()) if (matches(key)) this.notices.delete(key);
    } else if ('settlement' in message) {
      const wait = this.#openWaits.get(message.key);
      if (wait) wait.settlement = message.settlement;
    } else if ('key' in message) {
      if (typeof message.notice?.reason === 'string') this.notices.set(message.key, message.notice);
      else this.notices.delete(message.key);
    } else if ('cannotPark' in message) {
      this.drainGate.isRefused = true;
    } else if (this.args.parent) {
      if ('halt' in message) this.scope.location.halt.raise();
      if ('park' in message) this.suspendRequested = true;
    }
    this.markStatusChanged();
  }

  #getStatus(): RunStatus {
    const { finalStatus, rootSignals, progressView } = this;
    const pending = rootSignals?.broker.pendingRequests ?? [];
    const notices = finalStatus ? [] : [...(rootSignals?.mailbox.notices ?? []), ...this.notices.values()];
    const isWaiting = pending.length > 0 || notices.some(({ kind }) => kind !== 'retrying');
    return {
      id: this.info.id,
      name: workflowInfo().workflowType,
      status: isWaiting ? 'waiting' : 'running',
      ...finalStatus,
      stage: finalStatus ? [] : progressView.stage(),
      pending,
      notices,
      signals: rootSignals?.state.verdicts ?? [],
      receives: rootSignals?.mailbox.acceptedNames,
      state: progressView.state?.(),
      tenant: this.info.tenant,
      ...this.spend,
    };
  }
}

/** `loadRun` fills in the store, the input's digest and the spend counters. */
function createRunInfo({ tenant, model, stream }: RunArguments): RunInfo {
  const { workflowId: id, firstExecutionRunId: key } = workflowInfo();
  return { id, key, pass: uuid4(), store: '', input: '', tenant, model, stream, ledgers: [] };
}

/** A child works under the key that its parent gave it, so that its receipts belong to the root's run. */
function createTopLocation({ parent }: RunArguments): ScopeLocation {
  const { workflowType, firstExecutionRunId: runKey } = workflowInfo();
  const { key, epoch, attempt, source } = parent ?? { key: runKey, epoch: runKey, attempt: '1', source: workflowType };
  return { key, epoch, attempt, source, halt: new HaltFlag() };
}
