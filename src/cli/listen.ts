import { once } from 'node:events';
import type { AddressInfo, Server } from 'node:net';
import { EvercrewError } from '../errors.js';
import { formatListenAddress, type ListenAddress } from '../worker/listen-address.js';

export interface HttpPortOptions {
  /** Default: 8300, or with `mayMove` any free port if that one is taken. */
  port?: number;
  mayMove?: boolean;
}

const DEFAULT_HTTP_PORT = 8300;

/** Returns the port that the server got. */
export async function listen(server: Server, { host, port }: ListenAddress): Promise<number> {
  await once(server.listen(port, host), 'listening');
  return (server.address() as AddressInfo).port;
}

export async function listenForHttp(server: Server, host: string, { port, mayMove }: HttpPortOptions): Promise<number> {
  const address = { host, port: port ?? DEFAULT_HTTP_PORT };
  return listen(server, address).catch((cause: Error) => {
    if (mayMove && port === undefined) return listenForHttp(server, host, { port: 0 });
    const message = `Cannot serve HTTP on ${formatListenAddress(address)}: ${cause.message}.`;
    throw new EvercrewError('port_taken', message, { cause });
  });
}
