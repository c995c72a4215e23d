import type { LanguageModelV3GenerateResult } from '@ai-sdk/provider';
import type { Json } from '../plan/json.js';
import { BrokenReply } from './classify.js';
import { freshCallId } from './prompt.js';
import type { ModelReply, ModelRequest, ReplyPart, TokenCount } from './types.js';

export type Generated = Pick<LanguageModelV3GenerateResult, 'content' | 'finishReason' | 'usage'>;

/** How OpenRouter, vLLM and DeepSeek end a reply that the server, not the model, stopped. */
const BROKEN_OFF = /^(error|abort|aborted|insufficient_system_resource)$/;

/** What a provider generated, as plain data for the store. */
export function toReply({ content, finishReason, usage }: Generated, request: ModelRequest): ModelReply {
  const reason: string = finishReason.unified;
  // Gemini's malformed call is the model's slip, billed like any reply, so it is corrected within the agent's budget.
  const failed = reason === 'error' && finishReason.raw !== 'MALFORMED_FUNCTION_CALL';
  if (failed || reason === 'interrupted' || BROKEN_OFF.test(finishReason.raw ?? '')) {
    throw new BrokenReply(`The reply ended with ${finishReason.raw ?? reason}`);
  }

  if (content.length === 0 && reason === 'other' && finishReason.raw == null) {
    throw new BrokenReply('The reply has neither content nor a reason to end');
  }

  // Some servers number calls from zero in every reply.
  const taken = new Set(request.messages.flatMap((message) => (message.role === 'tool' ? [message.callId] : [])));
  const parts = content.flatMap((part): ReplyPart[] => {
    const metadata = part.providerMetadata && { metadata: JSON.parse(JSON.stringify(part.providerMetadata)) as Json };
    if (part.type === 'text' || part.type === 'reasoning') {
      return part.text === '' && !metadata ? [] : [{ type: part.type, text: part.text, ...metadata }];
    }
    if (part.type !== 'tool-call' || part.providerExecuted || request.toolChoice === 'none') return [];
    const input = part.input?.trim() ? part.input : '{}';
    return [{ type: 'call', id: freshCallId(part.toolCallId, taken), name: part.toolName, input, ...metadata }];
  });

  // Bedrock's package does not know this reason.
  const cutShort = reason === 'length' || finishReason.raw === 'model_context_window_exceeded';
  const finish = cutShort ? 'length' : reason === 'content-filter' ? 'filtered' : 'complete';
  return { parts, finish, tokens: countTokens(usage, request, parts) };
}

function countTokens(usage: Generated['usage'] | undefined, request: ModelRequest, parts: ReplyPart[]): TokenCount {
  const { total: inputTokens, cacheRead, cacheWrite } = usage?.inputTokens ?? {};
  const { total_tokens: total, prompt_tokens: prompt } = usage?.raw ?? {};
  // On Chat Completions, Gemini and xAI count reasoning in the total alone.
  const rest = typeof total === 'number' && typeof prompt === 'number' ? total - prompt : 0;
  const outputTokens = Math.max(usage?.outputTokens?.total ?? 0, rest);
  if (!inputTokens && !outputTokens) {
    // Counting nothing would switch off token and cost budgets.
    const guess = (value: unknown): number =>
      Math.ceil(JSON.stringify(value, (key, inner: unknown) => (key === 'files' ? undefined : inner)).length / 4);
    return { inputTokens: guess([request.messages, request.tools]), outputTokens: guess(parts), estimated: true };
  }
  return {
    inputTokens: inputTokens ?? 0,
    outputTokens,
    ...(cacheRead ? { cacheReadTokens: cacheRead } : {}),
    ...(cacheWrite ? { cacheWriteTokens: cacheWrite } : {}),
  };
}
