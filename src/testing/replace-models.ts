// Puts one model in the place of every model that a project would call.

import type { WorkerOverrides } from '../activities/worker-overrides.js';
import type { Embedder } from '../define/options/memory-options.js';
import type { Project } from '../define/project.js';
import type { Llm } from '../models/model-types.js';
import { formatModelName } from '../models/resolve-model.js';

/** An embedder is a real model too, so with `llm` it is left out unless the test gives one. */
export function replaceModels(llm: Llm | undefined, embedder: Embedder | undefined): WorkerOverrides {
  if (llm === undefined) return embedder ? { replaceEmbedder: () => embedder } : {};
  return {
    // An agent whose model comes from a function has rate limits for each tenant, so it keeps a function.
    replaceModel: (selected) => (typeof selected === 'function' ? () => llm : llm),
    replaceEmbedder: () => embedder,
  };
}

/** A cost budget refuses a model whose price is unknown, so a scripted one is free unless the project prices it. */
export function priceScriptedModel(project: Project, llm: Llm | undefined): Project {
  if (typeof llm !== 'object' || llm.provider !== 'scripted') return project;
  return { ...project, prices: { [formatModelName(llm)]: { input: 0, output: 0 }, ...project.prices } };
}
