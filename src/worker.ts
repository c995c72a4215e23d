import { fileURLToPath } from 'node:url';
import { NativeConnection, Worker as TemporalWorker } from '@temporalio/worker';
import { Host } from './activities/host.js';
import { checkOptions, type Duration, is, toMs } from './define/options.js';
import type { Project } from './define/project.js';
import { EvercrewError } from './plan/failure.js';
import { DEFAULT_TASK_QUEUE } from './plan/run.js';
import { bundleFor, type EncryptionOptions, protectionOf } from './secrets/encryption.js';
import { type ConnectionOverrides, connectionSettings } from './server/connection.js';
import { findRunningServer } from './server/embedded.js';
import { homeFolder } from './server/home.js';
import { openStore, storeLocation } from './store/open.js';
import { installRuntime } from './worker/runtime.js';
import { TUNING } from './worker/tuning.js';

export interface WorkerOptions extends ConnectionOverrides, EncryptionOptions {
  project: Project;
  /** The project's folder: the base of `.evercrew`, of the output folder and of input files. Default: the current one. */
  folder?: string;
  /** Default: `evercrew`. */
  taskQueue?: string;
  /** The store's file. Default: `EVERCREW_STORE`, else `.evercrew/store.db`. */
  store?: string;
  /** Overrides every agent's model. */
  model?: string;
  /** How long `shutdown` waits before it aborts calls that can be made again. Default: `'30s'`. */
  drainFor?: Duration;
}

export interface Worker {
  /** Works until `shutdown` has finished. */
  run(): Promise<void>;
  /** Takes no new work, and waits for calls in flight. A `once` tool is never aborted. */
  shutdown(): Promise<void>;
}

/** Connects a project to Temporal and to its store. */
export async function createWorker(options: WorkerOptions): Promise<Worker> {
  checkOptions('createWorker', { project: options?.project }, { project: is.made('project') }, {});
  const { project, model, folder = process.cwd() } = options;
  const protection = protectionOf(options);
  const { dataConverter, codecs } = protection;
  installRuntime();
  const { connection, namespace } = await connectWorker(options, folder);
  const store = await openStore(options.store ?? storeLocation(folder), { codecs }).catch(async (error: unknown) => {
    await connection.close();
    throw error;
  });
  const host = new Host({ project, store, folder, model });
  const worker = await TemporalWorker.create({
    connection,
    namespace,
    dataConverter,
    taskQueue: options.taskQueue ?? DEFAULT_TASK_QUEUE,
    workflowBundle: bundleFor(protection, fileURLToPath(new URL('../dist/workflow-bundle.js', import.meta.url))),
    activities: { default: host.activity },
    shutdownGraceTime: toMs(options.drainFor ?? '30s'),
    ...TUNING,
  });

  let running: Promise<void> | undefined;
  const run = async (): Promise<void> => {
    try {
      await host.serveDuring(worker.run());
    } finally {
      store.close();
      await connection.close();
    }
  };
  return {
    run: () => (running ??= run()),
    shutdown: () => {
      // A worker that never ran must still run in order to let go of its connection.
      running ??= run();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return running;
    },
  };
}

async function connectWorker(
  options: WorkerOptions,
  folder: string,
): Promise<{ connection: NativeConnection; namespace: string }> {
  const { address: given, namespace, connectionOptions } = connectionSettings(options);
  const address = given ?? (await findRunningServer(homeFolder(folder)))?.address;
  if (address === undefined) {
    throw new EvercrewError(
      'no_server',
      'There is no Temporal server to work for. Set TEMPORAL_ADDRESS, or run `evercrew dev`.',
    );
  }
  try {
    return { connection: await NativeConnection.connect({ ...connectionOptions, address }), namespace };
  } catch (cause) {
    const message = `Cannot reach the Temporal server at ${address}. Check that it runs, and check TEMPORAL_ADDRESS.`;
    throw new EvercrewError('server_unreachable', message, { cause });
  }
}
