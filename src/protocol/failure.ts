// Failures as plain data. Operations return them as values, so that the workflow decides every retry.

import type { ErrorCode } from '../errors.js';
import type { BudgetKind } from './policies.js';
import { joinTaint } from './stored-value.js';

/** Why a run, or a part of one, failed. */
export interface RunError {
  /** A stable code, for programs and for `onError`. */
  code: string;
  /** A description of the cause, for people. */
  message: string;
  /** The stack trace of an error that your code threw, with its causes. Events never include it. */
  stack?: string;
}

/** Why something failed, as plain data that history and the store can hold. */
export interface Failure extends RunError {
  /** Whether a retry cannot help. */
  nonRetryable?: boolean;
  /** Other names that `onError` and `retry.except` match, such as the error's class names, most specific first. */
  aliases?: string[];
  /** Whether the failed call may have had its effect anyway. Absent in failures that format 1 stored. */
  inDoubt?: boolean;
  /** The comment of the person who rejected the call. */
  comment?: string;
  /** Set once a person has let the failure stand, or its work has been undone. It is then neither held nor retried. */
  isFinal?: true;
  /** The untrusted sources that the message may quote. */
  taint?: string[];
  /** The budget that ran out. `ledger` is the key of its `SpendCounter`. The name is stored, so it is fixed. */
  budget?: { ledger: string; kind: BudgetKind };
}

export const CANCELLED_MESSAGE = 'The run was cancelled.';

/** A code that is written out must be a listed one. A code that is passed on, such as a user's, may be any string. */
type CheckedCode<Code> = string extends Code ? unknown : { code: ErrorCode };

/** The exception that carries a `Failure`, in both workflows and activities. */
export class FailureError<Code extends string = string> extends Error {
  override name = 'Failed';
  readonly failure: Failure;

  constructor(failure: Failure & { code: Code } & CheckedCode<Code>) {
    super(failure.message);
    this.failure = failure;
  }
}

/** Lists the names that match a failure in `onError` and `retry.except`, most specific first. */
export function listFailureNames({ code, aliases = [] }: Failure): string[] {
  return [code, ...aliases];
}

/** Throws a non-retryable failure. */
export function throwFailure(code: ErrorCode, message: string): never {
  throw new FailureError({ code, message, nonRetryable: true });
}

/** Adds taint to a `FailureError` whose message may quote untrusted content. Any other error is returned unchanged. */
export function taintError(error: unknown, taint: readonly string[]): unknown {
  if (!(error instanceof FailureError) || taint.length === 0) return error;
  return new FailureError({ ...error.failure, taint: joinTaint(error.failure.taint, taint) });
}
