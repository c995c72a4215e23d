// The internal signal that the workflows of one run send each other. The signal's name and the field names of its
// messages are stored in history, so they keep their older spellings.

import { CancellationScope, defineSignal, getExternalWorkflowHandle } from '@temporalio/workflow';
import type { Settlement, WaitSpec } from '../../protocol/requests.js';
import type { Notice } from '../../protocol/run-types.js';
import type { WorkflowContext } from '../run/scope.js';

/** What a child sends to the root, or to its parent. */
export type ChildMessage =
  /** Open this wait, and send its settlement to the workflow whose id is `asker`. */
  | { ask: WaitSpec; asker: string }
  /** Withdraw the waits and notices at and under this key. */
  | { clear: string }
  /** Set the notice for this key, or remove it. */
  | { key: string; notice?: Notice }
  /** To the parent: this child cannot be suspended now. */
  | { cannotPark: true };

/** What a child receives. */
export type ParentMessage =
  /** From the root: the wait with this key has been settled. */
  | { key: string; settlement: Settlement }
  /** From the parent: halt. */
  | { halt: true }
  /** From the parent: suspend, by draining and returning a snapshot. */
  | { park: true };

/**
 * `pass` is a random token that the workflows of one run share, and a signal without it is dropped. Anyone who can read
 * history knows the token, so the signal carries no authority: only a settlement in the store is trusted.
 */
export const parentChildSignal = defineSignal<[(ChildMessage | ParentMessage) & { pass: string }]>('evercrew:family');

export function signalWorkflow(
  { drainGate, info }: WorkflowContext,
  workflowId: string,
  message: ChildMessage | ParentMessage,
): void {
  const send = () => getExternalWorkflowHandle(workflowId).signal(parentChildSignal, { ...message, pass: info.pass });
  // A failure is harmless: a finished workflow needs no message, and a suspended child asks again when it resumes.
  CancellationScope.nonCancellable(() => drainGate.runNow(send)).catch(() => {});
}
