// Runs the follow-ups of a call in the same activity. Each is an operation of its own, with its own context, receipt
// and taint. See `protocol/follow-ups.ts`.

import type { Context as ActivityContext } from '@temporalio/activity';
import type { OperationOutcome } from '../protocol/call-envelope.js';
import { type ActivityOutcome, completeFollowUp, type FinishedCall } from '../protocol/follow-ups.js';
import type { OperationCall } from '../protocol/operations.js';
import type { WorkerEnvironment } from './operation-context.js';

/** A normal activity learns of a cancel only from a heartbeat, so after slower work one may already be on its way. */
const MAX_MS_BEFORE_SAVE = 200;

export async function runWithFollowUps(
  worker: WorkerEnvironment,
  first: OperationCall,
  { info, cancellationSignal }: ActivityContext,
  runCall: (call: OperationCall) => Promise<OperationOutcome<unknown>>,
): Promise<ActivityOutcome> {
  const startedAt = performance.now();
  const firstOutcome = await runCall(first);
  const followUps: OperationOutcome<unknown>[] = [];
  let previous: FinishedCall = { call: first, outcome: firstOutcome };
  for (const followUp of first.followUps ?? []) {
    // A normal activity's result takes a while to reach the broker, which would ignore a decision that came before it.
    const mustBeLocal = followUp.kind === 'openRequest' || followUp.kind === 'announce';
    if (cancellationSignal.aborted || (mustBeLocal && !info.isLocal)) break;
    // A fork would reuse the writes of a `save` that ran after a cancel, so the workflow decides whether it runs.
    if (followUp.kind === 'save' && performance.now() - startedAt > MAX_MS_BEFORE_SAVE) break;
    // The worker that replaces this one may have another `save`, or a stricter policy.
    if (worker.isDraining?.()) break;
    const call = completeFollowUp(followUp, previous);
    if (!call) break;
    const outcome = await runCall(call);
    if ('running' in outcome) {
      // The workflow that began a `save` must wait for it, and be able to cancel it, so the whole call is handed over.
      if (followUp.kind === 'save') return outcome;
      break;
    }
    followUps.push(outcome);
    previous = { call, outcome };
  }
  return followUps.length > 0 ? { ...firstOutcome, followUps } : firstOutcome;
}
