// The contract between a worker and the user's functions (steps, tools, hooks): the context that each one receives, and
// the errors that it can throw to say whether a retry is safe.

import { type AllowedCode, EvercrewError } from '../errors.js';
import type { FileRef } from '../protocol/file-refs.js';

export type Awaitable<T> = T | Promise<T>;

/** Facts about the run. They come from whoever started the run, so no model can forge them. */
export interface RunFacts {
  /** The run's id. It is the same inside the run's crews and sub-flows. */
  id: string;
  /** The tenant that the run was started for, if any. */
  tenant?: string;
  /** The input that the run was started with. */
  input: Readonly<Record<string, unknown>>;
}

/**
 * Declares your project's types to Evercrew. Add `context` to it, and steps, tools and `project({ context })` are typed:
 * `declare module 'evercrew' { interface Register { context: Services } }`.
 */
// biome-ignore lint/suspicious/noEmptyInterface: Users add to it by declaration merging.
export interface Register {}

export type ProjectContext = Register extends { context: infer Context } ? Context : unknown;

// The field is required only once it is registered, so that a test can still build a context by hand.
type WithProjectContext = Register extends { context: unknown }
  ? {
      /** What the project's `context` function returned for this run. */
      context: ProjectContext;
    }
  : {
      /** What the project's `context` function returned for this run. `Register` gives it a type. */
      context?: unknown;
    };

/** How a step or a tool reads uploads. */
export interface FileAccess {
  /** Returns the content of an upload of the run's tenant. An untrusted file taints what the caller returns. */
  readFile(file: FileRef): Promise<Buffer>;
}

/** The context that a worker passes to each of your functions. */
export interface CallContext extends WithProjectContext {
  /** The run that makes this call. */
  run: RunFacts;
  /** A key that is the same on every attempt of this call. Pass it to the service that you call. */
  idempotencyKey: string;
  /** Aborts when the call times out or is cancelled. */
  signal: AbortSignal;
}

/**
 * Throw this error from a step or tool when a retry cannot help. `onError` can route by its `code`. The error does not
 * say whether an effect happened: a `once` call whose request went unanswered still has an unknown outcome.
 */
export class NonRetryableError extends EvercrewError {
  override name = 'NonRetryableError';
  /** No error with this field is retried, whatever its class. */
  readonly nonRetryable = true;

  constructor(message: string, options?: ErrorOptions & { code?: AllowedCode }) {
    super(options?.code ?? 'non_retryable', message, options);
  }
}

/**
 * Throw this error from a tool or a `once` step that is certain that its effect did not happen. The call then counts as
 * an ordinary failure, whatever it sent and whatever its `cause` is. `retry` may repeat the call, and its business key
 * is released unless an earlier attempt had an unknown outcome.
 */
export class NoEffectError extends EvercrewError {
  override name = 'NoEffectError';
  /** Any error with this field, whatever its class, means that the effect did not happen. */
  readonly noEffect = true;

  constructor(message: string, options?: ErrorOptions & { code?: AllowedCode }) {
    super(options?.code ?? 'no_effect', message, options);
  }
}

/**
 * Throw this error from a `once` tool that cannot tell whether its effect happened. The tool's `reconcile` or a person
 * then decides.
 */
export class OutcomeUnknownError extends EvercrewError {
  override name = 'OutcomeUnknownError';

  constructor(message: string, options?: ErrorOptions) {
    super('outcome_unknown', message, options);
  }
}
