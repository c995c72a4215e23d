import { type ServeOptions, serveProject, withHttpServer } from '../serve.js';
import type { Session } from '../session.js';

export default async function handleDev(
  session: Session,
  _args: [],
  options: ServeOptions & { httpPort?: number; key?: string },
): Promise<void> {
  if (!session.usesEmbeddedServer) {
    session.output.printNote({
      yellow: 'TEMPORAL_ADDRESS is set, so no server is started. This is a worker for that one.',
    });
  }
  const { httpPort: port, key } = options;
  await withHttpServer(session, { port, key, mayMove: true }, (api) => serveProject(session, options, api));
}
