import type {
  LanguageModelV3FilePart,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import { isRecord } from '../plan/json.js';
import { toJson } from '../plan/json-value.js';
import type { Attachment, Message, ModelObject, ModelRequest, ReplyPart } from './types.js';

/** Ids travel in history. Some gateways put a reasoning signature of a few kilobytes in them. */
const LONGEST_CALL_ID = 8000;

type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

/**
 * A stored conversation as the AI SDK's prompt. Providers refuse a whole request over one odd earlier message, which
 * would end the run, so whatever a model or tool once said is put in a form that all of them accept.
 */
export function toPrompt(model: ModelObject, request: ModelRequest): LanguageModelV3Prompt {
  const prompt: LanguageModelV3Prompt = [];
  const ids = callIds(model);
  const toolName = (name: string): string =>
    request.tools.some((tool) => tool.name === name) ? name : name.replace(/[^\w-]/g, '_').slice(0, 64) || 'unnamed';
  // Bedrock cannot describe tools without allowing them, and its package then drops the calls and their results.
  const callsAsText = /bedrock/.test(model.provider) && (request.toolChoice === 'none' || request.tools.length === 0);

  for (const message of callsAsText ? request.messages.map(asText) : request.messages) {
    const previous = prompt.at(-1);
    if (message.role === 'assistant') {
      const content = message.parts.flatMap((part): AssistantContent => {
        const providerOptions = (part.metadata ?? undefined) as SharedV3ProviderOptions | undefined;
        if (part.type === 'call') {
          const call = { toolCallId: ids.ofCall(part.id), toolName: toolName(part.name), input: asObject(part.input) };
          return [{ type: 'tool-call', ...call, providerOptions }];
        }
        if (part.type === 'reasoning') return [{ type: 'reasoning', text: part.text, providerOptions }];
        return part.text.trim() === '' ? [] : [{ type: 'text', text: wellFormed(part.text), providerOptions }];
      });
      const said = content.some((part) => part.type !== 'reasoning');
      prompt.push({ role: 'assistant', content: said ? content : [{ type: 'text', text: '(no reply)' }] });
    } else if (message.role === 'tool') {
      const result = {
        type: 'tool-result',
        toolCallId: ids.ofResult(message.callId),
        toolName: toolName(message.name),
        output: { type: message.failed ? 'error-text' : 'text', value: filled(message.text, '(no output)') },
      } as const;
      if (previous?.role === 'tool') previous.content.push(result);
      else prompt.push({ role: 'tool', content: [result] });
    } else if (message.role === 'system' && (previous === undefined || previous.role === 'system')) {
      // Many chat templates take one system message, and only at the start.
      if (previous !== undefined) previous.content += `\n\n${wellFormed(message.text)}`;
      else if (message.text.trim() !== '') prompt.push({ role: 'system', content: wellFormed(message.text) });
    } else {
      const files = message.role === 'user' ? (message.files ?? []) : [];
      const text = { type: 'text', text: filled(message.text, '(no text)') } as const;
      prompt.push({ role: 'user', content: [text, ...files.map((file) => filePart(model, file))] });
    }
  }
  return prompt;
}

/** Gives each call an id that is unique in the conversation, and each result the id of its call. */
function callIds({ provider }: ModelObject): { ofCall(id: string): string; ofResult(id: string): string } {
  const plainOnly = /anthropic|bedrock/.test(provider);
  // After a fallback, the ids are another provider's.
  const longest = provider === 'azure.chat' ? 40 : /\.responses$|bedrock/.test(provider) ? 64 : LONGEST_CALL_ID;
  const taken = new Set<string>();
  const unanswered = new Map<string, string[]>();
  return {
    ofCall(id) {
      const unique = freshCallId(plainOnly ? id.replace(/[^\w-]/g, '_') : id, taken, longest);
      unanswered.set(id, [...(unanswered.get(id) ?? []), unique]);
      return unique;
    },
    ofResult: (id) => unanswered.get(id)?.shift() ?? id,
  };
}

/** `id` if it is usable and not in `taken`, else a new one. Adds the answer to `taken`. */
export function freshCallId(id: string | undefined, taken: Set<string>, longest = LONGEST_CALL_ID): string {
  let fresh = id?.trim() ?? '';
  for (let count = taken.size + 1; fresh === '' || fresh.length > longest || taken.has(fresh); count++)
    fresh = `call_${count}`;
  taken.add(fresh);
  return fresh;
}

function asObject(input: string): Record<string, unknown> {
  try {
    // Too deep a value would overflow the stack when the request is written.
    const value = toJson(JSON.parse(input), '');
    return isRecord(value) ? value : { invalid_arguments: input };
  } catch {
    return input.trim() === '' ? {} : { invalid_arguments: wellFormed(input) };
  }
}

function asText(message: Message): Message {
  if (message.role === 'tool') return { role: 'user', text: `Result of ${message.name}: ${message.text}` };
  if (message.role !== 'assistant') return message;
  const parts = message.parts.map(
    (part): ReplyPart => (part.type === 'call' ? { type: 'text', text: `I called ${part.name}: ${part.input}` } : part),
  );
  return { role: 'assistant', parts };
}

function filePart(model: ModelObject, file: Attachment): LanguageModelV3FilePart {
  const plain = 'url' in file ? new URL(file.url) : file.data;
  const tagged = typeof plain === 'string' ? { type: 'data', data: plain } : { type: 'url', url: plain };
  // Of all that we send, only a file's data differs between the two specifications.
  const data = model.specificationVersion === 'v3' ? plain : (tagged as never);
  return { type: 'file', mediaType: file.mediaType, filename: file.name, data };
}

function filled(text: string, placeholder: string): string {
  return text.trim() === '' ? placeholder : wellFormed(text);
}

/** Half a surrogate pair, as left by cutting a text, is invalid JSON to most providers. */
function wellFormed(text: string): string {
  return text.replace(/\p{Surrogate}/gu, '\uFFFD');
}
