// A step's `retry`, a fork and the retry of a held error all run the function anew. If it took another path this time, as
// when a call that it had worked around now succeeds, it would add its effects to those that the earlier attempt has had.
// So it first gets that attempt's answers, up to the last call that may have had an effect, and goes on from there.

import { throwFailure } from '../../../protocol/failure.js';
import type { CallAnswer, StepCall } from '../../../protocol/step-calls.js';
import type { OperationContext } from '../../operation-context.js';
import { mayHaveActed } from '../../outcomes/classify-outcome.js';
import { recordReuse } from '../../undo/record-reuse.js';
import type { RecordedRound } from './round-log.js';

export interface EarlierAttempt {
  /** The calls that may have had an effect, in the order in which they were made. */
  acted: StepCall[];
  /** The answers that came before the last of those calls, in their order. */
  answers: CallAnswer[];
}

export function summarizeAttempt(rounds: RecordedRound[]): EarlierAttempt {
  const answersById = new Map(rounds.flatMap(({ answers }) => answers).map((answer) => [answer.id, answer]));
  const mayHaveHadEffect = ({ id, target }: StepCall): boolean => {
    const answer = answersById.get(id);
    const failure = answer && 'failure' in answer ? answer.failure : undefined;
    // A crew or flow may have had effects before it failed, unless it refused its input.
    if (target.kind !== 'tool') return failure?.code !== 'bad_input';
    return target.plan.effect !== 'read' && (!failure || failure.inDoubt === true || failure.code === 'given_up');
  };
  const kept = rounds.slice(0, rounds.findLastIndex(({ calls }) => calls.some(mayHaveHadEffect)) + 1);
  return {
    acted: kept.flatMap(({ calls }) => calls.filter(mayHaveHadEffect)),
    answers: kept.flatMap(({ answers }) => answers),
  };
}

/**
 * Recorded answers and results stand for effects whose receipts are not read again. This refuses if one of those has been
 * undone since, and otherwise notes that this run builds on them.
 */
export async function adoptEarlierEffects(context: OperationContext): Promise<void> {
  const { store, call } = context;
  const isWithinStep = (key: string | undefined): boolean => key?.startsWith(`${call.key}/`) ?? false;
  const family = await store.runs.listFamily(call.run.key);
  const undos = (await Promise.all(family.map(({ key }) => store.records.list('undo', key)))).flat();
  for (const { key: run } of family) {
    // An undo is recorded before it begins, so without one this run's own effects all stand. Listing them for each
    // retried step of a loop would take quadratic time.
    if (run === call.run.key && undos.length === 0) continue;
    const effects = (await store.receipts.listEffectsByEnd(run)).filter(
      (receipt) => mayHaveActed(receipt) && isWithinStep(receipt.effect.origin?.call),
    );
    // A called crew or flow that undid itself has said so in its answer.
    const ownUndos = effects.some(({ undone }) => undone) ? await store.records.list('undo', run) : [];
    const undoneByChild = new Set(
      ownUndos.flatMap((undo) => (isWithinStep(undo.key) ? undo.effects.map((one) => one.idempotencyKey) : [])),
    );
    for (const { effect, undone } of effects) {
      if (undone && !undoneByChild.has(effect.key))
        throwFailure(
          'undone',
          `Its call of ${effect.tool} was made and then undone. Fork the run from this step, or start a new one.`,
        );
      if (run !== call.run.key && !undone) await recordReuse(context, effect.key, effect.origin?.call ?? call.key);
    }
  }
}
