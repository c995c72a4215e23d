// Holds a run back while its tenant has as many runs as `concurrentRuns` allows. The queue is in the store. A run that
// ends signals the next in line, so a queued run costs almost nothing while it waits. It also asks again now and then,
// because a run that was terminated signals nobody.

import { getExternalWorkflowHandle } from '@temporalio/workflow';
import { WAKE_SIGNAL } from '../../protocol/step-calls.js';
import { callOperation } from './call-operation.js';
import type { Scope } from './scope.js';
import { waitUntil } from './timers.js';

const POLL_MS_PER_PLACE = 5000;
const MAX_POLL_MS = 10 * 60_000;

export async function awaitAdmission(scope: Scope): Promise<void> {
  const since = scope.note('since', () => Date.now());
  let wakeCount = 0;
  const isWoken = (): boolean => scope.workflow.wakeCount !== wakeCount;
  try {
    for (let checksRunsAhead = false; ; checksRunsAhead = !isWoken()) {
      wakeCount = scope.workflow.wakeCount;
      const { place, wake } = await callOperation(scope, 'joinQueue', { checksRunsAhead }, { name: 'queue.join' });
      await wakeRuns(scope, wake);
      if (place === 0) return;
      scope.emit('run.queued', {});
      const reason = 'Its tenant has as many runs as concurrentRuns allows. It begins when earlier ones have ended.';
      scope.workflow.setNotice(scope.key, { kind: 'queued', source: scope.source, reason });
      const pollMs = Math.min(Math.max(place * POLL_MS_PER_PLACE, (Date.now() - since) / 4), MAX_POLL_MS);
      await waitUntil(isWoken, Date.now() + pollMs, 'queued');
    }
  } finally {
    scope.workflow.setNotice(scope.key);
  }
}

export async function leaveQueue(scope: Scope): Promise<void> {
  await wakeRuns(scope, await callOperation(scope, 'leaveQueue', {}, { name: 'queue.leave', urgent: true }));
}

/** A failure is harmless: the run has ended, and the others find that out when they next ask. */
async function wakeRuns({ workflow }: Scope, ids: string[]): Promise<void> {
  await Promise.allSettled(
    ids.map((id) => workflow.drainGate.runNow(() => getExternalWorkflowHandle(id).signal(WAKE_SIGNAL))),
  );
}
