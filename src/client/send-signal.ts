// The steps that decisions and messages share: sending the signal, and turning its verdict into a `Delivery`.
import { WorkflowNotFoundError } from '@temporalio/client';
import { EvercrewError } from '../errors.js';
import type { Decision, RunMessage } from '../protocol/requests.js';
import type { SignalOutcome } from './await-verdict.js';
import { createNoWorkerNotice } from './blockers.js';
import type { ClientContext } from './client-context.js';
import type { RunDescription } from './describe-run.js';

/** What became of a decision or a message. */
export interface Delivery {
  /** Whether the run has accepted the signal. When false, the server has stored it, and the run checks it once a worker runs. */
  confirmed: boolean;
}

export async function signalRun(
  context: ClientContext,
  id: string,
  name: string,
  ...payload: [] | [Decision | RunMessage]
): Promise<void> {
  try {
    await context.callServer(() => context.temporal.workflow.getHandle(id).signal(name, ...payload));
  } catch (error) {
    throw error instanceof WorkflowNotFoundError ? createRunClosedError(id) : error;
  }
}

/** Reports a signal that the run did not ignore. Only the run's own verdict confirms a signal. */
export function toDelivery(
  context: ClientContext,
  run: RunDescription,
  kind: 'decision' | 'message',
  { state }: SignalOutcome,
): Delivery {
  if (state === 'taken' || state === 'kept') return { confirmed: true };
  if (state === 'closed') throw createRunClosedError(run.id);
  const advice =
    state === 'no-worker'
      ? createNoWorkerNotice(context, run).reason
      : "The run's status and events will show the verdict.";
  context.reportProgress(`The ${kind} was delivered but is not yet confirmed. ${advice}`);
  return { confirmed: false };
}

export function createRunClosedError(id: string): EvercrewError {
  return new EvercrewError('run_closed', `Run "${id}" has already ended, so it takes nothing more.`);
}
