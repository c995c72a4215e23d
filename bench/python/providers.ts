// Translates between the script and the HTTP formats of the providers that projects name.
import type { ServerReply } from '../../test/support/model-server.js';
import type { Schema } from './schemas.js';
import type { Conversation, OfferedTool, Reply } from './script.js';

interface Part {
  type?: string;
  text?: string;
  name?: string;
  functionCall?: { name: string };
}

interface Message extends Part {
  role?: string;
  content?: string | Part[] | null;
  parts?: Part[];
  tool_calls?: { function: { name: string } }[];
}

interface Tool extends OfferedTool {
  function?: Tool;
  functionDeclarations?: Tool[];
  input_schema?: Schema;
  parametersJsonSchema?: Schema;
  parameters_json_schema?: Schema;
}

/** The fields that the script needs from OpenAI's two APIs, Anthropic's and Gemini's. Their names do not collide. */
export interface RequestBody {
  model?: string;
  messages?: Message[];
  contents?: Message[];
  input?: string | Message[];
  system?: string | Part[];
  instructions?: string;
  systemInstruction?: Message;
  tools?: Tool[];
  tool_choice?: string | { type?: string; name?: string; function?: { name: string } };
  response_format?: { json_schema?: { schema: Schema } };
  text?: { format?: { schema?: Schema } };
  output_format?: { schema: Schema };
  output_config?: { format?: { schema: Schema } };
  generationConfig?: { responseSchema?: Schema; responseJsonSchema?: Schema };
}

export function readConversation(body: RequestBody): Conversation {
  const turns = body.messages ?? body.contents ?? body.input ?? [];
  const messages: Message[] = [
    { role: 'system', content: body.system ?? body.instructions ?? body.systemInstruction?.parts },
    ...(typeof turns === 'string' ? [{ role: 'user', content: turns }] : turns),
  ];
  const readTexts = (...roles: string[]) =>
    messages
      .filter(({ role = '' }) => roles.includes(role))
      .flatMap((each) => listParts(each).flatMap(({ text }) => text ?? []));
  const choice = typeof body.tool_choice === 'string' ? { type: body.tool_choice } : body.tool_choice;
  const tools = choice?.type === 'none' ? [] : (body.tools ?? []);
  return {
    prompts: readTexts('system', 'developer', 'user'),
    replies: readTexts('assistant', 'model'),
    called: messages
      .flatMap((message) => [
        message,
        ...listParts(message),
        ...(message.tool_calls ?? []).map((call) => call.function),
      ])
      .flatMap((part: Part) => part.functionCall?.name ?? part.name ?? []),
    tools: tools
      .flatMap((tool) => tool.functionDeclarations ?? tool.function ?? tool)
      .map((tool) => ({
        name: tool.name,
        description: tool.description,
        parameters: tool.parameters ?? tool.input_schema ?? tool.parametersJsonSchema ?? tool.parameters_json_schema,
      })),
    forced: choice?.function?.name ?? choice?.name,
    schema:
      (body.response_format?.json_schema ?? body.text?.format ?? body.output_format ?? body.output_config?.format)
        ?.schema ??
      body.generationConfig?.responseJsonSchema ??
      body.generationConfig?.responseSchema,
  };
}

function listParts({ content, parts }: Message): Part[] {
  return typeof content === 'string' ? [{ text: content }] : (content ?? parts ?? []);
}

/** Only OpenAI's chat completions can be streamed. */
export function writeReply(path: string, { model }: RequestBody, reply: Reply, id: string): ServerReply {
  const isText = 'text' in reply;
  const usage = { input_tokens: 10, output_tokens: 5 };
  if (path.includes('/messages')) {
    const part = isText ? { type: 'text', ...reply } : { type: 'tool_use', id, name: reply.tool, input: reply.args };
    const stop_reason = isText ? 'end_turn' : 'tool_use';
    return { body: { id, type: 'message', role: 'assistant', model, content: [part], stop_reason, usage } };
  }
  if (path.includes(':generateContent')) {
    const part = isText ? reply : { functionCall: { name: reply.tool, args: reply.args } };
    const usageMetadata = { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 };
    return {
      body: { candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }], usageMetadata },
    };
  }
  if (path.includes('/responses')) {
    const item = isText
      ? { type: 'message', role: 'assistant', content: [{ type: 'output_text', ...reply, annotations: [] }] }
      : { type: 'function_call', call_id: id, name: reply.tool, arguments: JSON.stringify(reply.args) };
    const output = [{ id, status: 'completed', ...item }];
    return { body: { id, object: 'response', created_at: 1, status: 'completed', model, output, usage } };
  }
  return isText ? reply : { toolCalls: [{ id, name: reply.tool, args: reply.args }] };
}

export interface EmbeddingRequest {
  model?: string;
  input?: unknown;
  requests?: unknown[];
  dimensions?: number;
}

/** Gives every text the same vector, in OpenAI's format or Gemini's. */
export function writeEmbeddings({ model, input, requests, dimensions }: EmbeddingRequest): ServerReply {
  const length = dimensions ?? (model?.includes('large') ? 3072 : 1536);
  const values = Array.from({ length }, (_, index) => Number(index === 0));
  if (input === undefined) return { body: { embedding: { values }, embeddings: requests?.map(() => ({ values })) } };
  const data = [input].flat().map((_, index) => ({ object: 'embedding', index, embedding: values }));
  return { body: { object: 'list', model, data, usage: { prompt_tokens: 1, total_tokens: 1 } } };
}
