// Keeps an eval's runs from waiting in real time. A sleep is cut to a millisecond, and a signal moves one workflow's
// time to its next timer.
//
// The test clock would not do. All runs share it, and it lives in memory, so a restarted eval could not replay the
// histories. Here a workflow's time follows from its own history alone.

import { msToTs } from '@temporalio/common/time';
import type { WorkflowInfo } from '@temporalio/workflow';
import type { SandboxedWorkflow } from '../../worker/temporal-worker.js';
import { type Command, ExecutionState, type Job, type PendingTimer, readMs } from '../execution-state.js';

export const SKIP_TIME_SIGNAL = 'evercrew:eval:skip-to-next-timer';

/** Matches the JSON of the summary that a `.sleep` step gives to its timer. */
const SLEEP_SUMMARY = /^"[^":]* sleeps until /;

const isSkipSignal = (job: Job): boolean => job.signalWorkflow?.signalName === SKIP_TIME_SIGNAL;

function findNextTimer(state: ExecutionState | undefined): PendingTimer | undefined {
  const timers = [...(state?.timers.values() ?? [])].filter(({ isPoll }) => !isPoll);
  return timers.sort((first, second) => first.dueAt - second.dueAt)[0];
}

export class SkippedTime {
  readonly #states = new Map<string, ExecutionState>();

  /** The answer holds only for a workflow that this worker has run or queried. */
  hasTimer(workflowId: string): boolean {
    return findNextTimer(this.#states.get(workflowId)) !== undefined;
  }

  wrap(workflow: SandboxedWorkflow, { workflowId, runId }: WorkflowInfo): SandboxedWorkflow {
    const state = new ExecutionState(workflowId, runId);
    this.#states.set(workflowId, state);
    let offsetMs = 0;
    return {
      getAndResetSinkCalls: () => workflow.getAndResetSinkCalls(),
      dispose: () => workflow.dispose(),
      async activate(activation) {
        if (activation.jobs?.some((job) => job.queryWorkflow)) return workflow.activate(activation);
        const timestamp = readMs(activation.timestamp);
        const jobs = (activation.jobs ?? []).filter((job) => !isSkipSignal(job));
        for (const job of jobs) state.applyJob(job);
        const skipped = activation.jobs?.some(isSkipSignal) ? findNextTimer(state) : undefined;
        if (skipped) {
          state.timers.delete(skipped.seq);
          jobs.push({ fireTimer: { seq: skipped.seq } });
          offsetMs = Math.max(offsetMs, skipped.dueAt - timestamp);
        }

        const completion = await workflow.activate({ ...activation, jobs, timestamp: msToTs(timestamp + offsetMs) });
        const commands = completion.successful?.commands ?? [];
        for (const command of commands) state.applyCommand(shortenSleep(command), timestamp + offsetMs);
        if (skipped) commands.unshift({ cancelTimer: { seq: skipped.seq } });
        return completion;
      },
    };
  }
}

function shortenSleep(command: Command): Command {
  const summary = new TextDecoder().decode(command.userMetadata?.summary?.data ?? undefined);
  if (command.startTimer && SLEEP_SUMMARY.test(summary)) command.startTimer.startToFireTimeout = msToTs(1);
  return command;
}
