// What a client may use on its own machine: the embedded server, a worker in its process, and the store's database.
// The client knows only these interfaces, so that it never imports native code. `src/embedded` implements them.
import type { Project } from '../define/project.js';
import type { FileRef, UploadDetails } from '../protocol/file-refs.js';
import type { StoreReadName, StoreReads } from '../protocol/store-reads.js';

export interface LocalServices {
  /** Absent when the client connects to an address. */
  embeddedServer: EmbeddedServerHandle | undefined;
  worker: LocalWorker;
  store: LocalStoreAccess;
}

export interface EmbeddedServerHandle {
  /** Stops using the server, which shuts down when its last user has left. */
  release(): Promise<void>;
}

/** A worker in the client's process. It does nothing until it is started. */
export interface LocalWorker {
  readonly started: boolean;
  start(project: Project): Promise<void>;
  /** Starts the worker, unless `evercrew dev` serves the task queue. Then the worker starts when `dev` exits. */
  startOrStandBy(loadProject: () => Promise<Project>): Promise<void>;
  /** Drains the worker: the calls in flight may finish. */
  stop(): Promise<void>;
}

/** Direct access to the store, which saves the round trip through a worker. A client never creates a store. */
export interface LocalStoreAccess {
  /** Whether the `store` option or `EVERCREW_STORE` names a store, as opposed to the default file. */
  readonly isConfigured: boolean;
  /** Returns the store if this machine can open it and its id matches. The store stays open until `close`. */
  findById(storeId: string): Promise<StoreReader | undefined>;
  /** Opens the store, whatever its id, for the caller to close. Returns nothing if this machine has no store. */
  open(): Promise<StoreReader | undefined>;
  /** From now on, `open` returns one connection that stays open until `close`. It is for a server's many reads. */
  keepOpen(): void;
  close(): Promise<void>;
}

export interface StoreReader {
  readonly id: string;
  read<Name extends StoreReadName>(name: Name, request: StoreReads[Name][0]): Promise<StoreReads[Name][1]>;
  upload(bytes: Uint8Array, details: UploadDetails): Promise<FileRef>;
  close(): void;
}
