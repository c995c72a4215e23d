// The state that all client functions share: the Temporal client, the options, and the services of this machine.
// Every request to the server goes through `callServer`, which adds a deadline, translates errors, and ends on `close`.

import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { type ClientInterceptors, type Connection, Client as TemporalClient } from '@temporalio/client';
import pRetry from 'p-retry';
import type { Project } from '../define/project.js';
import { EvercrewError } from '../errors.js';
import type { Clock } from '../io/clock.js';
import { type EncryptionOptions, resolveCodecs } from '../security/encryption/payload-codecs.js';
import { createAttributeCheck } from '../temporal/attribute-check.js';
import type { EmbeddedServerHandle, LocalServices, LocalStoreAccess, LocalWorker } from './local-services.js';
import type { ServerConnection } from './server-connection.js';
import { isServerOutage, translateServerError } from './server-errors.js';

/** The options of `connect()` that a client uses, with their defaults filled in. */
export interface ClientSettings extends EncryptionOptions {
  address: string;
  namespace: string;
  taskQueue: string;
  /** The base URL of the server's Web UI, if it is known. */
  uiUrl: string | undefined;
  /** The absolute path of the project's folder. */
  folder: string;
  store?: string;
  project?: Project;
  approverKey?: string;
  model?: string;
  interceptors?: ClientInterceptors;
  onProgress: (message: string) => void;
  /** Default: the system's clock. */
  clock?: Clock;
  /** Told of each run that this client starts, before the server has answered. */
  onStarting?: (id: string, starting: Promise<unknown>) => void;
}

export interface RpcOptions {
  /** Keeps retrying through an outage of the server, instead of failing. */
  retryWhileUnavailable?: boolean;
  signal?: AbortSignal;
}

const RPC_TIMEOUT_MS = 15_000;
const OUTAGE_RETRY_DELAY_MS = 500;

export class ClientContext {
  readonly temporal: TemporalClient;
  readonly connection: Connection;
  readonly taskQueue: string;
  readonly embeddedServer: EmbeddedServerHandle | undefined;
  readonly worker: LocalWorker;
  readonly store: LocalStoreAccess;
  /** Whether the namespace has Evercrew's search attributes. */
  readonly hasSearchAttributes: () => Promise<boolean>;
  readonly #server: ServerConnection;
  readonly #closing = new AbortController();
  #closed: Promise<void> | undefined;
  #isServerDown = false;

  constructor(
    readonly options: ClientSettings,
    server: ServerConnection,
    local: LocalServices,
  ) {
    const { namespace, interceptors } = options;
    // A client only decodes failures, so it does without the encrypting failure converter, which is a file on disk.
    const dataConverter = { ...options.dataConverter, payloadCodecs: resolveCodecs(options).payloadCodecs };
    this.#server = server;
    this.connection = server.grpc;
    this.temporal = new TemporalClient({ connection: server.grpc, namespace, dataConverter, interceptors });
    this.taskQueue = options.taskQueue;
    this.hasSearchAttributes = createAttributeCheck(server.grpc, namespace);
    this.embeddedServer = local.embeddedServer;
    this.worker = local.worker;
    this.store = local.store;
    setMaxListeners(0, this.#closing.signal);
  }

  reportProgress(message: string): void {
    this.options.onProgress(message);
  }

  /** Sends one request to the server. A long poll passes a `deadlineMs` of `Infinity`. */
  async callServer<Result>(
    request: () => Promise<Result>,
    { retryWhileUnavailable, signal, deadlineMs = RPC_TIMEOUT_MS }: RpcOptions & { deadlineMs?: number } = {},
  ): Promise<Result> {
    const sendWithDeadline = () =>
      deadlineMs === Infinity ? request() : this.connection.withDeadline(Date.now() + deadlineMs, request);
    try {
      const result = await this.#runAbortably(signal, (combined) => {
        const send = () => this.connection.withAbortSignal(combined, sendWithDeadline);
        return retryWhileUnavailable ? this.#retryThroughOutage(send, combined) : send();
      });
      this.#isServerDown = false;
      return result;
    } catch (error) {
      throw translateServerError(error, this.options);
    }
  }

  /** Iterates one of the SDK's paginated lists, so that the request for each page goes through `callServer`. */
  async *iterateServerList<Item>(list: AsyncIterable<Item>): AsyncGenerator<Item> {
    const iterator = list[Symbol.asyncIterator]();
    for (;;) {
      const next = await this.callServer(() => iterator.next());
      if (next.done) return;
      yield next.value;
    }
  }

  /** Sleeps between two polls: briefly while a run is active, and up to a second while it waits for days. */
  backOff(idlePolls: number, signal?: AbortSignal): Promise<void> {
    return this.pause(Math.min(25 + 10 * idlePolls, 1000), signal);
  }

  /** Sleeps, and rejects as soon as `signal` aborts or the client closes. */
  pause(milliseconds: number, signal?: AbortSignal): Promise<void> {
    return this.#runAbortably(signal, (combined) => sleep(milliseconds, undefined, { signal: combined }));
  }

  close(): Promise<void> {
    this.#closed ??= (async () => {
      this.#closing.abort(new EvercrewError('client_closed', 'This client was closed. Its runs are not affected.'));
      try {
        await this.worker.stop();
        await this.store.close();
        await this.#server.close();
      } finally {
        await this.embeddedServer?.release();
      }
    })();
    return this.#closed;
  }

  /** Retries without limit while the server is down. Each outage is reported once, however many requests meet it. */
  #retryThroughOutage<Result>(send: () => Promise<Result>, signal: AbortSignal): Promise<Result> {
    return pRetry(send, {
      retries: Infinity,
      minTimeout: OUTAGE_RETRY_DELAY_MS,
      factor: 1,
      signal,
      shouldRetry: ({ error }) => {
        // An aborted request fails with gRPC's CANCELLED, which would pass for an outage.
        if (signal.aborted || !isServerOutage(error)) return false;
        if (!this.#isServerDown)
          this.reportProgress(`The Temporal server at ${this.options.address} is not answering. Still trying...`);
        this.#isServerDown = true;
        return true;
      },
    });
  }

  /**
   * Runs `work` until the caller's signal aborts or the client closes, and then rejects with the abort reason.
   * `AbortSignal.any` is no substitute: on Node 20 it leaks each combined signal for as long as a source lives.
   */
  async #runAbortably<Result>(callerSignal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<Result>) {
    const sources = callerSignal ? [callerSignal, this.#closing.signal] : [this.#closing.signal];
    const combined = new AbortController();
    // The SDK adds a listener for each request, and a wait for a result makes one request for each execution of the run.
    setMaxListeners(0, combined.signal);
    const aborted = new Promise<never>((_resolve, reject) => {
      combined.signal.addEventListener('abort', () => reject(combined.signal.reason));
    });
    const abort = () => combined.abort(sources.find((source) => source.aborted)?.reason);
    for (const source of sources) source.throwIfAborted();
    for (const source of sources) source.addEventListener('abort', abort);
    try {
      return await Promise.race([aborted, work(combined.signal)]);
    } finally {
      for (const source of sources) source.removeEventListener('abort', abort);
    }
  }
}
