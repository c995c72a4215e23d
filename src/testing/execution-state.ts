// What one workflow execution is waiting for, as far as its activations and commands show.

import type { SandboxedWorkflow } from '../worker/temporal-worker.js';

export type Activation = Parameters<SandboxedWorkflow['activate']>[0];
export type Job = NonNullable<Activation['jobs']>[number];
type Completion = Awaited<ReturnType<SandboxedWorkflow['activate']>>;
export type Command = NonNullable<NonNullable<Completion['successful']>['commands']>[number];

export interface PendingTimer {
  workflowId: string;
  runId: string;
  /** The timer's number within its execution. */
  seq: number;
  /** By the test's clock. */
  dueAt: number;
  /** The timer only makes the workflow look again whether it can go on, so the clock need not stop for it. */
  isPoll: boolean;
}

/** Matches the JSON of the summaries that `workflows/` gives to its polls. */
const POLL_SUMMARY = /^"(queued"|look for a late finish"|search attributes"|blocked: )/;

export class ExecutionState {
  readonly timers = new Map<number, PendingTimer>();
  /** The numbers of the signals to other workflows that the server has yet to deliver. */
  readonly signalsInTransit = new Set<number>();
  readonly cancelledChildren = new Set<string>();
  isCancelled = false;
  readonly #childIds = new Map<number, string>();

  constructor(
    readonly workflowId: string,
    readonly runId: string,
  ) {}

  applyJob(job: Job): void {
    if (job.fireTimer) this.timers.delete(job.fireTimer.seq ?? 0);
    if (job.resolveSignalExternalWorkflow) this.signalsInTransit.delete(job.resolveSignalExternalWorkflow.seq ?? 0);
    if (job.cancelWorkflow) this.isCancelled = true;
    if (job.resolveChildWorkflowExecution)
      this.cancelledChildren.delete(this.#childIds.get(job.resolveChildWorkflowExecution.seq ?? 0) ?? '');
  }

  applyCommand(command: Command, now: number): void {
    const { startTimer, cancelTimer, signalExternalWorkflowExecution: signal } = command;
    const { startChildWorkflowExecution: child, cancelChildWorkflowExecution: cancel } = command;
    if (startTimer) {
      const { workflowId, runId } = this;
      const seq = startTimer.seq ?? 0;
      const isPoll = POLL_SUMMARY.test(new TextDecoder().decode(command.userMetadata?.summary?.data ?? undefined));
      this.timers.set(seq, { workflowId, runId, seq, dueAt: now + readMs(startTimer.startToFireTimeout), isPoll });
    }
    if (cancelTimer) this.timers.delete(cancelTimer.seq ?? 0);
    if (signal) this.signalsInTransit.add(signal.seq ?? 0);
    if (child) this.#childIds.set(child.seq ?? 0, child.workflowId ?? '');
    if (cancel) this.cancelledChildren.add(this.#childIds.get(cancel.childWorkflowSeq ?? 0) ?? '');
  }
}

/** Reads a protobuf time or duration. A `Long` that comes from the workflow thread has lost its methods. */
export function readMs(time: Activation['timestamp']): number {
  const { low = 0, high = 0 } = time?.seconds ?? {};
  return (high * 2 ** 32 + (low >>> 0)) * 1000 + Math.floor((time?.nanos ?? 0) / 1e6);
}
