// oxlint-disable-next-line no-restricted-imports -- Only a type is imported, so nothing enters the workflow bundle.
import type { ErrorCode } from './error-codes/error-codes.js';

export type { ErrorCode };

interface CodeRestriction {
  /** @internal */
  listed: ErrorCode;
}

// The published declarations omit `listed`, so the restriction binds only Evercrew's own source.
/** Any string. Only Evercrew's own source is restricted to the codes that it documents. */
export type AllowedCode = CodeRestriction extends { listed: infer Listed } ? Listed : string;

/** The class of the errors that Evercrew throws. Programs compare `code`, and the message is for people. */
export class EvercrewError extends Error {
  override name = 'EvercrewError';
  /** What went wrong, as a code that never changes. docs/reference/errors.md has each code's cause and remedy. */
  readonly code: string;

  constructor(code: AllowedCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/**
 * The code of a failure that the database would give again on every retry. The work that met it may have had its
 * effect, so no code may treat it as a call that failed and can be made again.
 */
export const STORE_REJECTED = 'store_rejected';

export function isStoreRejection(error: unknown): error is EvercrewError {
  return error instanceof EvercrewError && error.code === STORE_REJECTED;
}
