// The body of `dev`, `worker` and `serve`.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Project } from '../define/project.js';
import { DEFAULT_TASK_QUEUE } from '../protocol/run-types.js';
import { resolveConnectionSettings } from '../temporal/connection-settings.js';
import { type JoinOptions, joinOrStartServer } from '../temporal/embedded/shared-server.js';
import { formatListenAddress, parseListenAddress } from '../worker/listen-address.js';
import { type LivenessOptions, pickLivenessOptions } from '../worker/liveness/liveness-options.js';
import { createWorker, type WorkerOptions } from '../worker.js';
import type { HttpServer, HttpServerOptions } from './http-server.js';
import type { Session } from './session.js';

/** Lets the requests that were forwarded just before a hand-over arrive. */
const HAND_OVER_GRACE_MS = 250;

export type ServeOptions = Pick<JoinOptions, 'port' | 'uiPort'> &
  Pick<WorkerOptions, 'model' | 'health' | 'metrics' | 'log' | 'drainFor'> &
  LivenessOptions;

/** Ties a worker to the `dev` that runs it in a child process, and that will replace it with a newer version. */
export interface Supervisor {
  /** Where the worker listens, in place of the addresses in the options, which the supervisor holds. */
  listenAt: Pick<WorkerOptions, 'health' | 'metrics'>;
  /** True if an earlier version has printed the summary. */
  isReload: boolean;
  onServing(names: string[]): void;
  /** Resolves when a newer version serves. */
  replaced: Promise<'replaced'>;
  onHandedOver(): void;
}

/** Runs a worker until the command is interrupted, then drains it. Without an address it uses the embedded server. */
export async function serveProject(
  session: Session,
  options: ServeOptions,
  api?: HttpServer,
  supervisor?: Supervisor,
): Promise<void> {
  const { port, uiPort, model, health, metrics, log, drainFor } = options;
  const { output, interruption, home } = session;
  const project = await session.prepareProject();
  const { taskQueue = DEFAULT_TASK_QUEUE } = session.options;
  const settings = resolveConnectionSettings();
  // Other commands start no worker while a `dev` is registered, so only a worker on the default queue takes that role.
  const role = taskQueue === DEFAULT_TASK_QUEUE ? 'dev' : 'command';
  const onProgress = (message: string) => output.printNote({ dim: message });
  const embedded = settings.address ? undefined : await joinOrStartServer({ home, port, uiPort, role, onProgress });
  try {
    const { address, uiUrl } = embedded ?? settings;
    const { folder } = session.location;
    const worker = await createWorker({
      project: withConsoleUrl(project, api),
      address,
      taskQueue,
      model,
      folder,
      health,
      metrics,
      log,
      drainFor,
      ...pickLivenessOptions(options),
      ...(supervisor && { ...supervisor.listenAt, mayHandOver: true }),
    });
    // The worker takes work last, so that no error of the start can cut off a call.
    await api?.start();
    const running = worker.run();
    const names = [...project.catalogue.keys()];
    const summary = {
      Server: address,
      'Web UI': uiUrl,
      ...(api && describeApi(api)),
      State: embedded && home,
      Queue: taskQueue,
      Model: model,
      Health: health && `http://${formatListenAddress(parseListenAddress('health', health))}/readyz`,
      Metrics: metrics && `http://${formatListenAddress(parseListenAddress('metrics', metrics))}/metrics`,
      Runs: names.join(', '),
    };
    supervisor?.onServing(names);
    if (!supervisor?.isReload) {
      printSummary(session, summary);
      output.printJson({ address, uiUrl, taskQueue, names, url: api?.url, token: api?.token });
    }

    const ended = Promise.race([running, interruption.exitCode]);
    if (supervisor && (await Promise.race([ended, supervisor.replaced])) === 'replaced') {
      worker.handOver(interruption.exitCode);
      supervisor.onHandedOver();
      await sleep(HAND_OVER_GRACE_MS);
    } else {
      await ended;
      // With `--log`, stderr holds only JSON lines, and the worker logs the drain itself.
      if (!log)
        output.printNote(
          'Draining: no new work is taken, and the calls in flight finish. A second Ctrl-C stops at once.',
        );
    }
    // A request that is under way may need the worker.
    await api?.close();
    await worker.shutdown();
  } finally {
    await embedded?.release();
  }
}

/** Takes a port for the HTTP API, and gives it up when `serve` has ended. */
export async function withHttpServer(
  session: Session,
  options: HttpServerOptions,
  serve: (api: HttpServer) => Promise<void>,
): Promise<void> {
  const { openHttpServer } = await import('./http-server.js');
  const api = await openHttpServer(session, await session.prepareProject(), options);
  try {
    await serve(api);
  } finally {
    await api.close();
  }
}

/** A wildcard address names no machine, so the links of requests then need the project's own `consoleUrl`. */
function withConsoleUrl(project: Project, api: HttpServer | undefined): Project {
  if (!api?.hasConsole || ['0.0.0.0', '[::]'].includes(new URL(api.url).hostname)) return project;
  return { ...project, http: { ...project.http, consoleUrl: project.http?.consoleUrl ?? api.url } };
}

/** The console's link holds the token, and so signs its reader in. */
export function describeApi({ url, token, hasConsole }: HttpServer): Record<string, string | undefined> {
  return { Console: hasConsole ? `${url}/${token ? `#token=${token}` : ''}` : undefined, API: url, Token: token };
}

export function printSummary({ output }: Session, summary: Record<string, string | number | undefined>): void {
  for (const [name, value] of Object.entries(summary)) if (value) output.print({ dim: name.padEnd(8) }, String(value));
  output.print({ green: 'Ready.' }, ' Ctrl-C stops it, and no run is lost.');
}
