// Creates the SDK's Worker, with the settings in which Evercrew departs from the SDK's defaults.

import { Worker, type WorkerOptions } from '@temporalio/worker';
import type { WorkflowInfo } from '@temporalio/workflow';
import type { EncryptionConfig } from '../security/encryption/encryption-config.js';
import { loadWorkflowBundle } from './workflow-bundle.js';

const TUNING = {
  // This bounds how long a workflow's next task waits for the killed worker that had the workflow in its cache.
  stickyQueueScheduleToStartTimeout: '1s',
  // Heartbeats are rare, and one that is sent to fetch a cancel must not be held back.
  maxHeartbeatThrottleInterval: '900ms',
  maxConcurrentActivityTaskExecutions: 500,
  // A workflow task's timeout starts when a worker polls the task. A busy worker must leave its backlog on the server,
  // or tasks time out in its queue, and each timeout costs a replay that makes the worker busier still.
  maxConcurrentWorkflowTaskExecutions: 12,
  maxConcurrentWorkflowTaskPolls: 6,
  // One workflow for each activity slot. Active runs evict idle ones, which are replayed when they wake.
  maxCachedWorkflows: 500,
} satisfies Partial<WorkerOptions>;

export async function createTemporalWorker(
  options: WorkerOptions,
  encryption: EncryptionConfig,
  wrapWorkflow?: WrapWorkflow,
): Promise<Worker> {
  // The modules go into the bundle. Left in the options, they would make the SDK warn that it ignores them.
  const { workflowModules = [], ...interceptors } = options.interceptors ?? {};
  const workflowBundle = await loadWorkflowBundle(encryption, workflowModules);
  const baseClass = workflowModules.length > 0 ? Worker : WorkerWithoutDeadlockDetection;
  const workerClass = wrapWorkflow ? withWrappedWorkflows(baseClass, wrapWorkflow) : baseClass;
  const { dataConverter } = encryption;
  return workerClass.create({ ...options, ...TUNING, dataConverter, interceptors, workflowBundle });
}

type CreateWorkflowCreator = (typeof Worker)['createWorkflowCreator'];

/** The SDK's handle on one execution in the sandbox. It takes activations, and answers each with commands. */
export type SandboxedWorkflow = Awaited<ReturnType<Awaited<ReturnType<CreateWorkflowCreator>>['createWorkflow']>>;

export type WrapWorkflow = (workflow: SandboxedWorkflow, info: WorkflowInfo) => SandboxedWorkflow;

/** The wrapper runs outside the sandbox, so the workflow bundle of a test is the very one that is deployed. */
function withWrappedWorkflows(baseClass: typeof Worker, wrapWorkflow: WrapWorkflow): typeof Worker {
  return class extends baseClass {
    protected static override async createWorkflowCreator(
      ...args: Parameters<CreateWorkflowCreator>
    ): ReturnType<CreateWorkflowCreator> {
      const creator = await super.createWorkflowCreator(...args);
      return {
        createWorkflow: async (options) => wrapWorkflow(await creator.createWorkflow(options), options.info),
        destroy: () => creator.destroy(),
      };
    }
  };
}

/**
 * The SDK limits each call into the workflow sandbox to five seconds, to catch an endless loop in user code. Without
 * workflow interceptors no user code runs there, and the limit only does harm: it starts a thread for every call, and
 * Node aborts if the limit expires while the process is merely paused. The SDK has no option that turns it off.
 */
class WorkerWithoutDeadlockDetection extends Worker {
  protected static override createWorkflowCreator(
    ...[bundle, options, logger]: Parameters<CreateWorkflowCreator>
  ): ReturnType<CreateWorkflowCreator> {
    return super.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined as never }, logger);
  }
}
