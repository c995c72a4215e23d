// Runs one round of the step that is a Python program (see `protocol/step-calls.ts`). It appends the round's answers to
// the program's log, lets the program go on until it waits again, and returns the calls that are new.

import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { FailureError } from '../../protocol/failure.js';
import type { StepFunctionRequest, StepResult } from '../../protocol/operation-payloads.js';
import type { PythonError } from '../../protocol/program-log.js';
import type { CallRound, CallRoundResult } from '../../protocol/step-calls.js';
import { addTaint, getTaint } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { getRoundId, getRoundKey } from '../flow/calls/round-log.js';
import type { OperationContext } from '../operation-context.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { toFailure } from '../user-code/to-failure.js';
import { recordAnswer, toStepCall } from './program-calls.js';
import type { ProgramExecution } from './program-execution.js';
import { listEntriesForRetry, type ProgramLog } from './program-log.js';
import { type ProgramPool, requireProgramPool } from './program-pool.js';
import { toError } from './python-error.js';
import type { PythonProgram } from './python-program.js';

const MAX_OPEN_CALLS = 100;
/** How long a round waits for the program's other threads to make their calls too. Later calls wake the workflow. */
const SETTLE_MS = 100;

/** The value of a round's receipt. `open` has the ids of all calls that the workflow is making after this round. */
type RecordedRound = StepResult | (CallRoundResult & { open: string[] });

export function runProgramRound(
  context: OperationContext,
  request: StepFunctionRequest,
  round: CallRound,
): Promise<CallRoundResult | StepResult> {
  const pool = requireProgramPool(context);
  const logId = context.store.toOpaqueDigest(hashKey(context.call.key, context.attemptId));
  const id = getRoundId(context, round);
  const options = { key: getRoundKey(context, id), what: 'The Python program', timeoutMs: request.timeoutMs };

  return pool.use(context, logId, async (program) => {
    const { log } = program;
    if (round.answers.length > 0 || !log.isIdle) pool.requireSlot(program);
    program.activeRounds++;
    const { value } = await withReceipt<RecordedRound>(context, options, async (claimed) => {
      await log.refresh();
      if (round.previous === undefined) await beginLog(claimed.context, pool, log, request);
      for (const answer of round.answers) await recordAnswer(claimed.context, log, answer);
      if (!log.end && !log.isIdle)
        await program.withExecution(claimed.signal, (execution) => advance(execution, log, claimed));
      return log.end ? finish(claimed.context, log, request) : listNewCalls(claimed.context, log, round, id);
    }).finally(() => program.activeRounds--);
    if (!('open' in value)) return value;
    wakeIfAhead(program, value.open);
    return { round: value.round, calls: value.calls, workMs: value.workMs };
  });
}

/** A fork or a retry begins with what the attempt before it has recorded, so the program takes the same path. */
async function beginLog(
  context: OperationContext,
  pool: ProgramPool,
  log: ProgramLog,
  { input }: StepFunctionRequest,
): Promise<void> {
  const { store, call } = context;
  const earlierId = await store.records.get('lastRound', call.key);
  if (earlierId === log.id) return;
  if (earlierId !== undefined) {
    const earlier = pool.openLog(context, earlierId);
    await earlier.refresh();
    for (const [index, entry] of listEntriesForRetry(earlier).entries())
      await log.append(entry, () => log.entries.length === index);
  }
  const start = { seed: randomBytes(32).toString('hex'), input: (await store.artifacts.fetch(input)) ?? {} };
  await log.append({ type: 'start', ...start, taint: getTaint(input) }, () => log.entries.length === 0);
  await store.records.put('lastRound', call.key, call.run.key, log.id);
}

async function advance(execution: ProgramExecution, log: ProgramLog, { signal }: ClaimedWork): Promise<void> {
  while (!log.end && log.listCallsWithin().length === 0) await execution.awaitChange(signal);
  const known = log.entries.length;
  for (const deadline = Date.now() + SETTLE_MS; !log.end && Date.now() < deadline; await sleep(5)) {
    if (!(await execution.isIdle())) continue;
    const isAllLogged = (): boolean => [...execution.waitingCalls.keys()].every((call) => log.calls.has(call));
    const hasNoNewAnswer = (): boolean => log.entries.slice(known).every(({ type }) => type !== 'answer');
    if (await log.append({ type: 'idle' }, () => isAllLogged() && hasNoNewAnswer())) return;
  }
}

async function listNewCalls(
  context: OperationContext,
  log: ProgramLog,
  { previous }: CallRound,
  round: string,
): Promise<RecordedRound> {
  const receipt = previous
    ? await context.store.receipts.find<RecordedRound>(getRoundKey(context, previous))
    : undefined;
  const known = receipt?.state === 'done' && 'open' in receipt.value ? receipt.value.open : [];
  const open = log.listCallsWithin().slice(0, MAX_OPEN_CALLS);
  const calls = open.filter(({ id }) => !known.includes(id)).map((call) => toStepCall(context, log, call));
  return { round, calls: await Promise.all(calls), workMs: 0, open: open.map(({ id }) => id) };
}

/** The program may have gone on while the round's receipt was being written. */
function wakeIfAhead(program: PythonProgram, open: string[]): void {
  const calls = program.log.listCallsWithin().slice(0, MAX_OPEN_CALLS);
  if (program.log.end || calls.some(({ id }) => !open.includes(id))) program.wakeWorkflow();
}

async function finish(
  { store }: OperationContext,
  log: ProgramLog,
  { state }: StepFunctionRequest,
): Promise<StepResult> {
  const { output = null, error } = log.end ?? {};
  if (error) throw toProgramFailure(log, error);
  const result = addTaint(await store.artifacts.offload(output), log.taint);
  return { result, version: state.version, writes: {}, bases: {} };
}

/** If a call's failure has ended the program, the traceback of the call's own code comes first, as its cause. */
function toProgramFailure(log: ProgramLog, error: PythonError): FailureError {
  const answer = log.calls.get(error.failedCall ?? '')?.answer;
  const cause = answer && 'failure' in answer ? answer.failure.stack : undefined;
  const failure = toFailure(toError(error));
  const stack = [cause, failure.stack].filter(Boolean).join('\n\nThat failed the call here:\n\n');
  return new FailureError({ ...failure, stack, taint: log.taint });
}
