// Works out which effects an undo covers, from their receipts, and which of those have an `undo` to call.

import { planTool } from '../../define/tool.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { UndoRecord, UndoScope } from '../../protocol/undo.js';
import { RunCheckpoints } from '../../store/forks/checkpoints.js';
import type { EffectReceipt } from '../../store/receipt-types.js';
import type { Store } from '../../store/store.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import { listNamedTools } from './find-tool.js';

const PAGE_SIZE = 200;

interface OwnedEffect {
  receipt: EffectReceipt;
  run: string;
  /** The effect is that of a run from which this one was forked at a chosen step. That run may be right as it is. */
  isInherited: boolean;
}

export const planUndo: Operation<'planUndo'> = async (context, { offset, ...scope }) => {
  const { records } = context.store;
  const { key, run } = context.call;
  const record = offset === 0 ? await createUndoRecord(context, scope) : await records.get('undo', key);
  if (offset === 0 && record) await records.put('undo', key, scope.run.key, record);
  // The undo's artifacts belong to the undone run's receipts, so the two runs are pruned together.
  if (scope.run.key !== run.key) await context.store.runs.joinFamily(scope.run.key);
  const steps = record?.effects.flatMap(({ step }) => step ?? []) ?? [];
  return { steps: steps.slice(offset, offset + PAGE_SIZE), total: steps.length };
};

async function createUndoRecord(context: OperationContext, scope: UndoScope): Promise<UndoRecord> {
  const effects = (await listEffectsInScope(context.store, scope)).map(({ receipt, run, isInherited }) => {
    const { key: idempotencyKey, tool, source, resource, origin } = receipt.effect;
    const entry = { idempotencyKey, tool, source, resource };
    if (isInherited) return { ...entry, isInherited };
    // A step with `effect: 'once'` has no arguments, and no undo even if a tool has the same name.
    const deployed =
      'args' in receipt.effect ? listNamedTools(context, receipt.effect).find(({ undo }) => undo) : undefined;
    if (receipt.state !== 'done' || receipt.undone || !(deployed ?? origin?.hasUndo)) return entry;
    const { taskQueue, timeoutMs } = deployed
      ? planTool(deployed)
      : { taskQueue: undefined, timeoutMs: DEFAULT_TIMEOUT_MS };
    return { ...entry, step: { idempotencyKey, tool, source, run, taskQueue, timeoutMs } };
  });
  return { by: context.call.run.key, isChild: scope.isChild, effects };
}

/** Lists the effects newest first. A fork that goes on where a run stopped builds on that run's effects too. */
async function listEffectsInScope(store: Store, { run: { key }, within }: UndoScope): Promise<OwnedEffect[]> {
  const effects: OwnedEffect[] = [];
  let [run, isInherited, part]: [string | undefined, boolean, UndoScope['within']] = [key, false, within];
  while (run !== undefined) {
    for (const receipt of (await store.receipts.listEffectsByEnd(run)).reverse())
      if (!receipt.effect.undoes && mayHaveActed(receipt) && isWithin(receipt, part))
        effects.push({ receipt, run, isInherited });
    const origin: { key: string; resumes: boolean } | undefined = await store.records.get('forkOf', run);
    run = origin?.key;
    isInherited ||= !origin?.resumes;
    part = within ?? (run === undefined ? undefined : await findLatestRestart(store, run));
  }
  return effects;
}

/** What a flow did before it last restarted is finished business, on which its fork does not build. */
async function findLatestRestart(store: Store, run: string): Promise<UndoScope['within']> {
  const key = (await RunCheckpoints.read(store, run)).latest?.key;
  return key !== undefined && /\/life-\d+$/.test(key) ? { key, source: '' } : undefined;
}

/** A receipt of an earlier format does not say which call made it, so it is placed by its source. */
function isWithin({ effect: { origin, source } }: EffectReceipt, part: UndoScope['within']): boolean {
  if (!part) return true;
  if (origin) return origin.call.startsWith(`${part.key}/`);
  return !/\/life-\d+$/.test(part.key) && source.startsWith(`${part.source}/`);
}
