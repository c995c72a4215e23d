// Serves the console beside the client script, as a web app would mount it.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { Project } from 'evercrew';
import type { Client } from 'evercrew/client';
import { createHandler } from 'evercrew/http';

export interface ServedConsole {
  /** It holds the token, which signs its reader in. */
  link: string;
  close(): void;
}

export async function serveConsole(client: Client, project: Project): Promise<ServedConsole> {
  const token = randomBytes(24).toString('base64url');
  const authenticate = ({ headers }: Request) =>
    headers.get('authorization') === `Bearer ${token}` ? { name: 'you', roles: ['admin'] } : undefined;
  const handler = createHandler({ client, project: { ...project, http: { authenticate, hosts: ['127.0.0.1'] } } });
  const server = createServer(getRequestListener(handler, { overrideGlobalObjects: false }));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    link: `http://127.0.0.1:${(server.address() as AddressInfo).port}/#token=${token}`,
    close: () => server.close().closeAllConnections(),
  };
}
