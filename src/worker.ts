// The entry point `evercrew/worker`. `createWorker` opens what a worker needs (telemetry, the connection, the store),
// registers the ActivityDispatcher with the SDK's Worker, and closes everything in reverse order when the worker stops.

import type { Logger } from '@temporalio/common';
import type { WorkerDeploymentOptions, WorkerInterceptors } from '@temporalio/worker';
import { z } from 'zod';
import { canUseStore } from './activities/check-store.js';
import { ActivityDispatcher } from './activities/dispatcher.js';
import { untilCrash, type WorkerOverrides } from './activities/worker-overrides.js';
import { checkOptions, is } from './define/options/check-options.js';
import { type Duration, toMs } from './define/options/duration.js';
import type { Project } from './define/project.js';
import { DEFAULT_TASK_QUEUE, STORE_CHECK_ACTIVITY } from './protocol/run-types.js';
import { SEARCH_ATTRIBUTE_MODE_ACTIVITY, type SearchAttributeMode } from './protocol/search-attributes.js';
import { WAKE_SIGNAL } from './protocol/step-calls.js';
import { resolveEncryption } from './security/encryption/encryption-config.js';
import type { EncryptionOptions } from './security/encryption/payload-codecs.js';
import { openStore } from './store/store.js';
import { parseStoreLocation, resolveStoreLocation } from './store/store-location.js';
import { LOG_LEVELS, log, startJsonLog, warnOperator } from './telemetry/log.js';
import { startTracing, tracing } from './telemetry/tracing.js';
import { createAttributeCheck } from './temporal/attribute-check.js';
import type { ConnectionOverrides } from './temporal/connection-settings.js';
import { backfillInbox } from './worker/backfill-inbox.js';
import { checkNamespace, closeConnection, connectWorker } from './worker/connect-worker.js';
import { READINESS_TIMEOUT_MS, serveHealth } from './worker/health-server.js';
import { installLogger, installRuntime } from './worker/install-runtime.js';
import { formatListenAddress, parseListenAddress } from './worker/listen-address.js';
import {
  type LivenessOptions,
  livenessOptionSchemas,
  pickLivenessOptions,
  resolveTimeouts,
} from './worker/liveness/liveness-options.js';
import { createLivenessClient, WorkerLiveness } from './worker/liveness/worker-liveness.js';
import { createOpenWorkflowCheck } from './worker/open-workflows.js';
import { createTemporalWorker, type WrapWorkflow } from './worker/temporal-worker.js';

/** The options of `createWorker()`. */
export interface WorkerOptions extends ConnectionOverrides, EncryptionOptions, LivenessOptions {
  /** The flows, crews and agents that this worker can run. */
  project: Project;
  /** The project's folder: the base of `.evercrew`, the output folder and input files. Default: the current one. */
  folder?: string;
  /** The Temporal task queue to poll. Default: `evercrew`. */
  taskQueue?: string;
  /** The store's file, or a `postgres://` URL. Default: `EVERCREW_STORE`, else `.evercrew/store.db`. */
  store?: string;
  /** Overrides every agent's model. */
  model?: string;
  /** How long `shutdown` waits before it aborts the calls that are safe to repeat. Default: `'30s'`. */
  drainFor?: Duration;
  /** Serves `/livez` and `/readyz` on this loopback port, or at an address such as `'0.0.0.0:8081'`. Default: off. */
  health?: number | string;
  /** Serves this process's Prometheus metrics at `/metrics`, on a port or address like `health`. Default: off. */
  metrics?: number | string;
  /** Makes this process write JSON lines to stderr, at this level and above. Default: only problems, as text. */
  log?: 'debug' | 'info' | 'warn' | 'error';
  /** Receives the log lines of Temporal's SDK and of Evercrew, at every level. A process has one. Default: none. */
  logger?: Logger;
  /** Temporal's worker interceptors. With `workflowModules`, the worker bundles workflows at start. Default: none. */
  interceptors?: WorkerInterceptors;
  /** The Temporal worker deployment and version that this worker belongs to. Default: unversioned. */
  workerDeploymentOptions?: WorkerDeploymentOptions;
  /** @internal Needed for `handOver`. The SDK would otherwise cancel the activities after `drainFor`. */
  mayHandOver?: boolean;
  /** @internal For `evercrew/testing`. */
  overrides?: WorkerOverrides & { wrapWorkflow?: WrapWorkflow };
}

/** What `createWorker()` returns. */
export interface Worker {
  /** Polls for work, and resolves when `shutdown` has finished. */
  run(): Promise<void>;
  /** Stops polling, and waits for the calls in flight. A `once` tool is never aborted. */
  shutdown(): Promise<void>;
  /** @internal Stops polling, and lets every call finish. `drainFor` counts only from when `stopping` resolves. */
  handOver(stopping: Promise<unknown>): void;
}

/** The longest delay that `setTimeout` accepts. A longer one fires at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Connects a project to Temporal and to its store. */
export async function createWorker(options: WorkerOptions): Promise<Worker> {
  checkWorkerOptions(options);
  const cleanup = new CleanupStack();
  try {
    return await openWorker(options, cleanup);
  } catch (error) {
    await cleanup.run();
    throw error;
  }
}

/** Checks the options that are not checked where they are parsed. */
function checkWorkerOptions(options: WorkerOptions | undefined): void {
  const { project, drainFor, log, logger, interceptors, workerDeploymentOptions } = options ?? {};
  const version = z.object({ deploymentName: is.text, buildId: is.text });
  checkOptions(
    'createWorker',
    { project, drainFor, log, logger, interceptors, workerDeploymentOptions, ...pickLivenessOptions(options) },
    { project: is.definition('project') },
    {
      ...livenessOptionSchemas,
      drainFor: is.duration,
      log: z.enum(LOG_LEVELS),
      logger: z.object(Object.fromEntries(['log', ...LOG_LEVELS].map((method) => [method, is.function]))),
      interceptors: z.object({ workflowModules: z.array(is.text).optional() }),
      // One workflow function serves every flow and crew, and declares no versioning behaviour of its own.
      workerDeploymentOptions: z.discriminatedUnion('useWorkerVersioning', [
        z.object({
          version,
          useWorkerVersioning: z.literal(true),
          defaultVersioningBehavior: z.enum(['PINNED', 'AUTO_UPGRADE']),
        }),
        z.object({ version, useWorkerVersioning: z.literal(false) }),
      ]),
    },
  );
}

async function openWorker(options: WorkerOptions, cleanup: CleanupStack): Promise<Worker> {
  const { project, model, overrides, folder = process.cwd(), taskQueue = DEFAULT_TASK_QUEUE } = options;
  const drainMs = toMs(options.drainFor ?? '30s');
  const healthAddress = options.health === undefined ? undefined : parseListenAddress('health', options.health);
  const encryption = resolveEncryption(options);
  const { codecs } = encryption;

  await startTelemetry(options, cleanup);
  let state: 'created' | 'polling' | 'stopping' = 'created';
  cleanup.add(() => state === 'stopping' && log('info', 'worker.stopped'));
  cleanup.add(() => tracing?.flush());

  const { connection, namespace, namespaceId } = await connectWorker(options, folder);
  cleanup.add(() => closeConnection(connection));

  // Search attributes bypass payload codecs, so a worker that has codecs keeps the tenant out of them.
  const hasAttributes = createAttributeCheck(connection, namespace);
  const getSearchAttributeMode = async (): Promise<SearchAttributeMode> =>
    (await hasAttributes()) ? (codecs.length > 0 ? 'noTenant' : 'all') : 'none';
  // Fills the cache, so that the first run does not wait for the server's answer.
  void hasAttributes();

  const timeouts = resolveTimeouts(options);
  const storeLocation = options.store ?? resolveStoreLocation(folder);
  const leaseHolder = createLivenessClient(namespaceId ?? namespace, timeouts);
  const store = await openStore(storeLocation, {
    codecs,
    leaseHolder,
    clock: overrides?.clock,
    crashed: overrides?.crashed,
  });
  cleanup.add(() => store.close());

  const liveness = new WorkerLiveness(leaseHolder, store, { connection, namespace });
  cleanup.add(() => liveness.stop());
  // The thread starts while the SDK's Worker is being created, and is awaited after that.
  const livenessStarted = liveness.start(parseStoreLocation(storeLocation));
  livenessStarted.catch(() => {});

  if (healthAddress) {
    const closeHealthServer = await serveHealth(healthAddress, {
      polling: async () => state === 'polling' || Promise.reject(new Error('The worker takes no work.')),
      server: () => checkNamespace(connection, namespace, READINESS_TIMEOUT_MS),
      store: () => store.events.listAfter('', 0),
    });
    cleanup.add(closeHealthServer);
  }

  const isDraining = (): boolean => temporalWorker.getState() !== 'RUNNING';
  const { identity, registerActivity } = liveness;
  const { heartbeatMs: heartbeatTimeoutMs } = timeouts;
  const isRunOpen = createOpenWorkflowCheck(connection, namespace);
  const environment = {
    project,
    store,
    folder,
    model,
    overrides,
    namespace,
    namespaceId,
    taskQueue,
    isDraining,
    heartbeatTimeoutMs,
    registerActivity,
    isRunOpen,
    wakeWorkflow: (workflowId: string) =>
      connection.workflowService.signalWorkflowExecution({
        namespace,
        workflowExecution: { workflowId },
        signalName: WAKE_SIGNAL,
        identity,
      }),
  };
  const dispatcher = new ActivityDispatcher(environment, getSearchAttributeMode, isRunOpen);
  const activities = {
    default: liveness.monitor(dispatcher.dispatch),
    [SEARCH_ATTRIBUTE_MODE_ACTIVITY]: getSearchAttributeMode,
    [STORE_CHECK_ACTIVITY]: (id: string) => untilCrash(environment, canUseStore(store, id)),
  };
  const { interceptors, workerDeploymentOptions } = options;
  const temporalWorker = await createTemporalWorker(
    {
      connection,
      namespace,
      taskQueue,
      identity,
      activities,
      interceptors,
      workerDeploymentOptions,
      shutdownGraceTime: options.mayHandOver ? MAX_TIMER_MS : drainMs,
    },
    encryption,
    overrides?.wrapWorkflow,
  );
  await livenessStarted.catch(async (error: unknown) => {
    // The SDK's Worker releases its connection only at the end of a run.
    await temporalWorker.runUntil(Promise.resolve());
    throw error;
  });

  const run = async (): Promise<void> => {
    state = 'polling';
    log('info', 'worker.started', { namespace, taskQueue });
    try {
      const polling = temporalWorker.run().finally(() => (state = 'stopping'));
      const backfill = backfillInbox(environment, connection, encryption.dataConverter).catch((error: unknown) =>
        warnOperator(
          `The inbox may lack requests from before the upgrade, until a worker next starts: ${String(error)}`,
        ),
      );
      cleanup.add(() => Promise.allSettled([untilCrash(environment, backfill)]));
      await dispatcher.runAlongside(polling);
    } finally {
      await cleanup.run();
    }
  };
  const limitDrain = (): void => {
    log('info', 'worker.draining', { drainMs });
    const deadline = setTimeout(() => dispatcher.interruptOperations(), Math.min(drainMs, MAX_TIMER_MS));
    cleanup.add(() => clearTimeout(deadline));
  };
  const drain = (stopping?: Promise<unknown>): void => {
    if (temporalWorker.getState() !== 'RUNNING') return;
    state = 'stopping';
    if (stopping) void stopping.then(limitDrain);
    else limitDrain();
    temporalWorker.shutdown();
  };

  let running: Promise<void> | undefined;
  return {
    run: () => (running ??= run()),
    shutdown: () => {
      // The SDK's Worker releases its connection only at the end of `run`, so a worker that never ran is run now.
      running ??= run();
      drain();
      return running;
    },
    handOver: drain,
  };
}

/** The log, the metrics and the tracer belong to the process, so all of its workers share them. */
async function startTelemetry({ log: level, logger, metrics }: WorkerOptions, cleanup: CleanupStack): Promise<void> {
  if (level) startJsonLog(level);
  installRuntime(metrics === undefined ? undefined : formatListenAddress(parseListenAddress('metrics', metrics)));
  if (logger) cleanup.add(installLogger(logger));
  await startTracing();
}

/** Releases resources in the reverse order of their opening, each at most once. Node 20 has no AsyncDisposableStack. */
class CleanupStack {
  readonly #steps: (() => unknown)[] = [];

  add(step: () => unknown): void {
    this.#steps.push(step);
  }

  async run(): Promise<void> {
    for (const step of this.#steps.splice(0).reverse()) await step();
  }
}
