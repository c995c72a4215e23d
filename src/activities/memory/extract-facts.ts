// With `memory: { extract }`, a model picks the facts worth keeping from a piece of work, in place of the whole answer.

import { z } from 'zod';
import { fillPlaceholders } from '../../define/placeholders.js';
import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import type { Llm, ReplyPart } from '../../models/model-types.js';
import type { AgentRef } from '../../protocol/conversation-types.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { MemoryEntry } from '../../protocol/memory-entries.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import { hashKey } from '../../security/hash.js';
import type { TranscriptNode } from '../../store/transcripts.js';
import { truncate } from '../../text.js';
import { askModel, ModelCallError } from '../agent/ask-model.js';
import { wrapAsData } from '../agent/data-tags.js';
import { getReplyText } from '../agent/replies/reply-parts.js';
import { parseTypedAnswer } from '../agent/replies/typed-answer.js';
import type { ResolvedAgent } from '../agent/resolve-agent.js';
import type { OperationContext } from '../operation-context.js';
import { MAX_CHUNK_CHARACTERS } from './text-chunks.js';

export type MemoryContent = Pick<MemoryEntry, 'kind' | 'about' | 'text' | 'entities' | 'importance'>;

const MAX_WORK_CHARACTERS = 24_000;
const EXTRACT_TIMEOUT_MS = 120_000;

const FACTS_SCHEMA = z.object({
  facts: z.array(
    z.object({
      text: z.string().trim().min(1),
      entities: z.array(z.string()).default([]),
      importance: z.number().min(0).max(1).default(0.5),
    }),
  ),
});

/**
 * `llm` is `true` for the agent's own model. The work itself is done, so a failed extraction does not fail the run. It
 * emits `memory.degraded` and returns nothing.
 */
export async function extractFacts(
  context: OperationContext,
  resolved: ResolvedAgent,
  agentRef: AgentRef,
  llm: Llm | true,
  work: string,
): Promise<MemoryContent[] | undefined> {
  const extractor = llm === true ? resolved : { ...resolved, agent: { ...resolved.agent, llm, settings: undefined } };
  try {
    return await parseFacts(await askForFacts(context, extractor, agentRef, work));
  } catch (error) {
    if (!(error instanceof ModelCallError || error instanceof FailureError)) throw error;
    const { code, message } = error.failure;
    await context.emitEvent('memory.degraded', { without: 'extraction', code, message });
    return undefined;
  }
}

/** Returns the text of the model's reply. */
async function askForFacts(
  context: OperationContext,
  extractor: ResolvedAgent,
  agentRef: AgentRef,
  work: string,
): Promise<string> {
  const { prompts, agent } = extractor;
  const text = [
    fillPlaceholders(prompts.extract, { work: wrapAsData('work', truncate(work, MAX_WORK_CHARACTERS)) }),
    prompts.data,
    fillPlaceholders(prompts.schema, { schema: JSON.stringify(toJsonSchema(FACTS_SCHEMA)) }),
  ].join('\n\n');
  // The call poses as a conversation of one turn. `transcript` is used only in the receipt's key, and the `summary`
  // mode keeps the reply from being streamed.
  const turn: TurnRequest = {
    seat: agentRef,
    agent: { role: agent.name, coworkers: [], tools: [], textMode: false, timeoutMs: EXTRACT_TIMEOUT_MS },
    conversation: `${context.call.key}/extract`,
    transcript: hashKey(text),
    additions: [],
    turn: 1,
    mode: 'summary',
  };
  const { value: reply } = await askModel(context, extractor, turn, {
    buildPrompt: async () => ({ messages: [{ role: 'user', text }], tools: [], toolChoice: 'none' }),
    toTranscriptNode: ({ parts }) => ({ entries: [{ role: 'assistant', parts }] }),
  });
  if (reply.finish !== 'complete') throwFailure('bad_output', "The model's reply was cut off, filtered or refused.");
  const { entries } = await context.store.artifacts.get<TranscriptNode>(reply.transcript);
  return getReplyText(entries.flatMap((entry): ReplyPart[] => (entry.role === 'assistant' ? entry.parts : [])));
}

async function parseFacts(replyText: string): Promise<MemoryContent[]> {
  const answer = await parseTypedAnswer(replyText, FACTS_SCHEMA);
  if ('problem' in answer) throwFailure('bad_output', 'The model did not reply with a list of facts.');
  return answer.data.facts.map(({ text, entities, importance }) => ({
    kind: 'fact',
    about: '',
    text: truncate(text, MAX_CHUNK_CHARACTERS),
    entities: entities.slice(0, 16).map((name) => truncate(name, 100)),
    importance,
  }));
}
