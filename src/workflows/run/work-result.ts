// The values and failures that a workflow's flow or crew ends with.

import { CancelledFailure } from '@temporalio/workflow';
import type { ErrorCode } from '../../errors.js';
import { CANCELLED_MESSAGE, type Failure, FailureError } from '../../protocol/failure.js';
import type { ActivityOutcome } from '../../protocol/follow-ups.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { Spend } from '../../protocol/usage.js';
import { isHaltOrCancellation } from './halt.js';

export interface WorkResult {
  output: StoredValue;
  /** The name of the `end` step that a flow reached. */
  outcome?: string;
  /** Set together with `outcome` when that `end` step is marked as failed. */
  failure?: Failure;
  /** True when `output` is a crew's whole result. */
  crew?: boolean;
  /** The `end` step asks for the effects to be undone. */
  undo?: true;
  /** The outcome of the gate that a crew has called for its parent. */
  handoff?: ActivityOutcome;
}

/** The cancel of a flow that has run its `onCancelled` path. `cleanup` is how that path ended. */
export class CancelledAfterCleanup extends CancelledFailure {
  constructor(
    readonly cleanup: WorkResult,
    /** It was the parent's halt that stopped the flow. */
    readonly wasHalted: boolean,
  ) {
    super(CANCELLED_MESSAGE);
  }
}

/** What a child workflow returns to its parent. The field names are stored in history. */
export type ChildResult =
  | (Pick<WorkResult, 'output' | 'outcome' | 'handoff'> & { spend: Spend })
  /** The child was suspended so that its parent could continue as new. The value is the child's snapshot. */
  | { parked: StoredValue }
  /** `compensated` means that the child, or one below it, has cleaned up or undone effects. */
  | { halted: true; compensated?: true };

/**
 * Turns any error into a failure that ends the run. An unexpected error would otherwise fail the workflow task forever.
 */
export function toWorkflowFailure(error: unknown): Failure {
  if (error instanceof FailureError) return error.failure;
  if (isHaltOrCancellation(error))
    return { code: 'cancelled' satisfies ErrorCode, message: CANCELLED_MESSAGE, nonRetryable: true };
  const cause = error instanceof Error && error.cause instanceof Error ? `: ${error.cause.message}` : '';
  return { code: 'internal' satisfies ErrorCode, message: `${String(error)}${cause}`, nonRetryable: true };
}
