// Reverses a workflow's finished effects before it ends, one at a time and newest first. Each undo is an operation with
// a receipt, so after a crash the workflow goes on with the one that was in flight.

import type { UndoScope, UndoTrigger } from '../../protocol/undo.js';
import { callOperation } from './call-operation.js';
import { isHistoryFull } from './continue-as-new.js';
import { HaltFlag } from './halt.js';
import type { WorkflowRun } from './workflow-run.js';

/** Returns which effects to undo, if any. `isAsked` is true if the `end` step that was reached has `undo`. */
export function findUndoScope(
  run: WorkflowRun,
  trigger: UndoTrigger | undefined,
  isAsked = false,
): UndoScope | undefined {
  const { args, info, scope, progressView } = run;
  const { plan, key = scope.key } = progressView;
  if (!plan) return undefined;
  if (args.undo) return isAsked ? { run: args.undo } : undefined;
  const whole = { run: { of: info.id, key: info.key } };
  if (trigger === 'cancelled' && scope.hasNote('undoOnCancel')) return whole;
  // In a batch, each row undoes its own effects.
  if (!isAsked && (args.each || !trigger || !plan.undoOn?.includes(trigger))) return undefined;
  return key === info.key ? whole : { ...whole, within: { key, source: scope.source }, isChild: args.parent && true };
}

/** Returns how many effects were to be undone, and how many of those still stand. */
export async function undoEffects(
  run: WorkflowRun,
  undoScope: UndoScope,
): Promise<{ total: number; standing: number }> {
  const scope = run.scope.within('undo', { halt: new HaltFlag() });
  run.progressView.stage = () => ['undo'];
  run.upgrader.obstacle = 'The run is being undone.';
  run.beginCompensation();
  run.markStatusChanged();
  let [offset, undone] = [0, 0];
  for (;;) {
    const { steps, total } = await callOperation(scope, 'planUndo', { ...undoScope, offset }, { name: 'undo.plan' });
    if (offset === 0) scope.emit('run.undoing', { effects: total });
    for (const step of steps) {
      // A workflow that is ending cannot continue as new, so it stops short of Temporal's limits on history.
      if (isHistoryFull()) break;
      const { idempotencyKey, tool, source, taskQueue, timeoutMs } = step;
      const stepScope = scope.with({ key: `${scope.key}/${idempotencyKey}`, source });
      const options = { name: `${tool}.undo`, local: false, taskQueue, timeoutMs };
      if (await callOperation(stepScope, 'undo', { step, of: undoScope.run.of }, options)) undone++;
    }
    offset += steps.length;
    if (offset >= total || isHistoryFull()) return { total, standing: total - undone };
  }
}
