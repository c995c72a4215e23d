// Holds the ports of the HTTP API, the health checks and the metrics for as long as `dev` runs, and forwards each new
// connection to the version that serves. Two versions overlap during a reload, so neither could hold a port itself.
import { connect, createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { EvercrewError } from '../../errors.js';
import { LOOPBACK } from '../../temporal/embedded/ports.js';
import { formatListenAddress, parseListenAddress } from '../../worker/listen-address.js';
import { listen, listenForHttp } from '../listen.js';
import type { DevOptions, VersionPorts } from './messages.js';

/** How long a slow client gets to read the last bytes of a version that has exited. */
const FLUSH_MS = 1000;

export interface ForwardedPorts {
  apiUrl: string;
  /** Connections that came before the first call have waited for it. */
  forwardTo(ports: VersionPorts): void;
  close(): Promise<void>;
}

export async function openForwardedPorts(options: DevOptions): Promise<ForwardedPorts> {
  const servers: Server[] = [];
  let forwardFirst: (ports: VersionPorts) => void = () => {};
  let target = new Promise<VersionPorts>((resolve) => (forwardFirst = resolve));
  const createForwarder = (name: keyof VersionPorts): Server => {
    const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
      client.on('error', () => client.destroy());
      // A browser opens connections ahead of need, so the version is chosen only when a request arrives.
      client.once('readable', () => void target.then((ports) => client.destroyed || forward(client, ports[name] ?? 0)));
    });
    servers.push(server);
    return server;
  };

  const port = await listenForHttp(createForwarder('http'), LOOPBACK, { port: options.httpPort, mayMove: true });
  for (const name of ['health', 'metrics'] as const) {
    if (options[name] === undefined) continue;
    await listen(createForwarder(name), parseListenAddress(name, options[name])).catch((cause: Error) => {
      const subject = name === 'health' ? 'health checks' : 'metrics';
      throw new EvercrewError(`${name}_unavailable`, `Cannot serve ${subject}: ${cause.message}.`, { cause });
    });
  }
  return {
    apiUrl: `http://${formatListenAddress({ host: LOOPBACK, port })}`,
    forwardTo(ports) {
      forwardFirst(ports);
      target = Promise.resolve(ports);
    },
    async close() {
      const closed = Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
      await Promise.race([closed, sleep(FLUSH_MS)]);
    },
  };
}

function forward(client: Socket, port: number): void {
  const version = connect({ host: LOOPBACK, port, noDelay: true });
  client.pipe(version).pipe(client);
  client.on('close', () => version.destroy());
  // An answer that has arrived is still delivered, as when the API refuses a body that is still being sent.
  version.on('error', () => {}).on('close', () => client.resume().destroySoon());
}
