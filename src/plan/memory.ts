/** `result`: part of an answer. `fact`: drawn from one by a model. `advice`: a person's comment in training. */
export const MEMORY_KINDS = ['result', 'fact', 'advice', 'knowledge'] as const;

export type MemoryKind = (typeof MEMORY_KINDS)[number];

export interface MemoryEntry {
  /** Never used again, even once the entry is forgotten. */
  id: number;
  kind: MemoryKind;
  text: string;
  /** The work that it came from, or the headings above a passage. */
  about: string;
  /** The task or step, or the place in a document. */
  source: string;
  /** The people, firms, addresses and codes that it names. */
  entities: string[];
  tenant?: string;
  /** The crew or flow, unless the memory was given another namespace. */
  namespace: string;
  /** The name of the agent that wrote it. */
  agent: string;
  /** The id of the run that wrote it. */
  run: string;
  /** The other agents of the crew can recall it. */
  shared: boolean;
  /** The untrusted sources that its author had read. */
  taint: string[];
  /** From 0 to 1. */
  importance: number;
  /** ISO time. */
  writtenAt: string;
}

/** Picks the entries that meet every field. */
export interface MemoryFilter {
  /** Default: the runs that have no tenant. */
  tenant?: string;
  /** Looks at every tenant. */
  allTenants?: boolean;
  agent?: string;
  run?: string;
  /** Default: all but `knowledge`, unless a whole tenant is being forgotten. */
  kind?: MemoryKind;
  id?: number;
}

export interface MemoryQuery extends MemoryFilter {
  /** Words to search for. Without them, the newest entries come first. */
  text?: string;
  /** Only entries that name this entity. */
  entity?: string;
  limit: number;
}
