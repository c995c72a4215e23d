import { z } from 'zod';
import { is } from './options.js';

/**
 * A file or a folder, relative to the project, or a text. `{tenant}` in a path stands for the run's tenant.
 * `untrusted` marks it as outside content.
 */
export type KnowledgeSource =
  string | { path: string; untrusted?: boolean } | { text: string; name?: string; untrusted?: boolean };

export interface KnowledgeOptions {
  sources: readonly KnowledgeSource[];
  /** How much of them a prompt may hold. Default: 1,500. */
  maxTokens?: number;
}

export type Knowledge = readonly KnowledgeSource[] | KnowledgeOptions;

const untrusted = is.flag.optional();
const isSources = z.array(
  z.union([
    is.text,
    z.strictObject({ path: is.text, untrusted }),
    z.strictObject({ text: is.text, name: is.text.optional(), untrusted }),
  ]),
);

export const isKnowledge = z.union(
  [isSources, z.strictObject({ sources: isSources, maxTokens: z.int().min(300).optional() })],
  "expected a list such as ['docs', { path: 'faq.pdf' }, { text: '...' }], or { sources, maxTokens } with 300 tokens or more",
);

/** An agent knows its crew's sources as well as its own. The last that sets a budget decides it. */
export function joinKnowledge(...given: (Knowledge | undefined)[]): Required<KnowledgeOptions> {
  const all = given.map((one = []): KnowledgeOptions => ('sources' in one ? one : { sources: one }));
  return {
    sources: all.flatMap(({ sources }) => sources),
    maxTokens: all.findLast(({ maxTokens }) => maxTokens)?.maxTokens ?? 1500,
  };
}
