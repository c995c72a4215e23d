// The one source of the time that a run sees outside its workflow: deadlines, expiries, windows and timestamps. Code
// that measures the process itself, such as a lease, a call's timeout or an RPC's deadline, uses `Date.now()` instead.

export interface Clock {
  /** The time in epoch milliseconds. */
  now(): number;
  /** How far the clock is ahead of real time. Only a test environment's clock is ever ahead. */
  readonly offsetMs: number;
}

export const SYSTEM_CLOCK: Clock = Object.freeze({ now: () => Date.now(), offsetMs: 0 });
