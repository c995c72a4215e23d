// Tells whether all of an environment's workflows are waiting, so that time can pass without overtaking any work.

import { type WorkflowExecutionDescription, WorkflowNotFoundError } from '@temporalio/client';
import type { ClientContext } from '../client/client-context.js';
import { ACTIVITY_STARTED } from '../worker/liveness/temporal-probes.js';
import type { WorkflowTimers } from './workflow-timers.js';

type Description = WorkflowExecutionDescription['raw'];

export interface UnfinishedWork {
  /** A phrase for an error message. */
  what: string;
  /** Set for an activity that a worker is running and that has not been cancelled. */
  runningCall?: string;
}

/** Also forgets the workflows that have closed. The answer holds only if `timers.version` has not changed meanwhile. */
export async function findUnfinishedWork(context: ClientContext, timers: WorkflowTimers): Promise<UnfinishedWork[]> {
  const { version, workflows } = timers;
  const ids = [...workflows.keys()];
  const descriptions = await Promise.all(ids.map((id) => describeIfOpen(context, id)));
  if (timers.version !== version) return [{ what: 'a workflow is still taking steps' }];
  for (const [index, id] of ids.entries()) if (!descriptions[index]) workflows.delete(id);
  return descriptions.flatMap((description) => (description ? listWork(description, workflows) : []));
}

async function describeIfOpen(context: ClientContext, id: string): Promise<Description | undefined> {
  try {
    const { raw, closeTime } = await context.callServer(() => context.temporal.workflow.getHandle(id).describe());
    return closeTime ? undefined : raw;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

function listWork(description: Description, workflows: WorkflowTimers['workflows']): UnfinishedWork[] {
  const { workflowExecutionInfo, pendingWorkflowTask, pendingActivities, pendingChildren } = description;
  const { workflowId, runId } = workflowExecutionInfo?.execution ?? {};
  const name = JSON.stringify(workflowId);
  const state = workflows.get(workflowId ?? '');
  if (!state || state.runId !== runId || pendingWorkflowTask) return [{ what: `${name} has a workflow task to do` }];

  const work = (pendingActivities ?? []).map(
    ({ activityId, activityType, state: activityState }): UnfinishedWork => ({
      what: `${name} is calling ${activityType?.name}`,
      runningCall: activityState === ACTIVITY_STARTED ? `${runId}/${activityId}` : undefined,
    }),
  );
  // The server passes these between workflows in the background, and neither end shows a task until they arrive.
  const isChildOutOfStep = pendingChildren?.some((pending) => {
    const child = workflows.get(pending.workflowId ?? '');
    return !child || (state.cancelledChildren.has(child.workflowId) && !child.isCancelled);
  });
  if (isChildOutOfStep) work.push({ what: `a child of ${name} is starting or ending` });
  if (state.signalsInTransit.size > 0) work.push({ what: `${name} is sending a signal` });
  return work;
}
