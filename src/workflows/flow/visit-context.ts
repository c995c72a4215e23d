// What the code of each kind of step is given and returns.

import type { Failure } from '../../protocol/failure.js';
import type { FlowPlan, StepPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition } from '../../protocol/flow-position.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { Scope } from '../run/scope.js';
import type { StepFunctionCaller, StepVisit } from './step-function-caller.js';

/** One visit of a step, and the flow that it is part of. */
export interface VisitContext<Step extends StepPlan = StepPlan> extends StepVisit<Step> {
  plan: FlowPlan;
  position: FlowPosition;
  functions: StepFunctionCaller;
}

/** A visit either finishes, and may choose a label, or fails, and may route the failure to a label. */
export type VisitOutcome = { result: StoredValue; label?: string } | { failure: Failure; label?: string };

export async function callSaveFunction(
  scope: Scope,
  { step, visit, functions }: VisitContext,
  given: Record<string, StoredValue>,
): Promise<void> {
  if ('saves' in step && step.saves) await functions.call(scope, step, visit, 'save', { given });
}
