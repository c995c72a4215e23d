// The server, store and worker of one eval. They are its own, so no stub leaves a receipt in the project's store, and no
// other worker, which would have the real tools, can take its work. They are on disk, so the eval survives its process.

import { join } from 'node:path';
import type { WorkerOverrides } from '../../activities/worker-overrides.js';
import type { ClientContext } from '../../client/client-context.js';
import type { Project } from '../../define/project.js';
import { openClientContext } from '../../embedded/connect.js';
import { InProcessWorker } from '../../embedded/in-process-worker.js';
import { startDevServer } from '../../temporal/embedded/dev-server.js';
import { rerouteTools } from '../reroute-tools.js';
import { SkippedTime } from './skipped-time.js';

export interface EvalEnvironment {
  context: ClientContext;
  time: SkippedTime;
  close(): Promise<void>;
}

export interface EvalLocation {
  /** The project's folder. */
  folder: string;
  /** The folder of this eval's state. */
  home: string;
  onProgress: (message: string) => void;
}

const TASK_QUEUE = 'evercrew-eval';
/** Keeps out what the `TEMPORAL_*` variables say about the project's real server. */
const OWN_SERVER = { namespace: 'default', tls: false, apiKey: '' };

/** The caller starts the context's worker. */
export async function openEvalEnvironment(
  project: Project,
  { folder, home, onProgress }: EvalLocation,
  ownOverrides: WorkerOverrides,
): Promise<EvalEnvironment> {
  const time = new SkippedTime();
  const overrides: ConstructorParameters<typeof InProcessWorker>[1]['overrides'] = {
    ...ownOverrides,
    wrapWorkflow: (workflow, info) =>
      time.wrap(
        rerouteTools(workflow, TASK_QUEUE, () => true),
        info,
      ),
  };
  const server = await startDevServer({ home, port: 0, ui: false, onProgress });
  try {
    const location = { address: server.address, taskQueue: TASK_QUEUE, store: join(home, 'store.db') };
    const context = await openClientContext(
      { ...OWN_SERVER, ...location, folder, project, onProgress },
      { createWorker: (settings) => new InProcessWorker(settings, { ...OWN_SERVER, overrides }) },
    );
    context.store.keepOpen();
    return { context, time, close: () => context.close().finally(() => server.stop()) };
  } catch (error) {
    await server.stop();
    throw error;
  }
}
