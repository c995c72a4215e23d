// Calls an embedding model. Its requests count against the run's budgets like any other model call.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Embedder } from '../../define/options/memory-options.js';
import { raceWithAbort } from '../../io/abort.js';
import { diagnoseModelError } from '../../models/diagnose-error.js';
import { explainModelFailure } from '../../models/explain-failure.js';
import type { Llm } from '../../models/model-types.js';
import { calculateCost } from '../../models/prices.js';
import { formatModelName } from '../../models/resolve-model.js';
import { throwFailure } from '../../protocol/failure.js';
import { toVector, type Vector } from '../../store/memory/quantized-vector.js';
import { ModelCallError } from '../agent/ask-model.js';
import { buildCharge, reserveModelCall } from '../agent/spend.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { estimateTokens } from './text-chunks.js';

const MAX_BATCH_SIZE = 64;
const MAX_ATTEMPTS = 3;
const EMBED_TIMEOUT_MS = 60_000;
const MAX_BACKOFF_MS = 20_000;

/** Messages name a model by its `provider` and `modelId`, which embedders have too. */
const toLlm = (embedder: Embedder): Llm => embedder as unknown as Llm;

export const getEmbedderName = (embedder: Embedder): string => formatModelName(toLlm(embedder));

export async function getBatchSize(embedder: Embedder): Promise<number> {
  return Math.min(MAX_BATCH_SIZE, (await embedder.maxEmbeddingsPerCall) || MAX_BATCH_SIZE);
}

/** Returns one vector for each text. Throws `ModelCallError` if the embedder stays unavailable. */
export async function embedTexts(
  context: OperationContext,
  embedder: Embedder,
  texts: string[],
  signal: AbortSignal,
): Promise<Vector[]> {
  const size = await getBatchSize(embedder);
  const vectors: Vector[] = [];
  for (let start = 0; start < texts.length; start += size) {
    vectors.push(...(await embedBatch(context, embedder, texts.slice(start, start + size), signal)));
  }
  return vectors;
}

async function embedBatch(
  context: OperationContext,
  embedder: Embedder,
  values: string[],
  signal: AbortSignal,
): Promise<Vector[]> {
  const { store, project } = context;
  const model = getEmbedderName(embedder);
  const { embeddings, usage } = await callEmbedder(context, embedder, values, signal);
  const tokens = { inputTokens: usage?.tokens || estimateTokens(values.join('')), outputTokens: 0 };
  const cost = await calculateCost(model, tokens, project.prices ?? {});
  await store.write(await buildCharge(context, model, tokens, cost));

  const dimensions = embeddings?.[0]?.length ?? 0;
  const isValid = (embedding: number[]): boolean => embedding.length === dimensions && embedding.every(Number.isFinite);
  if (dimensions === 0 || embeddings.length !== values.length || !embeddings.every(isValid)) {
    throwFailure(
      'bad_embedding',
      `The embedder ${model} must return one list of numbers for each text, all of one length.`,
    );
  }
  return embeddings.map(toVector);
}

async function callEmbedder(context: OperationContext, embedder: Embedder, values: string[], signal: AbortSignal) {
  const model = getEmbedderName(embedder);
  // This is not `p-retry`, because the delay comes from the provider's Retry-After header.
  for (let attempt = 1; ; attempt++) {
    const refusal = await context.worker.overrides?.refuseModelCall?.(model, context.call.run.id);
    if (refusal !== undefined) refuseOperation(refusal);
    await reserveModelCall(context, model);
    const timeout = AbortSignal.timeout(EMBED_TIMEOUT_MS);
    const abortSignal = AbortSignal.any([signal, timeout]);
    try {
      return await raceWithAbort(Promise.resolve(embedder.doEmbed({ values, abortSignal })), abortSignal);
    } catch (error) {
      signal.throwIfAborted();
      const diagnosis = timeout.aborted
        ? { code: 'model_unavailable' as const, detail: 'timed out' }
        : diagnoseModelError(error);
      const failure = explainModelFailure(toLlm(embedder), diagnosis);
      if (!failure.transient) throwFailure(failure.code, `The embedder failed. ${failure.message}`);
      if (attempt === MAX_ATTEMPTS || timeout.aborted) throw new ModelCallError(failure);
      await sleep(Math.min(failure.retryAfterMs ?? 250 * attempt, MAX_BACKOFF_MS), undefined, { signal });
    }
  }
}
