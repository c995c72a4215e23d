// Runs a crew or a sub-flow as a child workflow of the same run. The parent forwards a halt to the child. When the
// parent drains, it suspends the child, keeps the child's snapshot in a note, and starts the child again from that
// snapshot. So a child that waits a month for an approval never keeps its parent from continuing as new.

import {
  ApplicationFailure,
  CancellationScope,
  ChildWorkflowFailure,
  type ChildWorkflowHandle,
  isCancellation,
  startChild,
  type Workflow,
} from '@temporalio/workflow';
import { isRecord } from '../../json/json.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import type { PythonCallRef } from '../../protocol/python-calls.js';
import { type RunInfo, WORKFLOW_TASK_TIMEOUT } from '../../protocol/run-types.js';
import { previewStored, type StoredValue } from '../../protocol/stored-value.js';
import type { Spend } from '../../protocol/usage.js';
import { forwardHaltAndDrain } from './forward-to-child.js';
import { Halted } from './halt.js';
import { type ChildArguments, receiveHandoff } from './handoff.js';
import { hashFnv1a } from './hash.js';
import type { Scope } from './scope.js';
import { toTimelineSummary } from './timers.js';
import type { ChildResult, WorkResult } from './work-result.js';

/** With the run's id and a hash, this keeps a child's id within the 255 bytes that self-hosted servers often allow. */
const MAX_ID_PATH_BYTES = 40;

interface ChildOptions extends Pick<ChildArguments, 'handoff' | 'compensatesOnCancel'> {
  /** The error codes that the caller handles, or `true` for all. */
  handles: true | string[];
  python?: PythonCallRef;
}

type ChildExtras = Pick<ChildArguments, 'resume'> & ChildOptions;

export async function runChild(
  scope: Scope,
  name: string,
  input: StoredValue,
  options: ChildOptions,
): Promise<WorkResult> {
  const run = scope.workflow;
  const { handoff, compensatesOnCancel } = options;
  // `parked` is the stored name for a suspended child's snapshot.
  const progress = scope.note<{ parked?: StoredValue }>('child', () => ({}));
  for (;;) {
    let result: ChildResult;
    try {
      // A suspended child is resumed even when halted, because it may have an effect to account for.
      if (!progress.parked) scope.throwIfHalted();
      const start = () => startAndAwaitChild(scope, name, input, { resume: progress.parked, ...options });
      result = await (progress.parked && compensatesOnCancel
        ? run.drainGate.runWhenOpenOrCancelled(start)
        : run.drainGate.runWhenOpen(start));
    } catch (error) {
      run.withdrawUnder(scope.key);
      if (compensatesOnCancel && isCancellation(error)) run.compensatedKeys.push(scope.key);
      throw unwrapChildFailure(scope, error);
    }
    if ('halted' in result) {
      if (result.compensated) run.compensatedKeys.push(scope.key);
      throw new Halted();
    }
    if ('output' in result) {
      run.updateSpend(result.spend);
      if (handoff && result.handoff) receiveHandoff(scope, handoff, result.output, result.handoff);
      return { output: result.output, outcome: result.outcome };
    }
    progress.parked = result.parked;
  }
}

async function startAndAwaitChild(
  scope: Scope,
  name: string,
  input: StoredValue,
  extras: ChildExtras,
): Promise<ChildResult> {
  const run = scope.workflow;
  const { compensatesOnCancel, resume } = extras;
  // A child that has begun gets a cancel only once it is running again. Its clean-up may outlast the cancel by far.
  const starting = compensatesOnCancel && resume ? createShieldedScope() : undefined;
  const flush = () => run.outbox.waitUntilFlushed();
  // The parent's events are written first, so that they come before the child's.
  await (starting ? starting.run(flush) : flush());
  if (run.info.joinsOperations) run.searchAttributes.expectLongStage();
  const start = () => startChildWorkflow(scope, name, input, extras);
  const child = await (starting ? starting.run(start) : start());
  if (starting) CancellationScope.current().cancelRequested.catch(() => starting.cancel());

  const forwarding = compensatesOnCancel ? createShieldedScope() : new CancellationScope();
  forwardHaltAndDrain(scope, child.workflowId, forwarding);
  try {
    return (await child.result()) as ChildResult;
  } finally {
    forwarding.cancel();
  }
}

/** A scope that only its own `cancel` cancels. */
function createShieldedScope(): CancellationScope {
  return new CancellationScope({ cancellable: true, parent: new CancellationScope({ cancellable: false }) });
}

function startChildWorkflow(
  scope: Scope,
  name: string,
  input: StoredValue,
  { handles, python, ...extras }: ChildExtras,
): Promise<ChildWorkflowHandle<Workflow>> {
  const { each, historyLimit, score } = scope.workflow.args;
  const { key, epoch, attempt, source } = scope.location;
  // `row` makes the tools of a batch see their own row as the run's input.
  const parent = {
    run: { ...createChildInfo(scope.run.info, handles), pythonCall: python },
    key,
    epoch,
    attempt,
    source,
    input,
    row: each !== undefined,
  };
  return startChild(name, {
    workflowId: createChildId(scope),
    args: [previewStored(input), { version: 1, parent, ...extras, historyLimit, score } satisfies ChildArguments],
    // After a reset, the child of the abandoned history may still be running under this id.
    workflowIdReusePolicy: 'TERMINATE_IF_RUNNING',
    workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    staticSummary: toTimelineSummary(`${source.slice(source.indexOf('/') + 1)}: ${name}`),
  });
}

function createChildInfo(info: RunInfo, handles: ChildOptions['handles']): RunInfo {
  if (!info.holdsErrors) return info;
  const { handledAbove = [] } = info;
  return { ...info, handledAbove: handledAbove === true || handles === true || [...handledAbove, ...handles] };
}

/** The id is readable, and the same whenever the same work is started again. The hash makes it unique. */
function createChildId({ run, key, source }: Scope): string {
  // Workflow ids are never encrypted, and the digest of an input or an item would let a reader confirm a guess at it.
  const keyWithoutDigests = key.replace(/(\/with|\/item-\d+)-[\da-f]{12}/g, '$1');
  const path = Array.from(source.slice(source.search(/[/[]/)).replace(/^\//, '')).slice(-MAX_ID_PATH_BYTES);
  while (new TextEncoder().encode(path.join('')).length > MAX_ID_PATH_BYTES) path.shift();
  return `${run.info.id}/${path.join('')}-${hashFnv1a(`${run.info.key}|${keyWithoutDigests}`)}`;
}

/** Recovers the failure and the spend that a failed child put into the details of its ApplicationFailure. */
function unwrapChildFailure({ run, source }: Scope, error: unknown): unknown {
  if (!(error instanceof ChildWorkflowFailure)) return error;
  if (isCancellation(error) && CancellationScope.current().consideredCancelled) return error;
  const [failure, spend] = error.cause instanceof ApplicationFailure ? (error.cause.details ?? []) : [];
  if (!isRecord(failure) || !isRecord(spend)) {
    return new FailureError({
      code: 'child_stopped',
      message: `The child workflow of ${source} was stopped from outside: ${error.cause?.message}.`,
    });
  }
  run.updateSpend(spend as unknown as Spend);
  return new FailureError(failure as unknown as Failure);
}
