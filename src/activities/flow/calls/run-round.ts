// Runs one round of a step with `uses` (see `protocol/step-calls.ts`). Between rounds the waiting function is only an
// entry in this process's cache, and holds no activity. If the next round reaches another process, or the entry is gone,
// the function is run again from its start and gets the recorded answers in their recorded order.

import { LRUCache } from 'lru-cache';
import { FailureError } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operations.js';
import type { CallRound, CallRoundResult } from '../../../protocol/step-calls.js';
import type { OperationContext, WorkerEnvironment } from '../../operation-context.js';
import type { ClaimedWork } from '../../receipts/claim-runner.js';
import { withReceipt } from '../../receipts/with-receipt.js';
import { isInterruption, toFailure } from '../../user-code/to-failure.js';
import type { StepInvocation } from '../call-step-function.js';
import { getRoundId, getRoundKey, listEarlierCalls, type RecordedRound, readRounds, toKnownCall } from './round-log.js';
import { StepExecution } from './step-execution.js';

const MAX_WAITING_FUNCTIONS = 500;
const WAITING_FUNCTION_TTL_MS = 15 * 60_000;
const MAX_GRACE_MS = 30_000;

type WaitingFunctions = LRUCache<string, StepExecution>;

const waitingByWorker = new WeakMap<WorkerEnvironment, WaitingFunctions>();

export async function runRound(
  context: OperationContext,
  invocation: StepInvocation,
  round: CallRound,
): Promise<CallRoundResult | StepResult> {
  const { store, call, worker } = context;
  const id = getRoundId(context, round);
  const options = {
    key: getRoundKey(context, id),
    what: 'Its run function',
    timeoutMs: invocation.request.timeoutMs,
    commitWith: async () => [await store.records.buildPut('lastRound', call.key, call.run.key, JSON.stringify(id))],
  };
  let execution: StepExecution | undefined;
  let isWaiting = false;
  try {
    const { value, recorded } = await withReceipt<RecordedRound>(context, options, async (claimed) => {
      execution?.lifetime.abort();
      return playRound(claimed, context, invocation, round, (started) => (execution = started));
    });
    if (value.ending && 'failure' in value.ending) throw new FailureError(value.ending.failure);
    if (value.ending) return value.ending.result;
    isWaiting = !recorded;
    if (execution && isWaiting) keepWaiting(worker, id, execution, round.workflowId);
    return { round: id, calls: value.calls };
  } finally {
    if (!isWaiting) execution?.lifetime.abort();
  }
}

async function playRound(
  claimed: ClaimedWork,
  context: OperationContext,
  invocation: StepInvocation,
  { previous, answers }: CallRound,
  onStarted: (execution: StepExecution) => void,
): Promise<RecordedRound> {
  const waiting = previous === undefined ? undefined : takeWaiting(context.worker, previous);
  const rounds = waiting ? [] : await readRounds(context, previous);
  const earlier = previous === undefined ? await listEarlierCalls(context) : undefined;
  const execution =
    waiting ??
    new StepExecution(context, invocation, {
      sent: rounds.flatMap(({ calls }) => calls.map(toKnownCall)),
      earlier: earlier ?? rounds[0]?.earlier ?? [],
      graceMs: Math.min(invocation.request.timeoutMs / 4, MAX_GRACE_MS),
    });
  onStarted(execution);
  const recorded = { previous, earlier, answers, calls: [] };
  try {
    for (const answer of [...rounds.flatMap((round) => round.answers), ...answers])
      await execution.deliver(claimed, answer);
    const progress = await execution.advance(claimed);
    return 'calls' in progress ? { ...recorded, calls: progress.calls } : { ...recorded, ending: progress };
  } catch (error) {
    if (isInterruption(error) || claimed.signal.aborted) throw error;
    return { ...recorded, ending: { failure: toFailure(execution.invocation.reads.taintError(error)) } };
  }
}

function takeWaiting(worker: WorkerEnvironment, round: string): StepExecution | undefined {
  const waiting = waitingByWorker.get(worker);
  const execution = waiting?.get(round);
  waiting?.delete(round);
  execution?.running.notifyOnce(() => {});
  return execution;
}

/** The function may be busy with work of its own in one branch, and so make a call before any answer arrives. */
function keepWaiting(worker: WorkerEnvironment, round: string, execution: StepExecution, workflowId: string): void {
  const waiting: WaitingFunctions =
    waitingByWorker.get(worker) ??
    new LRUCache({
      max: MAX_WAITING_FUNCTIONS,
      ttl: WAITING_FUNCTION_TTL_MS,
      ttlAutopurge: true,
      dispose: ({ lifetime }, _round, reason) => reason !== 'delete' && lifetime.abort(),
    });
  waitingByWorker.set(worker, waiting);
  waiting.set(round, execution);
  execution.running.notifyOnce(() => {
    // Without the signal, the call is made when the next answer arrives.
    if (!execution.lifetime.signal.aborted) worker.wakeWorkflow?.(workflowId).catch(() => {});
  });
}
