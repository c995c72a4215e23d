// The public `client.memory`, which reads and removes memory entries in the store, directly or through a worker.
import { z } from 'zod';
import { checkOptions, is, type OptionSchemas } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import { MEMORY_KINDS, type MemoryEntry, type MemoryFilter } from '../protocol/memory-entries.js';
import type { ClientContext } from './client-context.js';
import { readSharedStore } from './read-shared-store.js';

/** The options of `memory.list()` and `memory.search()`. */
export interface MemoryListOptions extends MemoryFilter {
  /** Only entries that mention this person, company, address or code. */
  entity?: string;
  /** The maximum number of entries, up to 10,000. Default: 50 for `list`, 10 for `search`. */
  limit?: number;
}

/** Selects the entries that `memory.forget()` removes. */
export interface ForgetOptions extends MemoryFilter {
  /** Must be set to remove entries without naming a tenant, agent, run, kind or id. Default: false. */
  all?: boolean;
}

const filterSchemas: OptionSchemas = {
  tenant: is.text,
  allTenants: is.flag,
  agent: is.text,
  run: is.text,
  kind: z.enum(MEMORY_KINDS),
  id: is.count,
};
const listSchemas: OptionSchemas = { ...filterSchemas, entity: is.text, limit: z.int().min(1).max(10_000) };

function checkFilter(subject: string, options: MemoryFilter, schemas: OptionSchemas): void {
  checkOptions(subject, options, {}, schemas);
  if (options.allTenants && options.tenant !== undefined)
    throw new EvercrewError('bad_usage', 'Name one tenant or ask for all tenants, not both.');
}

/** Lists, searches and removes what agents remember. Each call covers one tenant, unless it sets `allTenants`. */
export class Memory {
  readonly #context: ClientContext;

  /** @internal */
  constructor(context: ClientContext) {
    this.#context = context;
  }

  /** Lists entries, newest first. */
  async list(options: MemoryListOptions = {}): Promise<MemoryEntry[]> {
    checkFilter('memory.list', options, listSchemas);
    return (await readSharedStore(this.#context, 'memories', { ...options, limit: options.limit ?? 50 })) ?? [];
  }

  /** Searches entries by keyword, without embeddings, and returns the best matches first. */
  async search(text: string, options: MemoryListOptions = {}): Promise<MemoryEntry[]> {
    if (!is.text.safeParse(text).success) throw new EvercrewError('bad_usage', 'Give some words to search for.');
    checkFilter('memory.search', options, listSchemas);
    return (await readSharedStore(this.#context, 'memories', { ...options, text, limit: options.limit ?? 10 })) ?? [];
  }

  /** Removes entries with their index terms and vectors, and returns how many were removed. */
  async forget(options: ForgetOptions): Promise<number> {
    checkFilter('memory.forget', options, { ...filterSchemas, all: is.flag });
    const { all, ...filter } = options;
    if (!all && (filter.tenant ?? filter.agent ?? filter.run ?? filter.kind ?? filter.id) === undefined) {
      throw new EvercrewError('bad_usage', 'Say what to forget: a tenant, an agent, a run, a kind, an id, or all.');
    }
    return (await readSharedStore(this.#context, 'forget', filter)) ?? 0;
  }
}
