// Lets a client read the store's database itself when this machine can reach it. The drivers load on the first read,
// and only if there may be a store. Whenever the store cannot be opened here, the client asks a worker instead.
import { existsSync } from 'node:fs';
import type { ClientSettings } from '../client/client-context.js';
import type { LocalStoreAccess, StoreReader } from '../client/local-services.js';
import { hasErrorCode } from '../client/server-errors.js';
import { resolveCodecs } from '../security/encryption/payload-codecs.js';
import type { OpenStoreOptions } from '../store/store.js';
import { resolveHomeFolder } from '../temporal/home-folder.js';
import { callLocalRuntime, PACKAGE_UNAVAILABLE } from './load-runtime.js';

export class DirectStore implements LocalStoreAccess {
  #shared: Promise<StoreReader | undefined> | undefined;
  #kept: Promise<StoreReader | undefined> | undefined;
  #keepsOpen = false;
  #isClosed = false;
  #isPackageUnavailable = false;

  /** `migrations` is for a store of an earlier format, which a client otherwise refuses to open. */
  constructor(
    private readonly settings: ClientSettings,
    private readonly migrations?: OpenStoreOptions['migrations'],
  ) {}

  get isConfigured(): boolean {
    return Boolean(this.settings.store || process.env.EVERCREW_STORE?.trim());
  }

  async findById(storeId: string): Promise<StoreReader | undefined> {
    if (this.#isClosed) return undefined;
    // A failure to open is not an error, because a worker can still answer the read.
    this.#shared ??= this.#open({ retryReads: true, onOutage: this.settings.onProgress }).catch(() => undefined);
    const store = await this.#shared;
    // The next read tries again: a worker may have created the store by then.
    if (!store) this.#shared = undefined;
    return store?.id === storeId ? store : undefined;
  }

  async open(): Promise<StoreReader | undefined> {
    if (!this.#keepsOpen || this.#isClosed) return this.#open({});
    let store: StoreReader | undefined;
    try {
      store = await (this.#kept ??= this.#open({}));
      return store && { ...store, close: () => {} };
    } finally {
      if (!store) this.#kept = undefined;
    }
  }

  keepOpen(): void {
    this.#keepsOpen = true;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    (await this.#shared)?.close();
    (await this.#kept?.catch(() => undefined))?.close();
  }

  async #open(options: OpenStoreOptions): Promise<StoreReader | undefined> {
    const { settings, migrations } = this;
    const mayExist = this.isConfigured || existsSync(resolveHomeFolder(settings.folder));
    if (!mayExist || this.#isPackageUnavailable) return undefined;
    const { storeCodecs: codecs } = resolveCodecs(settings);
    try {
      const store = await callLocalRuntime(({ openExistingStore }) =>
        openExistingStore(settings, { ...options, codecs, migrations, clock: settings.clock }),
      );
      if (!store) return undefined;
      return {
        id: store.id,
        read: (name, request) => callLocalRuntime(({ readStore }) => readStore(store, name, request)),
        upload: (bytes, details) => callLocalRuntime(() => store.uploads.put(bytes, details)),
        close: () => store.close(),
      };
    } catch (error) {
      if (!hasErrorCode(error, PACKAGE_UNAVAILABLE)) throw error;
      if (this.isConfigured && !this.#isPackageUnavailable)
        settings.onProgress('Reads go through a worker: opening the store needs the installed "evercrew" package.');
      this.#isPackageUnavailable = true;
      return undefined;
    }
  }
}
