/** Why something failed, as plain data that history and the store can hold. */
export interface Failure {
  /** Stable, for programs and for `onError`. */
  code: string;
  message: string;
  /** Trying again cannot help. */
  nonRetryable?: boolean;
}

/** Every error that Evercrew throws. `code` is stable; the message names the cause and the remedy. */
export class EvercrewError extends Error {
  override name = 'EvercrewError';

  constructor(
    readonly code: string,
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/** Lists names in a message: `"a", "b"`. */
export function quoted(names: Iterable<string>): string {
  return [...names].map((name) => JSON.stringify(name)).join(', ') || 'none';
}
