import { createUsageError } from '../arguments/usage-error.js';
import type { HttpServerOptions } from '../http-server.js';
import { describeApi, printSummary, serveProject, withHttpServer } from '../serve.js';
import type { Session } from '../session.js';

export default async function handleServe(
  session: Session,
  _args: [],
  options: HttpServerOptions & { model?: string },
): Promise<void> {
  const { model } = options;
  if (model !== undefined && !session.usesEmbeddedServer)
    throw createUsageError('With TEMPORAL_ADDRESS, "serve" runs no worker. Give --model to "evercrew worker".');
  await withHttpServer(session, options, async (api) => {
    if (session.usesEmbeddedServer) return serveProject(session, { model }, api);
    await api.start();
    const { url, token } = api;
    const { address, taskQueue } = (await session.connect()).context.options;
    printSummary(session, { Server: address, ...describeApi(api), Queue: taskQueue });
    session.output.printJson({ address, taskQueue, url, token });
    await session.interruption.exitCode;
    session.output.printNote('Draining: streams are ended, and the other requests finish.');
  });
}
