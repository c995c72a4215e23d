// A crew that is a flow's step needs one last operation to write its events, and its parent would need one for the gate
// and one for `save`. The crew's workflow sends all of that as one activity, and returns the outcome to its parent.

import { CancellationScope } from '@temporalio/workflow';
import type { HandoffCall } from '../../protocol/call-envelope.js';
import type { ActivityOutcome } from '../../protocol/follow-ups.js';
import type { OperationCall } from '../../protocol/operations.js';
import type { RunArguments, RunInfo } from '../../protocol/run-types.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import { deliverOnce } from './call-operation.js';
import type { Scope } from './scope.js';
import type { WorkResult } from './work-result.js';

export type ChildArguments = RunArguments & {
  handoff?: HandoffCall;
  /** The child has work to do when it is cancelled, so a cancel must reach it even while it is suspended. */
  compensatesOnCancel?: true;
};

/** The child does not act on the outcome. A failure, a refusal or a request for review is the parent's to handle. */
export async function sendHandoff(
  scope: Scope,
  parentInfo: RunInfo,
  handoff: HandoffCall,
  result: WorkResult,
): Promise<WorkResult> {
  if (CancellationScope.current().consideredCancelled) return result;
  const call = toOperationCall(parentInfo, handoff, result.output);
  return { ...result, handoff: await deliverOnce(scope, call, { name: handoff.name }) };
}

export function receiveHandoff(
  { workflow: run }: Scope,
  handoff: HandoffCall,
  output: StoredValue,
  outcome: ActivityOutcome,
): void {
  const call = toOperationCall(run.info, handoff, output);
  const { followUps: _followUps, ...gateOutcome } = outcome;
  run.earlyOutcomes.add({ call, outcome: gateOutcome });
  run.earlyOutcomes.addFollowUps(call, outcome);
}

function toOperationCall(
  run: RunInfo,
  { location, from, followUps }: HandoffCall,
  value: StoredValue,
): OperationCall<'screen'> {
  return { version: 1, operation: 'screen', request: { from, value }, run, ...location, followUps };
}
