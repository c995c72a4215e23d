// With `onUnhandledError: 'hold'`, a failure that nothing handles becomes a request, and a person can have the step or
// task tried again. Like a fork, a retry has a new epoch: it reuses recorded results, and works out its arguments anew,
// except for work that has had an effect. See `activities/flow/held-arguments.ts`.

import type { ErrorCode } from '../../errors.js';
import { RETRY_EPOCH_MARK } from '../../protocol/call-envelope.js';
import { type Failure, FailureError, listFailureNames } from '../../protocol/failure.js';
import { callOperation } from './call-operation.js';
import { hashFnv1a } from './hash.js';
import type { Scope } from './scope.js';

/** These are somebody's decision, so there is nothing to mend. */
const DECIDED_CODES: string[] = ['rejected', 'expired', 'given_up', 'undone'] satisfies ErrorCode[];

/** This is a note, so its field names are a stored format. */
interface Hold {
  round: number;
  failure?: Failure;
}

/** `subject` names the work in the request, as in `Step "pay"`. */
export async function withErrorHold<Result>(
  scope: Scope,
  subject: string,
  work: (scope: Scope) => Promise<Result>,
): Promise<Result> {
  const hold = scope.note<Hold>('hold', () => ({ round: 1 }));
  for (; ; hold.round++) {
    const suffix = hold.round === 1 ? '' : `${RETRY_EPOCH_MARK}${hashFnv1a(scope.key)}.${hold.round}`;
    const epoch = scope.location.epoch + suffix;
    try {
      if (!hold.failure) return await work(scope.within('round', { key: scope.key, epoch }));
    } catch (error) {
      if (!(error instanceof FailureError) || !mayHold(scope, error.failure)) throw error;
      scope.clearWithin('round');
      hold.failure = error.failure;
    }
    const { failure } = hold;
    if (!(await callOperation(scope.with({ epoch }), 'holdError', { subject, failure }, { name: 'error.hold' })))
      throw new FailureError({ ...failure, isFinal: true });
    hold.failure = undefined;
  }
}

function mayHold({ run, location }: Scope, failure: Failure): boolean {
  if (failure.isFinal || failure.budget || DECIDED_CODES.includes(failure.code) || location.halt.raised) return false;
  const { handledAbove = [] } = run.info;
  return handledAbove !== true && !listFailureNames(failure).some((name) => handledAbove.includes(name));
}
