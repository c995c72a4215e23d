import { randomUUID } from 'node:crypto';
import { OperationContext } from '../../dist/activities/operation-context.js';
import { withReceipt } from '../../dist/activities/receipts/with-receipt.js';
import { FailureError } from '../../dist/protocol/failure.js';
import type { Store } from '../../dist/store/store.js';
import { createRunInfo } from '../store/databases.js';

export function createContext(store: Store, attempt = '1') {
  const { signal } = new AbortController();
  const call = { run: createRunInfo(), epoch: 'run', attempt, source: 'charge' };
  return new OperationContext(
    { store, project: {} } as never,
    call as never,
    { cancelled: signal, interrupted: signal },
    () => {},
  );
}

class Asked extends Error {}

/** Makes a `once` call behind a real receipt, and says how it ended. */
export async function runOnceCall(store: Store, call: () => unknown, { key = randomUUID(), attempt = '1' } = {}) {
  const effect = { key, tool: 'charge', effect: 'once', source: 'charge' } as const;
  const options = {
    key,
    what: 'charge',
    timeoutMs: 60_000,
    effect,
    resolveUnknownOutcome: () => Promise.reject(new Asked()),
  };
  try {
    await withReceipt(
      createContext(store, attempt),
      options,
      async ({ runUserFunction }) => (await runUserFunction(call)) && null,
    );
    return 'done';
  } catch (error) {
    if (error instanceof Asked) return 'unknown';
    if (!(error instanceof FailureError)) throw error;
    return error.failure.inDoubt ? 'failed in doubt' : 'failed';
  }
}
