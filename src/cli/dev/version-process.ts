// The child process that runs one version of the project, as `dev` sees it.
import { type ChildProcess, fork } from 'node:child_process';
import { EvercrewError } from '../../errors.js';
import type { ChildMessage, ErrorFields, ParentMessage } from './messages.js';

type Reply<Type> = Extract<ChildMessage, { type: Type }>;

export interface VersionExit {
  exitCode: number;
  /** Set unless the process ended with code 0 after it had begun to serve. */
  error?: Error;
}

export class VersionProcess {
  readonly exited: Promise<VersionExit>;
  readonly #child: ChildProcess;
  #mayHoldWork = false;

  /** The process imports Evercrew at once, and the project only when it is asked to. */
  constructor(environment: NodeJS.ProcessEnv) {
    // A debugger's port is taken by the parent.
    const execArgv = process.execArgv.filter((flag) => !flag.startsWith('--inspect'));
    this.#child = fork(new URL('version-main.js', import.meta.url), { env: environment, execArgv });
    let error: Error | undefined;
    let hasServed = false;
    this.onMessage((message) => {
      if (message.type === 'failed') error = rebuildError(message.error);
      if (message.type === 'serving') hasServed = true;
    });
    this.#child.on('error', (cause) => (error ??= cause));
    this.exited = new Promise((resolve) =>
      this.#child.once('close', (exitCode, signal) => {
        const message = `The project's process ended with ${signal ?? `exit code ${exitCode}`}${hasServed ? '; no run is lost' : ' as it loaded'}.`;
        if (exitCode !== 0 || !hasServed) error ??= new EvercrewError('project_exited', message);
        resolve({ exitCode: exitCode ?? 2, error });
      }),
    );
  }

  get isAlive(): boolean {
    return this.#child.connected;
  }

  onMessage(listener: (message: ChildMessage) => void): void {
    // The project's code may call `process.send` too, with any value.
    this.#child.on('message', (message) => listener(Object(message) as ChildMessage));
  }

  /** Rejects if the process ends before it replies. */
  request<Type extends ChildMessage['type']>(message: ParentMessage, replyType: Type): Promise<Reply<Type>> {
    this.#mayHoldWork ||= message.type === 'serve';
    return new Promise((resolve, reject) => {
      this.onMessage((reply) => reply.type === replyType && resolve(reply as Reply<Type>));
      void this.exited.then(({ error }) => reject(error));
      this.#send(message);
    });
  }

  /** Drains the process if it may have calls in flight, and otherwise kills it. */
  stop(): Promise<VersionExit> {
    if (this.#mayHoldWork) this.#send({ type: 'stop' });
    else this.kill();
    return this.exited;
  }

  kill(): void {
    this.#child.kill('SIGKILL');
  }

  /** A message to a process that has ended is dropped, and `exited` tells why it ended. */
  #send(message: ParentMessage): void {
    this.#child.send(message, () => {});
  }
}

const rebuildError = (fields: ErrorFields): Error => Object.assign(new Error(fields.message), fields);
