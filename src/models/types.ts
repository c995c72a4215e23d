import type { Json, JsonObject } from '../plan/json.js';

/** Any AI SDK language model, of specification v3 or v4. */
export interface ModelObject {
  readonly specificationVersion: string;
  readonly provider: string;
  readonly modelId: string;
  doGenerate(options: never): PromiseLike<unknown>;
  doStream(options: never): PromiseLike<unknown>;
}

/** A model string such as `openai/gpt-4.1-mini`, or an AI SDK model object. */
export type Llm = string | ModelObject;

/** How a model is asked. A setting that is left out is not sent, so the provider's own default applies. */
export interface ModelSettings {
  /** Higher gives more varied replies. Default: the provider's. */
  temperature?: number;
  /** Samples only from the likeliest tokens that add up to this probability. Default: the provider's. */
  topP?: number;
  /** The most tokens in one reply, reasoning included. Default: the provider's; on Anthropic, the model's largest. */
  maxTokens?: number;
  /** Texts that end a reply. OpenAI's Responses API has no such setting. Default: none. */
  stop?: string[];
  /** Makes sampling repeatable, where the provider can. Default: none. */
  seed?: number;
  /** Above 0, discourages tokens that have appeared at all. Default: the provider's. */
  presencePenalty?: number;
  /** Above 0, discourages tokens by how often they have appeared. Default: the provider's. */
  frequencyPenalty?: number;
  /** Passed to the provider's package as they are, such as `{ openai: { reasoningEffort: 'low' } }`. Default: none. */
  providerOptions?: Record<string, JsonObject>;
}

/** An image or a file: base64 `data`, or a `url` that the provider fetches. */
export type Attachment = { mediaType: string; name?: string } & ({ data: string } | { url: string });

/** `metadata` is whatever the provider needs back on later turns, such as a reasoning signature. */
export type ReplyPart =
  | { type: 'text'; text: string; metadata?: Json }
  | { type: 'reasoning'; text: string; metadata?: Json }
  /** `input` is the argument text as the model wrote it, which need not be JSON. */
  | { type: 'call'; id: string; name: string; input: string; metadata?: Json };

/** One message of a conversation. The store keeps these, so the shape is part of its format. */
export type Message =
  | { role: 'system'; text: string }
  | { role: 'user'; text: string; files?: Attachment[] }
  | { role: 'assistant'; parts: ReplyPart[] }
  | { role: 'tool'; callId: string; name: string; text: string; failed?: boolean };

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

export interface ModelRequest {
  messages: Message[];
  tools: ToolSpec[];
  /** `none` still describes the tools where a provider needs that to read earlier calls. */
  toolChoice: 'auto' | 'none';
  /** A JSON Schema that the reply's text should follow, enforced by the provider where it can. */
  outputSchema?: JsonObject;
  settings: ModelSettings;
  signal: AbortSignal;
  /** Runs when all is ready, just before the request goes out. It may abort `signal`. */
  beforeSend?: () => Promise<void>;
  /** When given, the reply is streamed and each piece of its text is passed here. */
  onText?: (text: string) => void;
}

export interface TokenCount {
  /** All input tokens, cached ones included. */
  inputTokens: number;
  /** All output tokens, reasoning included. */
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  /** The server reported no usage, so the counts are a guess from the length of the text. */
  estimated?: boolean;
}

export interface ModelReply {
  /** Calls have ids that are unique within the reply and never empty. */
  parts: ReplyPart[];
  finish: 'complete' | 'length' | 'filtered';
  tokens: TokenCount;
}

export interface ModelFailure {
  code:
    | 'model_unavailable'
    | 'model_rate_limited'
    | 'model_auth'
    | 'model_quota'
    | 'model_not_found'
    | 'model_context_full'
    | 'model_rejected'
    | 'model_config';
  message: string;
  /** The same request may succeed later. */
  transient: boolean;
  /** How long the provider asked us to wait. */
  retryAfterMs?: number;
}

export type ModelOutcome = { reply: ModelReply } | { failure: ModelFailure };

/** US dollars for a million tokens. */
export interface Price {
  /** For tokens that are sent to the model. */
  input: number;
  /** For tokens that it writes, reasoning included. */
  output: number;
  /** For input that the provider had cached. Default: the `input` price. */
  cacheRead?: number;
  /** For input that it adds to its cache. Default: the `input` price. */
  cacheWrite?: number;
}
