// The `memory` and `embedder` options of projects, crews and agents.

import { z } from 'zod';
import { isRecord } from '../../json/json.js';
import type { Llm } from '../../models/model-types.js';
import type { MemoryEntry } from '../../protocol/memory-entries.js';
import type { Awaitable, CallContext } from '../call-context.js';
import { is, type OptionSchemas } from './check-options.js';
import type { Duration } from './duration.js';
import { knowledgeSchema } from './knowledge-options.js';

/** An AI SDK embedding model, such as `openai.embedding('text-embedding-3-small')`. */
export interface Embedder {
  /** The provider's name. Together with `modelId`, it identifies the model that made a stored vector. */
  readonly provider: string;
  /** The provider's name for the model. */
  readonly modelId: string;
  /** The maximum number of texts in one call. */
  readonly maxEmbeddingsPerCall?: PromiseLike<number | undefined> | number | undefined;
  /** Returns one vector for each text. */
  doEmbed(options: {
    values: string[];
    abortSignal?: AbortSignal;
  }): PromiseLike<{ embeddings: number[][]; usage?: { tokens: number } }>;
}

/** Configures what an agent stores in its memory and how entries are recalled. */
export interface MemoryOptions {
  /** The maximum number of tokens of recalled entries in one prompt. It must be at least 300. Default: 1,000. */
  maxTokens?: number;
  /**
   * The weights by which entries are ranked. Without `extract`, importance is 0.8 for a task with `humanInput`, 0.3 for
   * delegated work and otherwise 0.5. Default: relevance 0.7, recency 0.2, importance 0.1.
   */
  weights?: { relevance?: number; recency?: number; importance?: number };
  /** The age at which an entry's recency score has halved. Default: `'30d'`. */
  halfLife?: Duration;
  /** Has a model extract the facts to store from each answer. `true` uses the agent's own model. Default: false. */
  extract?: boolean | Llm;
  /** Agents with the same name and namespace share one memory. Default: the name of the crew or flow. */
  namespace?: string;
}

/** Configures the memory of a crew's agents, and which entries they share. */
export interface CrewMemoryOptions extends MemoryOptions {
  /** Lets the crew's agents recall what the others wrote. Default: false. */
  shared?: boolean;
  /** Called before an entry is shared. Unless it returns true, the entry stays private to its author. */
  gate?(entry: Omit<MemoryEntry, 'id' | 'shared'>, context: CallContext): Awaitable<boolean>;
}

export const embedderSchema = z.custom(
  (embedder) => isRecord(embedder) && typeof embedder.doEmbed === 'function',
  "expected an AI SDK embedding model, such as openai.embedding('text-embedding-3-small')",
);

const weightSchema = z.number().min(0);
const memoryOptionsSchema = z
  .strictObject({
    maxTokens: z.int().min(300),
    weights: z.strictObject({ relevance: weightSchema, recency: weightSchema, importance: weightSchema }).partial(),
    halfLife: is.duration,
    extract: z.union([is.flag, is.llm]),
    namespace: is.name,
  })
  .partial();

const crewMemoryOptionsSchema = memoryOptionsSchema
  .extend({ shared: is.flag.optional(), gate: is.function.optional() })
  .refine(({ shared, gate }) => shared || !gate, 'a gate needs shared: true');

// Accepts a boolean or the options. A union would do the same, but its error would not name the invalid option.
const allowBoolean = (options: z.ZodType): z.ZodType =>
  z.preprocess((value) => (typeof value === 'boolean' ? {} : value), options);

export const agentMemorySchemas: OptionSchemas = {
  memory: allowBoolean(memoryOptionsSchema),
  knowledge: knowledgeSchema,
  embedder: embedderSchema,
};
export const crewMemorySchemas: OptionSchemas = {
  ...agentMemorySchemas,
  memory: allowBoolean(crewMemoryOptionsSchema),
};

/**
 * Returns an agent's effective memory options, or `undefined` if it has no memory. The agent's options override the
 * crew's, and `false` opts out.
 */
export function mergeMemoryOptions(
  crewMemory: boolean | CrewMemoryOptions | undefined,
  agentMemory: boolean | MemoryOptions | undefined,
): CrewMemoryOptions | undefined {
  if (!(agentMemory ?? crewMemory)) return undefined;
  return { ...(typeof crewMemory === 'object' && crewMemory), ...(typeof agentMemory === 'object' && agentMemory) };
}
