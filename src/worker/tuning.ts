import type { WorkerOptions } from '@temporalio/worker';

/** Where a worker departs from the SDK's defaults. */
export const TUNING = {
  // These bound how long a killed worker holds up a run, and how soon a cancel reaches a call.
  stickyQueueScheduleToStartTimeout: '1s',
  maxHeartbeatThrottleInterval: '500ms',
  maxConcurrentActivityTaskExecutions: 500,
  // A workflow task's timeout runs from the moment it is taken. A busy worker must leave its backlog on the server,
  // or tasks time out unread, and each timeout costs a replay that makes it busier still.
  maxConcurrentWorkflowTaskExecutions: 12,
  maxConcurrentWorkflowTaskPolls: 6,
} satisfies Partial<WorkerOptions>;
