// Finds out why an open run makes no progress: a missing worker, or a task that Temporal keeps retrying.
// A workflow cannot see these causes, so they come from the server's description of it and not from its status.
import type { WorkflowExecutionDescription } from '@temporalio/client';
import { DEFAULT_TASK_QUEUE, type Notice } from '../protocol/run-types.js';
import { truncate } from '../text.js';
import type { ClientContext } from './client-context.js';
import { decodePayloads, type RunDescription } from './describe-run.js';

type PendingActivity = NonNullable<WorkflowExecutionDescription['raw']['pendingActivities']>[number];

/** Each child costs one request, and a fan-out can have hundreds of children. */
const MAX_CHILDREN = 12;
const ACTIVITY_PICKUP_TIMEOUT_MS = 5000;
/** Temporal's `PENDING_ACTIVITY_STATE_SCHEDULED`: no worker has started the activity. */
const ACTIVITY_SCHEDULED = 1;
const ACTIVITY_STARTED = 2;

/** Returns the quoted command that starts a worker for the task queue. */
export function formatWorkerCommand({ embeddedServer }: ClientContext, taskQueue: string): string {
  if (taskQueue !== DEFAULT_TASK_QUEUE) return `"evercrew worker --task-queue ${taskQueue}"`;
  return embeddedServer ? '"evercrew dev"' : '"evercrew worker"';
}

export function createNoWorkerNotice(context: ClientContext, run: RunDescription): Notice {
  const command = formatWorkerCommand(context, run.taskQueue);
  const reason = `No worker is polling task queue "${run.taskQueue}", or none answered in time. Start one with ${command}, and the run goes on.`;
  return { kind: 'blocked', source: run.name, reason };
}

/** Whether the server's description alone shows that a worker is at work on the run, and has reported no problem. */
export function isBeingWorkedOn({ raw }: WorkflowExecutionDescription): boolean {
  const activities = raw.pendingActivities ?? [];
  if (activities.length === 0 || raw.pendingChildren?.length || raw.pendingWorkflowTask) return false;
  return activities.every(
    ({ state, attempt, heartbeatDetails }) =>
      state === ACTIVITY_STARTED && attempt === 1 && !heartbeatDetails?.payloads?.[0]?.data?.length,
  );
}

/** Returns one notice for each distinct problem with the pending tasks of a run and of its first few children. */
export async function findBlockers(context: ClientContext, run: RunDescription): Promise<Notice[]> {
  const notices = new Map<string, Notice>();
  let childrenLeft = MAX_CHILDREN;

  const inspectWorkflow = async ({ raw, type, workflowId }: WorkflowExecutionDescription): Promise<void> => {
    const reasons = await Promise.all(
      (raw.pendingActivities ?? []).map(
        async (activity) =>
          describeActivityProblem(context, activity, run) ?? describeStoreProblem(context, activity, workflowId),
      ),
    );
    if ((raw.pendingWorkflowTask?.attempt ?? 0) > 3) {
      reasons.push(
        "Its workflow task keeps failing. The Web UI and the log of the worker show why; common causes are a worker that lacks the run's encryption key, and search attributes that were removed from the namespace.",
      );
    }
    for (const reason of reasons) if (reason) notices.set(reason, { kind: 'blocked', source: type, reason });

    const children = (raw.pendingChildren ?? []).slice(0, childrenLeft);
    childrenLeft -= children.length;
    await Promise.all(
      children.map(async ({ workflowId }) => {
        // The server lists a child before it has started the child, so this request may find nothing.
        const child = await context
          .callServer(() => context.temporal.workflow.getHandle(workflowId ?? '').describe())
          .catch(() => {});
        if (child) await inspectWorkflow(child);
      }),
    );
  };
  await inspectWorkflow(run.description);
  return [...notices.values()];
}

function describeActivityProblem(
  context: ClientContext,
  activity: PendingActivity,
  run: RunDescription,
): string | undefined {
  const name = JSON.stringify(activity.activityType?.name ?? '');
  if ((activity.attempt ?? 0) > 2 && activity.lastFailure) {
    return `${name} keeps failing and is being retried: ${truncate(activity.lastFailure.message ?? '', 500)}`;
  }
  const waitedMs = Date.now() - Number(activity.scheduledTime?.seconds ?? Infinity) * 1000;
  if (activity.state !== ACTIVITY_SCHEDULED || waitedMs < ACTIVITY_PICKUP_TIMEOUT_MS) return undefined;
  const taskQueue = activity.activityOptions?.taskQueue?.name || run.taskQueue;
  return `No worker on task queue "${taskQueue}" has picked up ${name}. Start one with ${formatWorkerCommand(context, taskQueue)}.`;
}

/** A worker that cannot use the store puts the reason into the heartbeat details of its activities. */
async function describeStoreProblem(
  context: ClientContext,
  activity: PendingActivity,
  workflowId: string,
): Promise<string | undefined> {
  const [problem] = await decodePayloads(context, activity.heartbeatDetails?.payloads ?? [], {
    type: 'activity',
    namespace: context.options.namespace,
    workflowId,
    activityId: activity.activityId ?? '',
    isLocal: false,
  }).catch(() => []);
  return typeof problem === 'string' ? `${truncate(problem, 500)} The run goes on when it works again.` : undefined;
}
