// Works through a list a few items at a time, for a step with `each` or for a batch. Each item's result goes to the
// store as soon as the item finishes, so the workflow holds only the items in progress, however long the list is.

import { STORE_REJECTED } from '../../errors.js';
import { type Failure, FailureError } from '../../protocol/failure.js';
import type { ItemRecord } from '../../protocol/operation-payloads.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { isOutOfBudget } from './budget.js';
import { callOperation } from './call-operation.js';
import { awaitAllSettled, Halted, HaltFlag } from './halt.js';
import type { Scope } from './scope.js';

export interface FanOutOptions {
  items: StoredValue;
  count: number;
  concurrency: number;
  /** If false, a failed item is recorded and the other items go on. */
  stopsOnError: boolean;
  work(scope: Scope, item: StoredValue, index: number): Promise<StoredValue>;
}

/** This is a note, so its field names are a stored format. */
interface FanOutCursor {
  /** The index of the first item that has not been started. */
  next: number;
  /** The indexes of the items in progress. */
  open: number[];
  /** How many items have finished or failed. */
  done: number;
  firstError?: Failure;
  /** The failure that has halted the fan-out. */
  stoppedBy?: Failure;
}

/** Returns the first failure of an item, if any item failed. It throws a failure that stops the fan-out. */
export async function runFanOut(scope: Scope, options: FanOutOptions): Promise<Failure | undefined> {
  const { items, count, concurrency, stopsOnError, work } = options;
  const cursor = scope.note<FanOutCursor>('cursor', () => ({ next: 0, open: [], done: 0 }));
  // After continue-as-new, the items that were in progress go first, even if the fan-out has been halted.
  const itemsToResume = [...cursor.open];
  const halt = new HaltFlag(scope.location.halt);
  if (cursor.stoppedBy) halt.raise();

  try {
    await awaitAllSettled(Array.from({ length: Math.min(concurrency, count) }, runLane));
  } catch (error) {
    if (!(cursor.stoppedBy && error instanceof Halted)) throw error;
  }
  if (cursor.stoppedBy) throw new FailureError(cursor.stoppedBy);
  return cursor.firstError;

  /** Each lane runs one item at a time. */
  async function runLane(): Promise<void> {
    for (let index = claimNextIndex(); index !== undefined; index = claimNextIndex()) await runItem(index);
  }

  function claimNextIndex(): number | undefined {
    if (itemsToResume.length > 0) return itemsToResume.shift();
    if (cursor.next >= count || cursor.stoppedBy) return undefined;
    scope.throwIfHalted();
    cursor.open.push(cursor.next);
    return cursor.next++;
  }

  async function runItem(index: number): Promise<void> {
    const scopeName = `item-${index}`;
    const indexScope = scope.within(scopeName, { source: `${scope.source}[${index}]`, halt });
    const found = await indexScope.remember('find', (inner) =>
      callOperation(inner, 'findItem', { key: scope.key, items, index }),
    );
    // The item's digest is part of the key, so that a different item at this index does not reuse these receipts.
    const itemScope = indexScope.with({ key: `${indexScope.key}-${found.digest}` });
    const record = found.done
      ? undefined
      : await itemScope.remember('work', (inner) => runWork(inner, found.item, index));
    if (record) await callOperation(itemScope, 'keepItem', { key: itemScope.key, record });

    const progress = { index, done: ++cursor.done, total: count };
    if (record && 'failure' in record)
      itemScope.emit('item.failed', { ...progress, code: record.failure.code, message: record.failure.message });
    else itemScope.emit('item.finished', progress);
    cursor.open.splice(cursor.open.indexOf(index), 1);
    scope.clearWithin(scopeName);
  }

  async function runWork(workScope: Scope, item: StoredValue, index: number): Promise<ItemRecord> {
    try {
      return { result: await work(workScope, item, index) };
    } catch (error) {
      if (!(error instanceof FailureError)) throw error;
      const { failure } = error;
      const itemFailure = { ...failure, message: `Item ${index}: ${failure.message}` };
      cursor.firstError ??= itemFailure;
      // An item whose result the store rejected may have had its effect, so it must not be treated as merely skipped.
      if (stopsOnError || failure.code === STORE_REJECTED || isOutOfBudget(scope, failure)) {
        cursor.stoppedBy ??= itemFailure;
        halt.raise();
      }
      return { failure };
    }
  }
}
