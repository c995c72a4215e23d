import type { DevOptions } from '../dev/messages.js';
import type { Session } from '../session.js';

export default async function handleDev(session: Session, _args: [], options: DevOptions): Promise<number> {
  if (!session.usesEmbeddedServer) {
    session.output.printNote({
      yellow: 'TEMPORAL_ADDRESS is set, so no server is started. This is a worker for that one.',
    });
  }
  if (options.watch) return (await import('../dev/reloader.js')).serveAndReload(session, options);
  const { serveProject, withHttpServer } = await import('../serve.js');
  const { httpPort: port, key } = options;
  await withHttpServer(session, { port, key, mayMove: true }, (api) => serveProject(session, options, api));
  return 0;
}
