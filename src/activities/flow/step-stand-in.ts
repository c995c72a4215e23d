// In a rehearsal, a `once` step's function is not called. What it once returned and wrote takes its place.

import type { JsonObject } from '../../json/json.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { describeStepArguments } from '../save-span.js';
import type { StepInvocation } from './call-step-function.js';

export async function applyStandIn(
  { context, signal }: ClaimedWork,
  invocation: StepInvocation,
): Promise<StepInvocation> {
  const { worker, store, call } = context;
  const { request, definition, reads } = invocation;
  if (!worker.overrides?.answerOnceStep) return invocation;
  const args = await store.artifacts.fetch(describeStepArguments(request));
  const answering = worker.overrides.answerOnceStep(
    { source: call.source, tool: request.step, effect: 'once', isStep: true, args },
    signal,
    call.run.id,
  );
  // The function awaits the answer itself, so that a recorded error is routed like one that it threw.
  answering.catch(() => {});
  const run = async ({ state }: { state: JsonObject }): Promise<unknown> => {
    const { result, writes, removes = [], taint = [] } = await answering;
    reads.add(taint);
    Object.assign(state, structuredClone(writes));
    for (const field of removes) delete state[field];
    return result;
  };
  return { ...invocation, definition: { ...definition, [request.function]: run } as StepInvocation['definition'] };
}
