// A run's plan is frozen in its history, but its functions come from the deployed project. So a function can meet a
// graph or a state that it was not written for. The worker then refuses the operation, and the run waits until a
// rollback or an upgrade makes the two match again.

import type { FlowDefinition, StepDefinition } from '../../define/flow-definition.js';
import type { JsonObject } from '../../json/json.js';
import { describeStepShape } from '../../protocol/flow-graph.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { StepFunctionRequest } from '../../protocol/operation-payloads.js';
import { DEPLOY_REMEDY, explainTriggerMismatch, findStepPlan } from '../../protocol/step-trigger.js';
import { quoteNames } from '../../text.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { findFlow, findStep } from '../user-code/find-definitions.js';
import { validateState } from './stored-state.js';

/** A step as this worker's project defines it. `plan` is the deployed flow's plan, and not the run's. */
export interface DeployedStep {
  flow: FlowDefinition;
  plan: FlowPlan;
  definition: StepDefinition;
}

/** Refuses if the deployed step has another shape or trigger than the run's, or an older state version. */
export function findCompatibleStep(context: OperationContext, request: StepFunctionRequest): DeployedStep {
  const { definition: flow, plan } = findFlow(context, request.flow);
  const definition = findStep(context, request);

  const stepPlan = plan.steps.find(({ name }) => name === request.step);
  if (stepPlan && describeStepShape(stepPlan) !== request.shape) {
    refuseOperation(
      `The run needs "${request.step}" of flow "${flow.name}" as a ${request.shape}, and this worker has it as a ${describeStepShape(stepPlan)}.`,
    );
  }
  requireExpectedTrigger(plan, definition, request);
  if (request.state.version > (flow.stateVersion ?? 1)) {
    refuseOperation(
      `The run has version ${request.state.version} of the state of "${flow.name}". It waits for a worker that has that version.`,
    );
  }
  return { flow, plan, definition };
}

/** Returns the run's state, read-only, with its defaults filled in. Refuses if it does not fit the deployed schema. */
export async function loadCompatibleState(
  { store }: OperationContext,
  request: StepFunctionRequest,
  { flow }: DeployedStep,
): Promise<JsonObject> {
  const values = (await store.artifacts.fetchShared({ fields: request.state.fields })) as JsonObject;
  const state = await validateState(flow, values);
  if (typeof state !== 'string') return state;
  return refuseOperation(
    `The run's state does not fit the deployed schema of "${flow.name}": ${state}. Raise stateVersion and add a migration.`,
  );
}

/** Refuses before the call, because a function may also rely on the state that its deployed trigger would have left. */
function requireExpectedTrigger(plan: FlowPlan, definition: StepDefinition, request: StepFunctionRequest): void {
  // `save` and an item's functions work on the step's own data, so they may run unless they read the payload.
  const worksOnOwnData = request.function === 'save' || request.item !== undefined;
  if (typeof definition[request.function] !== 'function' || worksOnOwnData) return;
  const mismatch = findTriggerMismatch(plan, request);
  if (mismatch !== undefined) refuseOperation(`${mismatch} ${DEPLOY_REMEDY}`);
}

/** Refuses if the function reads the payload of an unexpected trigger, or returns a label that the run lacks. */
export async function callDeployedFunction(
  plan: FlowPlan,
  request: StepFunctionRequest,
  stepContext: object,
  call: () => Promise<unknown>,
): Promise<unknown> {
  const mismatch = findTriggerMismatch(plan, request);
  let hasReadPayload = false;
  const refusePayload = (): never => {
    hasReadPayload = true;
    // An upgrade would not help, because a step that has started keeps its payload.
    return refuseOperation(`${mismatch} Roll the deploy back until this step has finished.`);
  };
  if (mismatch !== undefined) Object.defineProperty(stepContext, 'payload', { get: refusePayload });

  let returned: unknown;
  try {
    returned = await call();
  } finally {
    // The refusal is thrown again, because the function may have caught it.
    if (hasReadPayload) refusePayload();
  }
  refuseNewLabel(plan, request, returned);
  return returned;
}

function refuseNewLabel(plan: FlowPlan, request: StepFunctionRequest, returned: unknown): void {
  const stepPlan = findStepPlan(plan, request.step);
  const label = stepPlan?.kind === 'router' ? stepPlan.emit.find((candidate) => candidate === returned) : undefined;
  if (label === undefined || request.emit?.includes(label)) return;
  refuseOperation(
    `Router "${request.step}" chose ${quoteNames([label])}, a label that the run's plan does not have. ${DEPLOY_REMEDY}`,
  );
}

function findTriggerMismatch(plan: FlowPlan, { step, origin: trigger }: StepFunctionRequest): string | undefined {
  const stepPlan = findStepPlan(plan, step);
  return trigger && stepPlan && explainTriggerMismatch(plan, stepPlan, trigger);
}
