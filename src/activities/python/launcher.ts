// Gets Python processes for a worker. One launcher has CrewAI imported and forks them, where the platform allows. Each
// process connects to a port on loopback, and proves with a token that it is the one that was asked for.

import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';
import { type BridgeProcess, type BridgeSettings, startBridge } from '../../define/python/bridge-process.js';
import { EvercrewError } from '../../errors.js';
import { addTimeout, raceWithAbort } from '../../io/abort.js';
import { PythonProcess } from './python-process.js';

const CONNECT_LIMIT_MS = 30_000;

type LauncherProcess = BridgeProcess<{ forks: boolean }>;

export class Launcher {
  #current?: LauncherProcess;
  #server?: Promise<Server>;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #expected = new Map<string, (socket: Socket, pid: number) => void>();

  constructor(
    private readonly settings: BridgeSettings,
    private readonly stopped: AbortSignal,
  ) {
    stopped.addEventListener('abort', () => {
      this.#current?.child.kill('SIGKILL');
      void this.#server?.then((server) => server.close());
    });
  }

  /** Begins to import CrewAI, so that the first program need not wait for all of that. */
  warmUp(): LauncherProcess {
    if (this.#current) return this.#current;
    const started: LauncherProcess = startBridge('serve', this.settings);
    const forget = (): void => {
      if (this.#current === started) this.#current = undefined;
    };
    started.child.on('exit', forget);
    started.reply.catch(forget);
    this.#current = started;
    return started;
  }

  /** A launcher that is killed just as it is asked costs one more try. */
  launch(): Promise<PythonProcess> {
    const launching = this.#queue.then(() => this.#launchOnce().catch(() => this.#launchOnce()));
    this.#queue = launching.catch(() => {});
    return launching;
  }

  async #launchOnce(): Promise<PythonProcess> {
    this.stopped.throwIfAborted();
    const launcher = this.warmUp();
    const { forks } = await launcher.reply;
    if (!forks) this.#current = undefined;
    const { port } = (await (this.#server ??= this.#listen())).address() as AddressInfo;
    const token = randomUUID();
    const connecting = new Promise<PythonProcess>((resolve) =>
      this.#expected.set(token, (socket, pid) => resolve(new PythonProcess(socket, pid, launcher.readStderr))),
    );
    launcher.child.stdin.write(`${JSON.stringify({ port, token })}\n`);
    try {
      return await raceWithAbort(connecting, addTimeout(this.stopped, CONNECT_LIMIT_MS));
    } catch (cause) {
      const message = `A Python process did not connect to its worker.\n${launcher.readStderr()}`;
      throw new EvercrewError('python_unavailable', message.trim(), { cause });
    } finally {
      this.#expected.delete(token);
    }
  }

  async #listen(): Promise<Server> {
    const server = createServer({ noDelay: true }, (socket) => {
      socket.on('error', () => {}).setTimeout(CONNECT_LIMIT_MS, () => socket.destroy());
      // The process sends its token and its pid in one write, and then waits.
      socket.once('data', (greeting) => {
        const [token = '', pid] = greeting.toString().trim().split(' ');
        const accept = this.#expected.get(token);
        if (accept) accept(socket.setTimeout(0), Number(pid));
        else socket.destroy();
      });
    });
    await once(server.listen(0, '127.0.0.1').unref(), 'listening');
    return server;
  }
}
