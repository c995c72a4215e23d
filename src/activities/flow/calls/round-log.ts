// The rounds of a step with `uses`. Each round's receipt names the round before it, so the receipts of one attempt form
// a list from which any worker can replay the function. A reset that orders the answers differently begins another list.

import { toCanonicalJson } from '../../../json/json.js';
import { type Failure, throwFailure } from '../../../protocol/failure.js';
import type { StepResult } from '../../../protocol/operations.js';
import type { CallAnswer, CallRound, StepCall } from '../../../protocol/step-calls.js';
import { hashKey } from '../../../security/hash.js';
import type { OperationContext } from '../../operation-context.js';
import type { KnownCall } from './running-function.js';

/** The value of a round's receipt. The field names are a stored format. */
export interface RecordedRound {
  previous?: string;
  /** In an attempt's first round: the calls of earlier attempts that may have had an effect. */
  earlier?: KnownCall[];
  answers: CallAnswer[];
  calls: StepCall[];
  /** How the function ended, if it did. A failure is a value here, so that the answers which led to it are kept. */
  ending?: { result: StepResult } | { failure: Failure };
}

export function getRoundId({ call, attemptId, store }: OperationContext, { previous, answers }: CallRound): string {
  return store.toOpaqueDigest(hashKey(call.key, previous ?? attemptId, toCanonicalJson(answers)));
}

export function getRoundKey({ call }: OperationContext, round: string): string {
  return `${call.key}/round-${round}`;
}

/** Reads the rounds up to and including `last`, oldest first. */
export async function readRounds(context: OperationContext, last: string | undefined): Promise<RecordedRound[]> {
  const rounds: RecordedRound[] = [];
  for (let round = last; round !== undefined; round = rounds.at(-1)?.previous) {
    const receipt = await context.store.receipts.find<RecordedRound>(getRoundKey(context, round));
    if (receipt?.state !== 'done') throwFailure('internal', 'The store lacks the record of its earlier calls.');
    rounds.push(receipt.value);
  }
  return rounds.reverse();
}

export function toKnownCall({ id, target }: StepCall): KnownCall {
  return { id, target: target.name };
}

/** The calls that may have had an effect in the attempts, retries and runs that have tried this visit before. */
export async function listEarlierCalls(context: OperationContext): Promise<KnownCall[]> {
  const rounds = await readRounds(context, await context.store.records.get('lastRound', context.call.key));
  const failures = new Map(
    rounds.flatMap(({ answers }) =>
      answers.flatMap((answer) => ('failure' in answer ? [[answer.id, answer.failure] as const] : [])),
    ),
  );
  const mayHaveActed = ({ id, target }: StepCall): boolean => {
    const failure = failures.get(id);
    // A crew or flow may have had effects before it failed, unless it refused its input.
    if (target.kind !== 'tool') return failure?.code !== 'bad_input';
    return target.plan.effect !== 'read' && (!failure || failure.inDoubt === true || failure.code === 'given_up');
  };
  const made = rounds.flatMap(({ calls }) => calls.filter(mayHaveActed).map(toKnownCall));
  return [...new Map([...(rounds[0]?.earlier ?? []), ...made].map((call) => [call.id, call])).values()];
}
