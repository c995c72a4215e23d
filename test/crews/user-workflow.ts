// A user's own Temporal workflow, as docs/concepts/crews.md shows it.
import { executeChild, workflowInfo } from '@temporalio/workflow';
import type { RunResult } from 'evercrew/client';

export async function onboarding(crew: string, taskQueue: string, topic: string) {
  const result: RunResult<string> = await executeChild(crew, {
    taskQueue,
    workflowId: `${workflowInfo().workflowId}-research`,
    args: [{ topic }],
  });
  return `Welcome. ${result.output}`;
}
