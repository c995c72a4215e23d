import type { OperationContext } from '../operation-context.js';

/** A fork's visit may keep an earlier run's key, and so build on effects that are listed under other runs of the family. */
export function recordReuse({ store, call }: OperationContext, idempotencyKey: string, callKey: string): Promise<void> {
  const { key } = call.run;
  return store.records.put('reused', `${key}/${idempotencyKey}`, key, { idempotencyKey, call: callKey });
}
