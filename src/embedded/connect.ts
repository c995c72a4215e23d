// The one place that composes a client with the embedded server, a worker in its process and direct store reads.
// Those three load on first use (see `load-runtime.ts`), so a client that only connects to an address needs none.

import { resolve } from 'node:path';
import { ClientContext, type ClientSettings } from '../client/client-context.js';
import { Client } from '../client/evercrew-client.js';
import type { LocalWorker } from '../client/local-services.js';
import { connectToServer } from '../client/server-connection.js';
import { checkOptions } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/run-types.js';
import { resolveCodecs } from '../security/encryption/payload-codecs.js';
import { resolveConnectionSettings } from '../temporal/connection-settings.js';
import { resolveHomeFolder } from '../temporal/home-folder.js';
import { type ConnectOptions, connectOptionSchemas } from './connect-options.js';
import { DirectStore } from './direct-store.js';
import { InProcessWorker } from './in-process-worker.js';
import { callLocalRuntime } from './load-runtime.js';

/** Connects to the server at `address`, else to the embedded server. With `project`, it starts that server if need be. */
export async function connect(options: ConnectOptions = {}): Promise<Client> {
  checkOptions('connect', options, {}, connectOptionSchemas);
  const { project } = options;
  const context = await openClientContext(options, { mayStartServer: project !== undefined });
  try {
    if (context.embeddedServer && project) await context.worker.startOrStandBy(async () => project);
  } catch (error) {
    await context.close();
    throw error;
  }
  return new Client(context);
}

/** Connects as `connect` does, but leaves it to the caller to start the context's worker. */
export async function openClientContext(
  options: ConnectOptions & Pick<ClientSettings, 'clock' | 'onStarting'>,
  { mayStartServer = false, createWorker = createInProcessWorker } = {},
): Promise<ClientContext> {
  // A malformed key must fail here, before a server has been started.
  resolveCodecs(options);
  const folder = resolve(options.folder ?? '.');
  const onProgress = selectProgressHandler(options);
  const { address, namespace, uiUrl, connectionOptions } = resolveConnectionSettings(options);
  const embeddedServer = address ? undefined : await joinEmbeddedServer(folder, mayStartServer, onProgress);
  const settings: ClientSettings = {
    ...options,
    address: address ?? embeddedServer?.address ?? '',
    namespace,
    taskQueue: options.taskQueue ?? DEFAULT_TASK_QUEUE,
    uiUrl: uiUrl ?? embeddedServer?.uiUrl,
    folder,
    onProgress,
  };
  try {
    return new ClientContext(settings, await connectToServer(settings.address, connectionOptions), {
      embeddedServer,
      worker: createWorker(settings, { ...options.worker, logger: options.worker?.logger ?? options.logger }),
      store: new DirectStore(settings),
    });
  } catch (error) {
    await embeddedServer?.release();
    throw error;
  }
}

function createInProcessWorker(...args: ConstructorParameters<typeof InProcessWorker>): LocalWorker {
  return new InProcessWorker(...args);
}

function selectProgressHandler({ onProgress, logger }: ConnectOptions): (message: string) => void {
  return onProgress ?? ((message) => (logger ? logger.warn(message) : console.error(`evercrew: ${message}`)));
}

function joinEmbeddedServer(folder: string, mayStart: boolean, onProgress: (message: string) => void) {
  const home = resolveHomeFolder(folder);
  return callLocalRuntime(async ({ findRunningServer, joinOrStartServer }) => {
    if (mayStart || (await findRunningServer(home))) return joinOrStartServer({ home, onProgress });
    throw new EvercrewError(
      'no_server',
      `No Temporal server is running for ${home}. Run "evercrew dev" in the project's folder, set TEMPORAL_ADDRESS, ` +
        'or pass the project, as in connect({ project }), to start a server and a worker in this process.',
    );
  });
}
