import type { FollowUp } from '../../protocol/call-envelope.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import { addTaint, type StoredValue } from '../../protocol/stored-value.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { createHandoffCall } from './step-follow-ups.js';

/** Passes a model's output through the project's gate, which may mark it as tainted, before the flow sees it. */
export async function screenOutput(
  scope: Scope,
  step: StepPlan,
  value: StoredValue,
  listFollowUps: () => FollowUp[],
): Promise<StoredValue> {
  const { name, from } = createHandoffCall(scope, step.name, scope.run.info.joinsOperations ? listFollowUps() : []);
  return addTaint(value, await callOperation(scope.within('gate'), 'screen', { from, value }, { name, listFollowUps }));
}
