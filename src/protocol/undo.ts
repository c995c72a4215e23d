// Undoing a run calls each finished effect's `undo`, newest first. History and the store hold these types, so field
// names are fixed.

/** Tells a run that the cancel which follows is to undo its effects too. */
export const UNDO_ON_CANCEL_SIGNAL = 'evercrew:undo-on-cancel';

/** An ending of a flow or crew after which its effects are undone. */
export type UndoTrigger = 'failed' | 'cancelled';

/** An effect, as the result of an undo names it. `run.receipts()` has the rest. */
export interface UndoEntry {
  /** The idempotency key that the tool was given. */
  idempotencyKey: string;
  /** The name of the tool, or of the step that declared `effect: 'once'`. */
  tool: string;
  /** Where in the run the call was made. */
  source: string;
  /** What the call acted on, from the tool's `key`. */
  resource?: string;
}

/** What became of a run's effects when it was undone. Both lists begin with the newest effect. */
export interface UndoReport {
  /** The effects that were reversed. */
  undone: UndoEntry[];
  /** The effects that still stand, or may. */
  remaining: (UndoEntry & {
    /**
     * `no_undo`: the tool or step has no `undo`. `failed`: the undo failed, and a person gave up on it. `unknown`: the
     * call may not have happened. `earlier_run`: it belongs to the run that this one was forked from. `not_reached`:
     * the run's history was full, so undo the run again.
     */
    reason: 'no_undo' | 'failed' | 'unknown' | 'earlier_run' | 'not_reached';
  })[];
}

/** The arguments of a run that only undoes an earlier one. */
export interface UndoRequest {
  /** The id and the key of the run to undo. */
  of: string;
  key: string;
  /** The digest of that run's parsed input. Set if the server no longer has the original input. */
  input?: string;
}

/** Which effects to undo. Without `within`, those of the whole run. */
export interface UndoScope {
  run: Pick<UndoRequest, 'of' | 'key'>;
  /** The key and the source of a child workflow, or of a flow's latest restart. */
  within?: { key: string; source: string };
  isChild?: true;
}

/** One effect to reverse. `run` is the key of the run that made it. */
export interface UndoStep extends Pick<UndoEntry, 'idempotencyKey' | 'tool' | 'source'> {
  run: string;
  taskQueue?: string;
  timeoutMs: number;
}

/** What one workflow set out to undo. `by` is the key of its run. */
export interface UndoRecord {
  by: string;
  /** The key of the undo, which lies under that of its workflow. */
  key: string;
  isChild?: true;
  effects: (UndoEntry & { step?: UndoStep; isInherited?: true })[];
}
