import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { JsonObject } from '../plan/json.js';
import { toPrompt } from './prompt.js';
import { providerName } from './resolve.js';
import { isStrict, withoutHardPatterns } from './schema.js';
import { portableSchema } from './tool-schema.js';
import type { ModelObject, ModelRequest } from './types.js';

/** A request as the options of `doGenerate` and `doStream`, with each provider's needs met. */
export function callOptions(model: ModelObject, request: ModelRequest): LanguageModelV3CallOptions {
  const { maxTokens, stop, providerOptions, ...sampling } = request.settings;
  const responses = /^(openai|azure)\.responses$/.test(model.provider);
  const chat = model.provider.endsWith('.chat');
  // Ollama and others ignore `tool_choice`. OpenRouter may pass the request to a provider that needs the tools.
  const hideTools = request.toolChoice === 'none' && chat && !model.provider.startsWith('openrouter');
  const tools = hideTools ? [] : request.tools;
  const schema = nativeSchema(model, request);

  const defaults: Record<string, JsonObject> = {};
  // Azure's chat models read their options under OpenAI's name.
  const family = model.provider === 'azure.chat' ? 'openai' : model.provider.replace(/\..*/, '');
  if (responses || chat) {
    defaults[family] = {
      // The conversation is ours to keep: it must outlive whatever the provider retains.
      ...(responses && { store: false }),
      ...(schema && !(schema.type === 'object' && isStrict(schema)) && { strictJsonSchema: false }),
    };
  }
  for (const [name, options] of Object.entries(providerOptions ?? {})) {
    const key = name === providerName(model) ? family : name;
    defaults[key] = { ...defaults[key], ...options };
  }

  return {
    ...sampling,
    prompt: toPrompt(model, request),
    maxOutputTokens: maxTokens,
    stopSequences: stop?.length ? stop : undefined,
    ...(tools.length > 0 && {
      tools: tools.map((tool) => ({
        type: 'function',
        ...tool,
        inputSchema: portableSchema(chat || responses ? withoutHardPatterns(tool.inputSchema) : tool.inputSchema),
        // Left unset, OpenAI's Responses API makes every optional argument required.
        ...(responses && { strict: false }),
      })),
      toolChoice: { type: request.toolChoice },
    }),
    responseFormat: schema && { type: 'json', name: 'answer', schema },
    providerOptions: defaults,
    abortSignal: request.signal,
  };
}

/** The output schema, where this provider can enforce it on this request. */
function nativeSchema(model: ModelObject, request: ModelRequest): JsonObject | undefined {
  if (request.outputSchema === undefined) return undefined;
  const { $schema: _dialect, ...schema } = withoutHardPatterns(request.outputSchema);
  const firstParty = /^((openai|azure)\.responses|anthropic)/.test(model.provider);
  // Elsewhere a response format binds the whole reply, so the model could never call a tool.
  if (!firstParty && request.tools.length > 0 && request.toolChoice !== 'none') return undefined;
  const objectsOnly = firstParty || /^(deepseek|amazon-bedrock)/.test(model.provider);
  return objectsOnly && schema.type !== 'object' ? undefined : schema;
}
