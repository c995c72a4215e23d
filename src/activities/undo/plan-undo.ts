// Works out which effects an undo covers, from their receipts, and which of those have an `undo` to call.

import { planTool } from '../../define/tool.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { UndoRecord, UndoScope, UndoStep } from '../../protocol/undo.js';
import { RunCheckpoints } from '../../store/forks/checkpoints.js';
import type { EffectReceipt } from '../../store/receipt-types.js';
import type { Store } from '../../store/store.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { mayHaveActed } from '../outcomes/classify-outcome.js';
import { assertUndoable } from './assert-undoable.js';
import { findEffectTool, listNamedTools } from './find-tool.js';

const PAGE_SIZE = 200;
const RESTART_KEY = /\/life-\d+$/;

interface OwnedEffect {
  receipt: EffectReceipt;
  run: string;
  /** The effect is that of a run from which this one was forked at a chosen step. That run may be right as it is. */
  isInherited: boolean;
}

export const planUndo: Operation<'planUndo'> = async (context, { offset, ...scope }) => {
  const { store, call } = context;
  const record = offset === 0 ? await createUndoRecord(context, scope) : await store.records.get('undo', call.key);
  if (offset === 0 && record) await store.records.put('undo', call.key, scope.run.key, record);
  // The undo's artifacts belong to the undone run's receipts, so the two runs are pruned together.
  if (scope.run.key !== call.run.key) await store.runs.joinFamily(scope.run.key);
  const steps = record?.effects.flatMap(({ step }) => step ?? []) ?? [];
  return { steps: steps.slice(offset, offset + PAGE_SIZE), total: steps.length };
};

async function createUndoRecord(context: OperationContext, scope: UndoScope): Promise<UndoRecord> {
  const { store, call } = context;
  const inScope = await listEffectsInScope(store, scope);
  if (scope.run.key !== call.run.key) {
    const standing = inScope.filter(({ receipt, isInherited }) => !receipt.undone && !isInherited);
    await assertUndoable(store, scope.run, new Set(standing.map(({ receipt }) => receipt.effect.key)));
  }
  const effects: UndoRecord['effects'] = [];
  for (const { receipt, run, isInherited } of inScope) {
    const { key: idempotencyKey, tool, source, resource } = receipt.effect;
    const entry = { idempotencyKey, tool, source, resource };
    const options = isInherited ? undefined : await findUndoOptions(context, receipt);
    // From now on no other run may take the effect for done, although the undos of newer effects come first.
    if (options && resource !== undefined)
      await store.records.put('undoState', idempotencyKey, run, { state: 'due', by: call.run.key });
    const step = options && { idempotencyKey, tool, source, run, ...options };
    effects.push({ ...entry, step, isInherited: isInherited || undefined });
  }
  return { by: call.run.key, key: call.key, isChild: scope.isChild, effects };
}

/** Returns nothing if the effect has no undo to call. */
async function findUndoOptions(
  context: OperationContext,
  { state, undone, effect }: EffectReceipt,
): Promise<Pick<UndoStep, 'taskQueue' | 'timeoutMs'> | undefined> {
  if (state !== 'done' || undone) return undefined;
  // A person who gave up on a child's undo is not asked again by its parent's.
  const earlier = await context.store.records.get('undoState', effect.key);
  if (earlier?.state === 'given_up' && earlier.by === context.call.run.key) return undefined;
  // A step with `effect: 'once'` has no arguments, and no undo even if a tool has the same name.
  const mayHaveUndo = 'args' in effect && listNamedTools(context, effect).some(({ undo }) => undo);
  const tool = mayHaveUndo ? await findEffectTool(context, effect) : undefined;
  if (!tool?.undo) return effect.origin?.hasUndo && { timeoutMs: DEFAULT_TIMEOUT_MS };
  const { taskQueue, timeoutMs } = planTool(tool);
  return { taskQueue, timeoutMs };
}

/** Lists the effects newest first. A fork that goes on where a run stopped builds on that run's effects too. */
async function listEffectsInScope(store: Store, { run: { key }, within }: UndoScope): Promise<OwnedEffect[]> {
  const effects = new Map<string, OwnedEffect>();
  let [run, isInherited, part]: [string | undefined, boolean, UndoScope['within']] = [key, false, within];
  while (run !== undefined) {
    for (const receipt of (await listRunEffects(store, run)).reverse()) {
      if (receipt.effect.undoes || !mayHaveActed(receipt) || !isWithin(receipt, part)) continue;
      // An effect that a fork has reused takes its place and its owner from the run that made it, if that is listed.
      effects.delete(receipt.effect.key);
      effects.set(receipt.effect.key, { receipt, run, isInherited });
    }
    const origin: { key: string; resumes: boolean } | undefined = await store.records.get('forkOf', run);
    run = origin?.key;
    isInherited ||= !origin?.resumes;
    part = within ?? (run === undefined ? undefined : await findLatestRestart(store, run));
  }
  return [...effects.values()];
}

/** The effects that a run has reused, such as those of another fork of its origin, and then its own. */
async function listRunEffects({ records, receipts }: Store, run: string): Promise<EffectReceipt[]> {
  const reused: EffectReceipt[] = [];
  for (const { idempotencyKey } of await records.list('reused', run)) {
    const receipt = await receipts.findByIdempotencyKey(idempotencyKey);
    if (receipt) reused.push(receipt as EffectReceipt);
  }
  return [...reused, ...(await receipts.listEffectsByEnd(run))];
}

/** What a flow did before it last restarted is finished business, on which its fork does not build. */
async function findLatestRestart(store: Store, run: string): Promise<UndoScope['within']> {
  const key = (await RunCheckpoints.read(store, run)).latest?.key;
  return key !== undefined && RESTART_KEY.test(key) ? { key, source: '' } : undefined;
}

/** A receipt of an earlier format does not say which call made it, so it is placed by its source. */
function isWithin({ effect: { origin, source } }: EffectReceipt, part: UndoScope['within']): boolean {
  if (!part) return true;
  if (origin) return origin.call.startsWith(`${part.key}/`);
  return !RESTART_KEY.test(part.key) && source.startsWith(`${part.source}/`);
}
