// The `knowledge` option of crews and agents: documents that are searched for each prompt.

import { z } from 'zod';
import { is } from './check-options.js';

/**
 * A text, or the path of a file or folder relative to the project. `{tenant}` in a path is replaced by the run's
 * tenant.
 */
export type KnowledgeSource =
  | string
  | {
      /** A file or a folder. */
      path: string;
      /** Marks the source as untrusted, so it taints any agent that is shown a passage. Default: false. */
      untrusted?: boolean;
    }
  | {
      /** The document itself. */
      text: string;
      /** The name by which passages of the text are cited. */
      name?: string;
      untrusted?: boolean;
    };

/** Knowledge sources, with a limit on how much of them goes into a prompt. */
export interface KnowledgeOptions {
  /** The documents. */
  sources: readonly KnowledgeSource[];
  /** The maximum number of tokens of passages in one prompt. Default: 1,500. */
  maxTokens?: number;
}

/** Documents whose most relevant passages are added to an agent's prompt. */
export type Knowledge = readonly KnowledgeSource[] | KnowledgeOptions;

const untrusted = is.flag.optional();
const sourcesSchema = z.array(
  z.union([
    is.text,
    z.strictObject({ path: is.text, untrusted }),
    z.strictObject({ text: is.text, name: is.text.optional(), untrusted }),
  ]),
);

export const knowledgeSchema = z.union(
  [sourcesSchema, z.strictObject({ sources: sourcesSchema, maxTokens: z.int().min(300).optional() })],
  "expected a list such as ['docs', { path: 'faq.pdf' }, { text: '...' }], or { sources, maxTokens } with 300 tokens or more",
);

/** Combines a crew's knowledge with an agent's. The sources add up, and the last `maxTokens` wins. */
export function mergeKnowledge(...layers: (Knowledge | undefined)[]): Required<KnowledgeOptions> {
  const all = layers.map((layer = []): KnowledgeOptions => ('sources' in layer ? layer : { sources: layer }));
  return {
    sources: all.flatMap(({ sources }) => sources),
    maxTokens: all.findLast(({ maxTokens }) => maxTokens)?.maxTokens ?? 1500,
  };
}
