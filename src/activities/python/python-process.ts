// The connection to one Python process. The process exits when the connection closes, so it never outlives its worker.

import type { Socket } from 'node:net';
import { createInterface } from 'node:readline';
import { raceWithAbort } from '../../io/abort.js';
import type { ProgramMessage, Reply, WorkerMessage, WorkerRequest } from './python-messages.js';

/** The process is gone, or can no longer be used. Another can replay the program. */
export class ProcessLost extends Error {
  override name = 'ProcessLost';
}

export class PythonProcess {
  readonly #closing = new AbortController();
  readonly #replies = new Map<string, (reply: Reply) => void>();
  /** Aborts with the reason why the process can no longer be used. */
  readonly closed: AbortSignal = this.#closing.signal;

  constructor(
    private readonly socket: Socket,
    private readonly pid: number,
    private readonly readStderr: () => string,
  ) {}

  /** Handles one message at a time, so whatever came before a reply has been stored when the reply is seen. */
  async listen(handle: (message: Exclude<ProgramMessage, Reply>) => Promise<void>): Promise<void> {
    const lines = createInterface(this.socket).on('error', () => {});
    this.socket.once('close', () => lines.close());
    try {
      for await (const line of lines) {
        // A process that is killed may leave half a line.
        if (this.closed.aborted || !line.endsWith('} ')) break;
        const message = JSON.parse(line) as ProgramMessage;
        if (message.type === 'reply') this.#replies.get(message.id)?.(message);
        else await handle(message);
      }
    } catch (error) {
      if (error !== this.socket.errored) this.close(error);
    }
    this.close(new ProcessLost(`The Python process ended unexpectedly.\n${this.readStderr()}`.trim()));
  }

  send(message: WorkerMessage): void {
    this.socket.write(`${JSON.stringify(message)}\n`);
  }

  request(message: WorkerRequest): Promise<Reply> {
    const replying = new Promise<Reply>((resolve) => this.#replies.set(message.id, resolve));
    this.send(message);
    return raceWithAbort(replying, this.closed).finally(() => this.#replies.delete(message.id));
  }

  close(reason: unknown = new ProcessLost('The Python process was stopped.')): void {
    if (this.closed.aborted) return;
    this.#closing.abort(reason);
    // Native code that holds Python's global lock would keep the process from seeing the connection close.
    const isConnected = !this.socket.destroyed && !this.socket.readableEnded;
    try {
      if (isConnected) process.kill(process.platform === 'win32' ? this.pid : -this.pid, 'SIGKILL');
    } catch {
      // It has just exited by itself.
    }
    this.socket.destroy();
  }
}
