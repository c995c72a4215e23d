import type { Failure } from '../../protocol/failure.js';
import type { Scope } from './scope.js';

/** Another attempt would take work for done that a stopped child has since released or undone, so there must be none. */
export function finalizeIfCompensated(scope: Scope, failure: Failure): Failure {
  const isCompensated = !scope.segment && scope.workflow.compensatedKeys.some((key) => key.startsWith(`${scope.key}/`));
  return isCompensated ? { ...failure, nonRetryable: true, isFinal: true } : failure;
}
