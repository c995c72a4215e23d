// Follows a run in the terminal. While the result is awaited, up to three loops run concurrently: one prints events,
// one polls the status for requests and notices, and one prints streamed replies. Ctrl-C never cancels the run.
import { setTimeout as sleep } from 'node:timers/promises';
import { createNoWorkerNotice } from '../../client/blockers.js';
import { describeRun } from '../../client/describe-run.js';
import type { Run } from '../../client/run-handle.js';
import { awaitRunResult } from '../../client/run-result.js';
import { fetchRunStatus } from '../../client/run-status.js';
import type { ErrorCode } from '../../errors.js';
import type { RunEvent } from '../../protocol/run-events.js';
import type { RunResult } from '../../protocol/run-types.js';
import type { Session } from '../session.js';
import { formatProgressLine } from '../views/progress-view.js';
import { printRunResult } from '../views/result-view.js';
import { printStreamedReplies } from '../views/stream-view.js';
import { RequestPrompter } from './request-prompter.js';

export interface FollowOptions {
  stream?: boolean;
  /** Events before this time, in epoch milliseconds, are not printed. */
  since?: number;
}

const STATUS_POLL_MS = 3000;
const FINAL_EVENTS_TIMEOUT_MS = 3000;
const WAITING_STEP_KINDS = new Set(['receive', 'sleep']);

/** Announces a run that was just started, then follows it unless `--detach` was given. Returns the exit code. */
export async function followOrDetach(
  session: Session,
  run: Run,
  options: { detach?: boolean; stream?: boolean },
  extraJson: object = {},
): Promise<number> {
  const { output } = session;
  output.printNote({ bold: `Run ${run.id}` });
  if (run.url) output.printNote({ dim: 'Web UI ' }, run.url);
  if (!options.detach)
    return printRunResult(output, await followRun(session, run, { stream: options.stream }), extraJson);

  const { ended, memo } = await describeRun((await session.connect()).context, run.id);
  output.print(run.id);
  output.printJson({ id: run.id, status: ended ?? memo?.status ?? 'running', url: run.url, ...extraJson });
  if (!ended) await session.printResumeHint(run.id);
  return 0;
}

/** Prints a run's progress and prompts for its requests, until the run ends. */
export async function followRun(session: Session, run: Run, { stream, since = 0 }: FollowOptions): Promise<RunResult> {
  const { output, interruption } = session;
  const { context } = await session.connect();
  const execution = await describeRun(context, run.id);
  if (execution.ended) return awaitRunResult(context, run.id, { retryWhileUnavailable: true });

  const following = new AbortController();
  const { signal } = following;
  interruption.onInterrupt = () => {
    following.abort();
    printInterrupted(session, run.id, context.worker.started);
  };
  await session.ensureWorker();

  let pollDelayController = new AbortController();
  const pollNow = () => pollDelayController.abort();
  const prompter = new RequestPrompter(session, run, pollNow);
  const noWorkerReason = createNoWorkerNotice(context, execution).reason;

  const printEvents = async () => {
    for await (const event of run.events({ signal })) {
      const line = Date.parse(event.time) < since ? undefined : formatProgressLine(event);
      if (line) output.printNote(...line);
      if (mayChangeWaits(event)) pollNow();
    }
  };
  const pollStatus = async () => {
    while (!signal.aborted) {
      await sleep(STATUS_POLL_MS, undefined, { signal: pollDelayController.signal, ref: false }).catch(() => {});
      pollDelayController = new AbortController();
      const status = await fetchRunStatus(context, run.id, { retryWhileUnavailable: true, signal });
      prompter.update(status, !status.notices.some(({ reason }) => reason === noWorkerReason));
    }
  };
  // A failure to show progress must not fail the command, which can still report the result.
  const warnOnFailure = (task: Promise<void>) =>
    task.catch((error: Error) => {
      if (!signal.aborted) output.printNote({ yellow: `Cannot show progress: ${error.message}` });
    });

  const events = warnOnFailure(printEvents());
  void warnOnFailure(pollStatus());
  const chunks = stream ? warnOnFailure(printStreamedReplies(output, run, signal)) : undefined;
  try {
    const result = await awaitRunResult(context, run.id, { retryWhileUnavailable: true, signal });
    await prompter.close();
    await Promise.race([Promise.all([events, chunks]), sleep(FINAL_EVENTS_TIMEOUT_MS, undefined, { ref: false })]);
    return result;
  } catch (error) {
    // After Ctrl-C, `main.ts` exits with the signal's code. Never settling keeps the abort error from being printed.
    if (signal.aborted) return new Promise(() => {});
    throw error;
  } finally {
    following.abort();
    interruption.onInterrupt = undefined;
  }
}

function printInterrupted(session: Session, id: string, ownsWorker: boolean): void {
  const { output } = session;
  output.printNote();
  output.printNote(
    `Stopped following. The run is safe, and goes on ${ownsWorker ? 'when a worker runs' : 'without you'}.`,
  );
  output.printNote('  To follow it: ', { cyan: session.formatCommand('result', id) });
  output.printNote('  To end it:    ', { cyan: session.formatCommand('cancel', id) });
  output.printJson({
    id,
    error: { code: 'interrupted' satisfies ErrorCode, message: 'The command was interrupted; the run is safe.' },
  });
}

/** Whether the event may change what the run waits for, in which case the status is polled at once. */
function mayChangeWaits(event: RunEvent): boolean {
  if (event.type === 'step.started') return WAITING_STEP_KINDS.has(event.payload.kind);
  return event.type.startsWith('request.') || event.type === 'run.blocked' || event.type === 'run.queued';
}
