// A tool with a `taskQueue` runs on other workers, which would have the real tool. The replacement of such a tool exists
// only on the test's worker, so its activities are scheduled on the workflow's own task queue instead.

import { defaultPayloadConverter } from '@temporalio/common';
import type { OperationCall } from '../protocol/operations.js';
import type { SandboxedWorkflow } from '../worker/temporal-worker.js';

export function rerouteTools(
  workflow: SandboxedWorkflow,
  taskQueue: string,
  isReplaced: (name: string) => boolean,
): SandboxedWorkflow {
  return {
    getAndResetSinkCalls: () => workflow.getAndResetSinkCalls(),
    dispose: () => workflow.dispose(),
    async activate(activation) {
      const completion = await workflow.activate(activation);
      for (const { scheduleActivity: activity } of completion.successful?.commands ?? []) {
        const [argument] = activity?.arguments ?? [];
        if (!activity || !argument || activity.taskQueue === taskQueue) continue;
        const name = findToolName(defaultPayloadConverter.fromPayload<OperationCall>(argument));
        if (name !== undefined && isReplaced(name)) activity.taskQueue = taskQueue;
      }
      return completion;
    },
  };
}

function findToolName(call: OperationCall): string | undefined {
  if (call.operation === 'undo') return (call as OperationCall<'undo'>).request.step.tool;
  return call.operation === 'tool' ? (call as OperationCall<'tool'>).request.tool.name : undefined;
}
