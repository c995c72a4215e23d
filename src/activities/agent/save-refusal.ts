// Keeps a model request that a provider has refused, so that a rehearsal takes the same path without asking again.

import type { ModelFailure } from '../../models/model-types.js';
import type { TranscriptNode } from '../../store/transcripts.js';
import type { OperationContext } from '../operation-context.js';
import type { OfferedModelCall } from '../worker-overrides.js';

/** Other failures say something about the provider or the account at that time, and nothing about the request. */
export async function saveRefusal(
  { store: { artifacts, records }, call: { run } }: OperationContext,
  key: string,
  { source, agent, model, settings, messages, tools }: OfferedModelCall,
  { code, message }: ModelFailure,
): Promise<void> {
  if (code !== 'model_context_full' && code !== 'model_rejected') return;
  const request = await artifacts.put({ entries: [], sent: messages, tools } satisfies TranscriptNode);
  const refusal = { source, agent, model, settings, request, error: { code, message } };
  await records.putOnce('refusal', `${run.key}|${key}|${model}`, run.key, refusal);
}
