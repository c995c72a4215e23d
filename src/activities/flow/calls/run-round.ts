// Runs one round of a step with `uses` (see `protocol/step-calls.ts`). Between rounds the waiting function is only an
// entry in this process's cache, and holds no activity. If the next round reaches another process, or the entry is gone,
// the function is run again from its start and gets the recorded answers in their recorded order.

import { LRUCache } from 'lru-cache';
import { FailureError } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operation-payloads.js';
import { type CallRound, type CallRoundResult, getReplayTimeoutMs } from '../../../protocol/step-calls.js';
import type { OperationContext, WorkerEnvironment } from '../../operation-context.js';
import type { ClaimedWork } from '../../receipts/claim-runner.js';
import { withReceipt } from '../../receipts/with-receipt.js';
import { isInterruption, toFailure } from '../../user-code/to-failure.js';
import type { StepInvocation } from '../call-step-function.js';
import { adoptEarlierEffects, summarizeAttempt } from './earlier-attempt.js';
import { getRoundId, getRoundKey, type RecordedRound, readRounds } from './round-log.js';
import { StepExecution } from './step-execution.js';

const MAX_WAITING_FUNCTIONS = 500;
const WAITING_FUNCTION_TTL_MS = 15 * 60_000;
const MIN_GRACE_MS = 30_000;

type WaitingFunctions = LRUCache<string, StepExecution>;

const waitingByWorker = new WeakMap<WorkerEnvironment, WaitingFunctions>();

/** What one start of a round works with. `rounds` are those to replay or, in a retry, those of the earlier attempt. */
interface RoundStart {
  execution: StepExecution;
  rounds: RecordedRound[];
  isResumed: boolean;
}

export async function runRound(
  context: OperationContext,
  invocation: StepInvocation,
  round: CallRound,
): Promise<CallRoundResult | StepResult> {
  const { store, call, worker } = context;
  const { previous } = round;
  const { timeoutMs } = invocation.request;
  const id = getRoundId(context, round);
  const readLog = async () => readRounds(context, previous ?? (await store.records.get('lastRound', call.key)));
  const log = previous !== undefined && waitingByWorker.get(worker)?.has(previous) ? undefined : await readLog();
  let execution: StepExecution | undefined;
  const options = {
    key: getRoundKey(context, id),
    what: 'Its run function',
    timeoutMs: log?.length ? getReplayTimeoutMs(timeoutMs, log.at(-1)?.workMs) : timeoutMs,
    // An attempt that fails in its first round has made no call, so the one before it remains the one to retrace.
    // Nor does a list of rounds take the place of the one whose order it is still following.
    commitWith: async ({ ending }: RecordedRound) =>
      (ending && previous === undefined) || execution?.order.nextId !== undefined
        ? []
        : [await store.records.buildPut('lastRound', call.key, call.run.key, JSON.stringify(id))],
  };
  let isWaiting = false;
  try {
    const { value, recorded } = await withReceipt<RecordedRound>(context, options, async (claimed) => {
      execution?.lifetime.abort();
      const waiting = previous === undefined ? undefined : takeWaiting(worker, previous);
      execution = waiting;
      const abandoned = await readAbandonedRounds(context, previous, waiting?.order.followedRound);
      const rounds = waiting ? [] : (log ?? (await readLog()));
      if (previous === undefined && rounds.length > 0) await adoptEarlierEffects(context);
      const aliveMs = rounds.reduce((longest, earlier) => Math.max(longest, earlier.aliveMs), 0);
      const settings = { isRetry: previous === undefined, graceMs: Math.min(timeoutMs, MIN_GRACE_MS + aliveMs) };
      execution =
        waiting ??
        new StepExecution(
          context,
          invocation,
          rounds.flatMap(({ calls }) => calls),
          settings,
        );
      if (abandoned) execution.order.follow(abandoned.last, summarizeAttempt(abandoned.rounds).answers);
      return playRound(claimed, round, { execution, rounds, isResumed: waiting !== undefined });
    });
    if (value.ending && 'failure' in value.ending) throw new FailureError(value.ending.failure);
    if (value.ending) return value.ending.result;
    isWaiting = !recorded;
    if (execution && isWaiting) keepWaiting(worker, id, execution, round.workflowId);
    const answered = new Set(value.answers.map((answer) => answer.id));
    return { round: id, calls: value.calls.filter((made) => !answered.has(made.id)), workMs: value.workMs };
  } finally {
    if (!isWaiting) execution?.lifetime.abort();
  }
}

/** Reads the step's latest list of rounds if the workflow has left it, unless `followed` says that it has been read. */
async function readAbandonedRounds(
  context: OperationContext,
  previous: string | undefined,
  followed: string | undefined,
): Promise<{ last: string; rounds: RecordedRound[] } | undefined> {
  if (previous === undefined) return undefined;
  const last = await context.store.records.get('lastRound', context.call.key);
  if (last === undefined || last === previous || last === followed) return undefined;
  return { last, rounds: await readRounds(context, last) };
}

async function playRound(
  claimed: ClaimedWork,
  { previous, answers, workMs = 0 }: CallRound,
  { execution, rounds, isResumed }: RoundStart,
): Promise<RecordedRound> {
  const startedAt = Date.now();
  const measure = () => ({
    workMs: isResumed ? workMs + Date.now() - startedAt : Math.max(workMs, Date.now() - startedAt),
    aliveMs: Date.now() - execution.startedAt,
  });
  const { held } = execution.order;
  let taken: Pick<RecordedRound, 'answers' | 'calls' | 'held'> = { answers: [], calls: [] };
  try {
    if (previous === undefined) {
      taken = await execution.retrace(claimed, summarizeAttempt(rounds));
    } else {
      held.push(...(rounds.at(-1)?.held ?? []), ...answers);
      for (const answer of rounds.flatMap((round) => round.answers)) await execution.deliver(claimed, answer);
      await execution.deliverHeld(claimed, taken.answers);
      if (held.length > 0) taken.held = [...held];
      if (!isResumed) await execution.expectRecordedCalls(claimed);
    }
    const progress = await execution.advance(claimed);
    return 'calls' in progress
      ? { previous, ...taken, calls: [...taken.calls, ...progress.calls], ...measure() }
      : { previous, ...taken, ending: progress, ...measure() };
  } catch (error) {
    if (isInterruption(error) || claimed.signal.aborted) throw error;
    const failure = toFailure(execution.invocation.reads.taintError(error));
    // The next attempt must know which of the calls have failed, even if the function never heard of it.
    return {
      previous,
      ...taken,
      answers: [...taken.answers, ...held],
      held: undefined,
      ending: { failure },
      ...measure(),
    };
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
    // Without the signal, the call is made when the workflow next asks by itself.
    if (!execution.lifetime.signal.aborted) worker.wakeWorkflow?.(workflowId).catch(() => {});
  });
}
