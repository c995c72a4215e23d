// Keeps a wait from hanging silently when only an operator can unblock the run, for example by starting a worker.
import { isBeingWorkedOn } from './blockers.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import { describeRun } from './describe-run.js';
import { fetchRunStatus } from './run-status.js';

const FIRST_CHECK_DELAY_MS = 2000;
const MAX_CHECK_DELAY_MS = 30_000;

/** Awaits `wait`, and meanwhile passes each reason for which the run is blocked to `onProgress`. */
export async function reportBlockersDuring<Result>(
  context: ClientContext,
  id: string,
  wait: Promise<Result>,
): Promise<Result> {
  const finished = new AbortController();
  // An error that stops the polling also fails `wait`, through which the caller sees it.
  pollBlockers(context, id, finished.signal).catch(() => {});
  try {
    return await wait;
  } finally {
    finished.abort();
  }
}

async function pollBlockers(context: ClientContext, id: string, signal: AbortSignal): Promise<never> {
  const rpcOptions: RpcOptions = { retryWhileUnavailable: true, signal };
  let reported: string[] = [];
  let lastPosition: string | undefined;
  for (let delayMs = FIRST_CHECK_DELAY_MS; ; delayMs = Math.min(delayMs * 1.5, MAX_CHECK_DELAY_MS)) {
    await context.pause(delayMs, signal);
    const { memo, description } = await describeRun(context, id, rpcOptions);
    const position = `${description.runId} ${description.historyLength}`;
    const hasAdvanced = position !== lastPosition;
    lastPosition = position;
    // A status query is a billed Action, so it is skipped while the run is visibly moving.
    if (memo?.status === 'running' && (hasAdvanced || isBeingWorkedOn(description))) continue;
    const { notices } = await fetchRunStatus(context, id, rpcOptions);
    const reasons = notices.filter(({ kind }) => kind === 'blocked').map(({ reason }) => reason);
    for (const reason of reasons) {
      if (!reported.includes(reason) && !signal.aborted) context.reportProgress(`Run "${id}" is blocked. ${reason}`);
    }
    reported = reasons;
  }
}
