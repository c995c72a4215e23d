// Decides which of a step's operations are sent together in one activity. See `protocol/follow-ups.ts`.

import { uuid4 } from '@temporalio/workflow';
import type { FollowUp, HandoffCall } from '../../protocol/call-envelope.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import type { Scope } from '../run/scope.js';
import type { StepFunctionCaller, StepVisit } from './step-function-caller.js';

/** The request of a joined `save` holds the state and may be recorded in history, which a `save` alone avoids. */
const MAX_SAVE_REQUEST_CHARACTERS = 8000;

/** What follows an action's `args`: the approval check, and the opening of its request. */
export function listApprovalFollowUps(
  scope: Scope,
  flow: string,
  { name: step, tool }: StepPlan<'action'>,
  runsAlone: boolean,
): FollowUp[] {
  if (tool.taskQueue || !(tool.approval || tool.guardsTaint)) return [];
  const check: FollowUp = {
    kind: 'checkApproval',
    location: scope.callLocation,
    request: { by: { flow, step }, tool },
  };
  // A request is announced before the broker has it, so nothing may be able to halt the step in between.
  if (!runsAlone || scope.workflow.args.parent || scope.location.halt.raised) return [check];
  const now = Date.now();
  return [check, { kind: 'openRequest', nonce: uuid4(), now }, { kind: 'announce', now }];
}

/** `save` must see the state as it is after the work, so it is joined only if no other step can write meanwhile. */
export function listSaveFollowUps(scope: Scope, { step, visit }: StepVisit, functions: StepFunctionCaller): FollowUp[] {
  if (!('saves' in step && step.saves && functions.isOneVisitActive)) return [];
  const request = functions.createRequest(step, visit, 'save');
  if (JSON.stringify(request).length > MAX_SAVE_REQUEST_CHARACTERS) return [];
  return [{ kind: 'save', location: { ...scope.callLocation, key: `${scope.key}/save` }, request }];
}

/** The call that passes the output of a crew or agent step through the project's gate. */
export function createHandoffCall(scope: Scope, step: string, followUps: FollowUp[]): HandoffCall {
  const location = { ...scope.callLocation, key: `${scope.key}/gate` };
  return { name: `${step}.${followUps.length > 0 ? 'save' : 'gate'}`, location, from: `step ${step}`, followUps };
}
