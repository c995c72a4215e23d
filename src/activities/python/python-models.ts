// The models of a Python program: those that the worker calls for it, and its own model classes, which Python calls.

import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import pRetry from 'p-retry';
import { applyEndpoint, toModelSettings } from '../../define/crewai/builders/read-llm.js';
import type { LlmOption } from '../../define/options/llm-option.js';
import { EvercrewError } from '../../errors.js';
import type { Json, JsonObject } from '../../json/json.js';
import { callModel } from '../../models/call-model.js';
import type { Llm, Message } from '../../models/model-types.js';
import { calculateCost } from '../../models/prices.js';
import { formatModelName } from '../../models/resolve-model.js';
import { FailureError } from '../../protocol/failure.js';
import type { LlmDescription, TextMessage } from '../../protocol/python-calls.js';
import { hashKey } from '../../security/hash.js';
import { buildCharge, reserveModelCall } from '../agent/spend.js';
import type { OperationContext } from '../operation-context.js';
import { createCallContext } from '../user-code/create-call-context.js';
import type { ModelConnection, ModelMessage } from './python-messages.js';

const RETRIES_IN_TOOL = 3;

type Query = (name: string, args: JsonObject, signal?: AbortSignal) => Promise<Json>;

/** Keys are never stored, so the worker asks the program for them before each call. */
export function buildLlm(llm: LlmDescription, query: Query): LlmOption {
  if (llm.isCustom) return createCustomModel(llm, query);
  return async () => connectModel(llm.model, (await query(llm.function, {})) as unknown as ModelConnection);
}

function connectModel(model: string, { variables, options }: ModelConnection): Llm {
  const given = options.base_url ?? options.api_base ?? options.endpoint ?? undefined;
  // CrewAI reads `BASE_URL`, which other programs set to a path.
  const url = given === variables.BASE_URL && !given?.startsWith('http') ? undefined : given;
  return applyEndpoint(
    model,
    { url, key: options.api_key ?? undefined, version: options.api_version ?? undefined },
    variables,
  );
}

/** The class takes and returns text and reports no usage, so its agent calls tools in text and its tokens are estimated. */
function createCustomModel(llm: LlmDescription, query: Query): LanguageModelV3 {
  const finish = {
    finishReason: { unified: 'stop', raw: undefined },
    usage: {
      inputTokens: { total: undefined, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: undefined, text: undefined, reasoning: undefined },
    },
  } as const;
  const generate = async ({ prompt, abortSignal }: LanguageModelV3CallOptions): Promise<string> => {
    const messages = prompt.map(({ role, content }) => ({
      role,
      content: typeof content === 'string' ? content : content.map(readTextPart).join(''),
    }));
    return (await query(llm.function, { messages }, abortSignal)) as string;
  };
  return {
    specificationVersion: 'v3',
    provider: 'python',
    modelId: llm.model,
    supportedUrls: {},
    doGenerate: async (call) => ({ content: [{ type: 'text', text: await generate(call) }], warnings: [], ...finish }),
    async doStream(call) {
      const parts: LanguageModelV3StreamPart[] = [
        { type: 'text-start', id: 'text' },
        { type: 'text-delta', id: 'text', delta: await generate(call) },
        { type: 'text-end', id: 'text' },
        { type: 'finish', ...finish },
      ];
      return { stream: ReadableStream.from(parts) };
    },
  };
}

function readTextPart(part: { type: string; text?: string }): string {
  if (part.type === 'file')
    throw new EvercrewError('model_rejected', 'A model class of the project cannot be sent files.');
  return part.type === 'text' ? (part.text ?? '') : '';
}

export function toMessage({ role, content: text }: TextMessage): Message {
  if (role === 'assistant') return { role, parts: [{ type: 'text', text }] };
  return { role: role === 'system' ? role : 'user', text };
}

/** The call counts against the run's budgets. It has no receipt of its own, because it is part of the tool's call. */
export async function callModelForTool(
  context: OperationContext,
  { llm: { model: named, settings = {} }, connection, messages, schema }: ModelMessage,
  signal: AbortSignal,
): Promise<string> {
  const { call, worker, project, store } = context;
  const selected = call.run.model ?? worker.model ?? connectModel(named, connection);
  const option = worker.overrides?.replaceModel?.(selected) ?? selected;
  const llm =
    typeof option === 'function' ? await option(await createCallContext(context, hashKey(call.key), signal)) : option;
  const model = formatModelName(llm);
  const request = { messages: messages.map(toMessage), tools: [], outputSchema: schema ?? undefined, signal };
  const askOnce = async () => {
    await reserveModelCall(context, model);
    const outcome = await callModel(llm, {
      ...request,
      toolChoice: 'none',
      settings: toModelSettings(settings),
      folder: worker.folder,
    });
    if ('reply' in outcome) return outcome.reply;
    const { code, message, transient } = outcome.failure;
    throw new FailureError({ code, message, nonRetryable: !transient });
  };
  const { parts, tokens } = await pRetry(askOnce, {
    retries: RETRIES_IN_TOOL,
    signal,
    shouldRetry: ({ error }) => error instanceof FailureError && !error.failure.nonRetryable,
  });
  await store.write(
    await buildCharge(context, model, tokens, await calculateCost(model, tokens, project.prices ?? {})),
  );
  return parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
}
