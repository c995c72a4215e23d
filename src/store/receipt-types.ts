// A receipt as the store reads it, the claim that changes it, and the form in which users see it.

import type { ToolCaller } from '../protocol/conversation-types.js';
import type { Failure } from '../protocol/failure.js';
import type { Receipt } from '../protocol/receipt.js';
import type { StoredValue } from '../protocol/stored-value.js';

/** Describes an effect on its receipt from the moment of the claim. It is stored, so its field names are fixed. */
export type EffectRecord = Omit<
  Receipt,
  'idempotencyKey' | 'state' | 'starts' | 'startedAt' | 'settledBy' | 'error'
> & {
  key: string;
  digest?: string;
  /** What an undo needs to know. Formats 1 to 3 did not record it. */
  origin?: {
    /** The call's place in its run. */
    call: string;
    by?: ToolCaller;
    /** The digest of `run.input`, which in a batch is the row. */
    input?: string;
    /** Whether the tool had an `undo` when it was called. */
    hasUndo?: true;
    /** The schema's input, if its output is not plain JSON. */
    given?: StoredValue;
  };
};

export interface Claim {
  key: string;
  run: string;
  /** Unique to one claim. It begins with the id of the call, so that a cancel can find the claim. */
  owner: string;
  /** A failure is replayed to the attempt that met it. Another attempt may claim the key again. */
  attemptId: string;
  /** Running the work twice does no harm, so a lapsed claim may be taken over. */
  repeatable: boolean;
  /** Allows taking over a lost `once` call, provided that the start with this number is still the latest. */
  takeOverStart?: number;
  effect?: EffectRecord;
}

export type ReceiptResult<Value> = { state: 'done'; value: Value } | { state: 'failed'; failure: Failure };

/** `held` means that the claim's lease is live. `lost` means that the lease lapsed or was released without a result. */
export type ReceiptState<Value> = (ReceiptResult<Value> | { state: 'held' } | { state: 'lost' }) & {
  /** How often work has been started under the key. */
  starts: number;
  startedAt: number;
  repeatable: boolean;
  /** The call was lost, and a person marked it as failed. */
  givenUp: boolean;
  settledBy?: Receipt['settledBy'];
  /** The call is `done`, and has been reversed since. */
  undone?: boolean;
  attemptId: string;
  effect?: EffectRecord;
};

export type EffectReceipt = ReceiptState<StoredValue> & { effect: EffectRecord };

const PUBLIC_STATES = { held: 'running', lost: 'unknown', done: 'done', failed: 'failed' } as const;

export function toPublicReceipt(receipt: EffectReceipt): Receipt {
  const { digest: _digest, origin: _origin, key: idempotencyKey, ...effect } = receipt.effect;
  return {
    idempotencyKey,
    ...effect,
    state: receipt.undone ? 'undone' : PUBLIC_STATES[receipt.state],
    starts: receipt.starts,
    startedAt: new Date(receipt.startedAt).toISOString(),
    settledBy: receipt.settledBy,
    error: receipt.state === 'failed' ? receipt.failure.message : undefined,
  };
}
