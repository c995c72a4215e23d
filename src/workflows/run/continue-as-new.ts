// Keeps history short. When it grows long, the workflow drains (starts nothing new, and lets work in flight finish),
// takes a snapshot of its notes and open waits, and continues as new with that snapshot. A child whose parent drains is
// suspended in the same way: it returns its snapshot, and the parent's next execution starts it again.
//
// The limits below decide which commands a workflow issues, so changing one breaks the replay of existing histories.

import {
  CancellationScope,
  condition,
  isCancellation,
  makeContinueAsNewFunc,
  workflowInfo,
} from '@temporalio/workflow';
import type { Json } from '../../json/json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { RunArguments, RunInfo } from '../../protocol/run-types.js';
import { SEARCH_ATTRIBUTES } from '../../protocol/search-attributes.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { Spend } from '../../protocol/usage.js';
import type { BrokerState } from '../signals/broker-state.js';
import { callOperation } from './call-operation.js';
import type { ChildArguments } from './handoff.js';
import type { Notes } from './scope.js';
import type { WorkflowRun } from './workflow-run.js';

/** The usual thresholds are far below Temporal's limits, so that a replay after a crash stays quick. */
const HISTORY_EVENTS_THRESHOLD = 3000;
const HISTORY_BYTES_THRESHOLD = 10_000_000;
/** Just below Temporal's limits. A run that has still not been able to continue as new fails here. */
const MAX_HISTORY_EVENTS = 45_000;
const MAX_HISTORY_BYTES = 40_000_000;
const MAX_SNAPSHOT_BYTES = 1_900_000;
/**
 * Resuming a child or a wait adds events. Without an allowance for those, a wide run would only ever continue as new.
 */
const EVENTS_PER_RESUMED_ITEM = 12;
const MAX_EVENTS_FOR_RESUMING = 30_000;

/** Everything that one execution hands to the next. The field names are a stored format. */
export interface RunSnapshot {
  info: RunInfo;
  notes: Notes;
  /** The state of the root's RequestBroker and Mailbox, under its stored name. */
  desk?: BrokerState;
  spend: Spend;
  halted: boolean;
  /** In a child: the keys of its calls that the root shows as blocked. */
  blocked?: string[];
}

interface HistoryThreshold {
  events: number;
  bytes: number;
}

/** `snapshot` resolves once the workflow should continue as new and has drained. `stop` ends the watch. */
export function watchForContinueAsNew(run: WorkflowRun): { snapshot: Promise<RunSnapshot>; stop: () => void } {
  const watchScope = new CancellationScope();
  const snapshot = watchScope.run(() => drainAndSnapshot(run)).catch(hangIfCancelled);
  return { snapshot, stop: () => watchScope.cancel() };
}

export function continueAsNew(run: WorkflowRun, snapshot: RunSnapshot): Promise<never> {
  const { typedSearchAttributes, memo } = workflowInfo();
  const continueWith = makeContinueAsNewFunc({
    // The server would refuse an attribute that has been removed from the namespace, so ours are left for the next
    // execution to write.
    typedSearchAttributes: typedSearchAttributes.getAll().filter(({ key }) => !(key.name in SEARCH_ATTRIBUTES)),
    // Without the memo, clients would see no tenant or store until the next execution's first workflow task.
    memo,
  });
  return continueWith(run.inputPreview, { ...run.args, resume: { value: toJson(snapshot) } } satisfies RunArguments);
}

/** Offloads a suspended child's snapshot to the store. `stow` is the operation's wire name. */
export function storeSnapshot(run: WorkflowRun, snapshot: RunSnapshot): Promise<StoredValue> {
  return shieldIfNeeded(run, () => callOperation(run.scope, 'stow', { value: toJson(snapshot) }, { urgent: true }));
}

export function fetchSnapshot(run: WorkflowRun, stored: StoredValue): Promise<Json> {
  return shieldIfNeeded(run, () => callOperation(run.scope, 'fetch', { stored }, { name: 'resume', urgent: true }));
}

/** A child that lost its snapshot to a cancel could not clean up. */
function shieldIfNeeded<Result>(run: WorkflowRun, work: () => Promise<Result>): Promise<Result> {
  const args: ChildArguments = run.args;
  return args.compensatesOnCancel ? CancellationScope.nonCancellable(work) : work();
}

export function restoreSnapshot(run: WorkflowRun, json: Json | undefined): RunSnapshot {
  const snapshot = json as unknown as RunSnapshot;
  run.info = snapshot.info;
  run.spend = snapshot.spend;
  Object.assign(run.notes, snapshot.notes);
  if (snapshot.halted) run.scope.location.halt.raise();
  // The root's notices for these calls are removed, since nothing else would. A call that is still blocked adds a new
  // one.
  for (const key of snapshot.blocked ?? []) run.sendToRoot({ key });
  return snapshot;
}

function takeSnapshot({ info, notes, rootSignals, spend, scope, notices }: WorkflowRun): RunSnapshot {
  const blocked = rootSignals ? undefined : [...notices].flatMap(([key, { kind }]) => (kind === 'blocked' ? key : []));
  return { info, notes, desk: rootSignals?.state, spend, halted: scope.location.halt.raised, blocked };
}

async function drainAndSnapshot(run: WorkflowRun): Promise<RunSnapshot> {
  const { drainGate, upgrader } = run;
  let threshold = { events: run.args.historyLimit ?? HISTORY_EVENTS_THRESHOLD, bytes: HISTORY_BYTES_THRESHOLD };
  for (;;) {
    await condition(
      () =>
        !run.isCompensating &&
        (run.suspendRequested || upgrader.requested || (hasInput(run) && isHistoryLong(run, threshold))),
    );
    drainGate.isClosed = true;
    drainGate.isRefused = run.isCompensating;
    let json: string;
    try {
      do json = await serializeWhenDrained(run);
      while (!run.isDrained && !drainGate.isRefused);
    } catch (error) {
      drainGate.isClosed = false;
      throw error;
    }
    // A suspended child's snapshot goes to the store, so it may have any size.
    if (!drainGate.isRefused && (run.suspendRequested || new TextEncoder().encode(json).length <= MAX_SNAPSHOT_BYTES))
      return JSON.parse(json) as RunSnapshot;

    // There is no snapshot that fits in a payload, so the work goes on. An upgrade stays due until there is one.
    run.refuseToSuspend();
    drainGate.isClosed = false;
    upgrader.requested = false;
    threshold = raiseThresholdOrFail(drainGate.isRefused);
  }
}

/** Signals that were sent while no worker ran can make history long before a root has loaded the input to pass on. */
function hasInput(run: WorkflowRun): boolean {
  return run.args.parent !== undefined || run.progressView.plan !== undefined;
}

function isHistoryLong({ drainGate, rootSignals }: WorkflowRun, threshold: HistoryThreshold): boolean {
  const { historyLength, historySize } = workflowInfo();
  const itemsToResume = drainGate.inFlightCount + (rootSignals?.state.waits.length ?? 0);
  const allowance = Math.min(itemsToResume * EVENTS_PER_RESUMED_ITEM, MAX_EVENTS_FOR_RESUMING);
  return historyLength > Math.min(threshold.events + allowance, MAX_HISTORY_EVENTS) || historySize > threshold.bytes;
}

/**
 * Serializes the snapshot at a moment when no promise chain is part way through. `condition` first tests its predicate
 * at once, when a result may have arrived but not yet been remembered, so that test is skipped. It makes every later
 * test only after all workflow code has run.
 */
async function serializeWhenDrained(run: WorkflowRun): Promise<string> {
  let testCount = 0;
  let json = '';
  await condition(() => {
    if (run.drainGate.isRefused) return true;
    if (++testCount === 1 || !run.isDrained) return false;
    json = JSON.stringify(takeSnapshot(run));
    return true;
  });
  return json;
}

export function isHistoryFull(): boolean {
  const { historyLength, historySize } = workflowInfo();
  return historyLength > MAX_HISTORY_EVENTS || historySize > MAX_HISTORY_BYTES;
}

function raiseThresholdOrFail(isRefused: boolean): HistoryThreshold {
  if (isHistoryFull()) {
    throwFailure(
      'run_too_large',
      isRefused
        ? "The run's history is full, and it cannot continue as new while a clean-up or an undo is open."
        : 'The run has more than 1.9 MB of work in progress, and its history is full. Lower its concurrency.',
    );
  }
  const { historyLength, historySize } = workflowInfo();
  return { events: historyLength + HISTORY_EVENTS_THRESHOLD / 3, bytes: historySize + HISTORY_BYTES_THRESHOLD / 5 };
}

/** Cancelling the run also cancels the watch. That must not end the workflow before its work has wound down. */
function hangIfCancelled(error: unknown): Promise<never> {
  return isCancellation(error) ? new Promise(() => {}) : Promise.reject(error);
}

function toJson(snapshot: RunSnapshot): Json {
  return snapshot as unknown as Json;
}
