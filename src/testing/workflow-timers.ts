// Gives workflows the test's time, with no change to their code and no time-skipping server.
//
// A workflow learns the time from the timestamp of each activation, so the test's worker adds the clock's offset to
// that. To fire a timer early, the clock sends a signal that names it. The worker hands that signal to the workflow as
// the timer's firing, and cancels the timer on the server. The signal is in history, so a replay does the same. A
// deployed worker has none of this, and its workflows ignore the signal.

import { msToTs } from '@temporalio/common/time';
import type { WorkflowInfo } from '@temporalio/workflow';
import type { Clock } from '../io/clock.js';
import { READER_WORKFLOW_TYPE } from '../protocol/run-types.js';
import type { SandboxedWorkflow } from '../worker/temporal-worker.js';
import {
  type Activation,
  type Command,
  ExecutionState,
  type Job,
  type PendingTimer,
  readMs,
} from './execution-state.js';

/** The timer's number follows. It is in the name because a payload would have to pass the test's codecs. */
export const FIRE_TIMER_SIGNAL = 'evercrew:test-clock:fire-timer:';

/** The offsets that one workflow id has been given, so that a replay sees the times that it saw at first. */
interface OffsetHistory {
  latestTimestamp: number;
  changes: { from: number; offsetMs: number }[];
}

export class WorkflowTimers implements Clock {
  offsetMs = 0;
  /** The workflows that may be open, by id. One that no activation has reached yet has no state. */
  readonly workflows = new Map<string, ExecutionState | undefined>();
  /** Changes whenever a workflow begins or ends an activation, other than in a replay or for a query. */
  version = 0;
  readonly #offsets = new Map<string, OffsetHistory>();

  now(): number {
    return Date.now() + this.offsetMs;
  }

  /** The pending timers, with the earliest first. */
  list(): PendingTimer[] {
    const timers = [...this.workflows.values()].flatMap((state) => [...(state?.timers.values() ?? [])]);
    return timers.sort((first, second) => first.dueAt - second.dueAt);
  }

  wrap(workflow: SandboxedWorkflow, { workflowId, runId, workflowType }: WorkflowInfo): SandboxedWorkflow {
    if (workflowType === READER_WORKFLOW_TYPE) return workflow;
    const state = new ExecutionState(workflowId, runId);
    return {
      activate: (activation) =>
        activation.jobs?.some((job) => job.queryWorkflow)
          ? workflow.activate(activation)
          : this.#activate(workflow, state, activation),
      getAndResetSinkCalls: () => workflow.getAndResetSinkCalls(),
      dispose: () => workflow.dispose(),
    };
  }

  async #activate(
    workflow: SandboxedWorkflow,
    state: ExecutionState,
    activation: Activation,
  ): ReturnType<SandboxedWorkflow['activate']> {
    const isLive = !activation.isReplaying;
    if (isLive) this.version++;
    const timestamp = readMs(activation.timestamp);
    const offsetMs = this.#findOffset(state.workflowId, timestamp, isLive);
    const { jobs, cancellations } = convertSignalsToTimers(state, activation.jobs ?? []);

    const completion = await workflow.activate({ ...activation, jobs, timestamp: msToTs(timestamp + offsetMs) });
    const commands = completion.successful?.commands ?? [];
    // A server on another machine may be a little ahead, and `advance('3d')` must still pass a timer of three days.
    const now = Math.min(timestamp, Date.now()) + offsetMs;
    for (const command of commands) state.applyCommand(command, now);
    commands.unshift(...cancellations);
    if (isLive) {
      this.version++;
      this.workflows.set(state.workflowId, state);
    }
    return completion;
  }

  #findOffset(workflowId: string, timestamp: number, isLive: boolean): number {
    const history = this.#offsets.get(workflowId) ?? { latestTimestamp: 0, changes: [] };
    if (isLive && timestamp > history.latestTimestamp) {
      history.latestTimestamp = timestamp;
      if ((history.changes.at(-1)?.offsetMs ?? 0) !== this.offsetMs)
        history.changes.push({ from: timestamp, offsetMs: this.offsetMs });
      this.#offsets.set(workflowId, history);
    }
    return history.changes.findLast(({ from }) => from <= timestamp)?.offsetMs ?? 0;
  }
}

/** Applies the jobs to the state. A signal is dropped if its timer has fired or has been cancelled meanwhile. */
function convertSignalsToTimers(state: ExecutionState, received: Job[]): { jobs: Job[]; cancellations: Command[] } {
  const isClockSignal = (job: Job): boolean => job.signalWorkflow?.signalName?.startsWith(FIRE_TIMER_SIGNAL) ?? false;
  const jobs = received.filter((job) => !isClockSignal(job));
  for (const job of jobs) state.applyJob(job);
  const cancellations: Command[] = [];
  for (const { signalWorkflow } of received.filter(isClockSignal)) {
    const seq = Number(signalWorkflow?.signalName?.slice(FIRE_TIMER_SIGNAL.length));
    if (!state.timers.delete(seq)) continue;
    jobs.push({ fireTimer: { seq } });
    cancellations.push({ cancelTimer: { seq } });
  }
  return { jobs, cancellations };
}
