// The provider-neutral types of a model call. Messages and replies are stored, so their shape is part of the format.
import type { Json, JsonObject } from '../json/json.js';

/** Any AI SDK language model, of specification v3 or v4. */
export interface ModelObject {
  /** The version of the AI SDK's specification: `v3` or `v4`. */
  readonly specificationVersion: string;
  /** The provider's name. */
  readonly provider: string;
  /** The provider's name for the model. */
  readonly modelId: string;
  /** Generates a whole reply. */
  doGenerate(options: never): PromiseLike<unknown>;
  /** Streams a reply. */
  doStream(options: never): PromiseLike<unknown>;
}

/**
 * A model string such as `openai/gpt-6-luna`, or an AI SDK model object.
 *
 * `openai/...` uses the Responses API, always with `store: false`. With a base URL or on Azure, only GPT 5.4 and later,
 * Codex and Pro models start on that API, and other models start on Chat Completions. If the server refuses, the worker
 * tries the other API and keeps to the one that answered. `openai/responses/...` and `openai/chat/...` fix the API, as
 * do the same forms for `azure`.
 *
 * A base URL without a path gets the provider's usual one, such as `/v1`. `azure/<deployment>` uses the v1 API, and a
 * dated `AZURE_API_VERSION` applies to Chat Completions alone.
 */
export type Llm = string | ModelObject;

/**
 * The settings of a model request. A setting that is left out is not sent, so the provider's own default applies. If
 * the provider's package drops or changes a setting, the worker prints a warning once.
 */
export interface ModelSettings {
  /** A higher temperature gives more varied replies. Default: the provider's. */
  temperature?: number;
  /** Samples only from the likeliest tokens that add up to this probability. Default: the provider's. */
  topP?: number;
  /**
   * The maximum tokens in one reply, reasoning included. Bedrock counts the whole limit against your tokens a minute,
   * so lower it if you are throttled. Default: the provider's; on Anthropic, the model's largest; on Bedrock, 32,000
   * for Claude and 8,192 for other models.
   */
  maxTokens?: number;
  /** Sequences that end a reply. OpenAI's Responses API has no such setting. Default: none. */
  stop?: string[];
  /** Makes sampling repeatable, where the provider can. Default: none. */
  seed?: number;
  /** Above 0, discourages tokens that have appeared at all. Default: the provider's. */
  presencePenalty?: number;
  /** Above 0, discourages tokens by how often they have appeared. Default: the provider's. */
  frequencyPenalty?: number;
  /**
   * Asks Claude to cache the conversation. It works on Anthropic, Bedrock and OpenRouter. The cache lasts five minutes
   * and writing to it costs a quarter more than plain input, so turn it off if the agent's tools take longer. Set
   * `true` for an id without `claude-` in it, such as a Bedrock ARN. A `cacheControl` in `providerOptions` replaces
   * this setting. Default: true for an agent with tools, coworkers or a thread.
   */
  promptCaching?: boolean;
  /**
   * Passed unchanged to the provider's package, such as `{ openai: { reasoningEffort: 'low' } }`.
   * `{ anthropic: { cacheControl: { type: 'ephemeral', ttl: '1h' } } }` keeps Claude's cache for an hour, and
   * `{ azure: { forceReasoning: true } }` says that a deployment with a name of your own reasons. Default: none.
   */
  providerOptions?: Record<string, JsonObject>;
}

/** An image or a file: base64 `data`, or a `url`. */
export type Attachment = {
  /** The media type, such as `image/png`. */
  mediaType: string;
  /** The file's name. */
  name?: string;
} & (
  | {
      /** The content, in base64. */
      data: string;
    }
  | {
      /** The file's URL. The worker downloads the file if the provider cannot. */
      url: string;
    }
);

/** One part of a model's reply. */
export type ReplyPart =
  | {
      /** The kind of part. */
      type: 'text';
      /** The model's text or reasoning. */
      text: string;
      /** Data that the provider needs back on later turns, such as a reasoning signature. */
      metadata?: Json;
    }
  | { type: 'reasoning'; text: string; metadata?: Json }
  | {
      type: 'call';
      /** Pairs the call with its result. */
      id: string;
      /** The tool's name. */
      name: string;
      /** The arguments as the model wrote them, which need not be JSON. */
      input: string;
      metadata?: Json;
    };

/** One message of a conversation, as it is stored in a transcript. */
export type Message =
  | {
      /** The message's author. */
      role: 'system';
      /** The message's text, or a tool's result. */
      text: string;
    }
  | {
      role: 'user';
      text: string;
      /** The images and files attached to the message. */
      files?: Attachment[];
    }
  | {
      role: 'assistant';
      /** The reply's text, reasoning and tool calls, in order. */
      parts: ReplyPart[];
    }
  | {
      role: 'tool';
      /** The id of the call that this result belongs to. */
      callId: string;
      /** The tool's name. */
      name: string;
      text: string;
      /** Whether the text is an error message. */
      failed?: boolean;
    };

export interface ToolSpec {
  name: string;
  description: string;
  inputSchema: JsonObject;
}

export interface ModelRequest {
  messages: Message[];
  tools: ToolSpec[];
  /** `none` forbids calls. The tools are still described to providers that need them to read earlier calls. */
  toolChoice: 'auto' | 'none';
  /** A JSON Schema that the reply's text should follow, enforced by the provider where it can. */
  outputSchema?: JsonObject;
  settings: ModelSettings;
  signal: AbortSignal;
  /** Later requests are likely to begin with these messages, so they are worth caching. */
  continues?: boolean;
  /** The project's folder, from which optional provider packages are resolved. Default: the current one. */
  folder?: string;
  /** Downloads a linked file that the provider cannot fetch. Default: the link is sent anyway. */
  download?: (file: Extract<Attachment, { url: string }>) => Promise<Attachment>;
  /** Runs just before each HTTP request is sent. It may abort `signal`. */
  beforeSend?: () => Promise<void>;
  meter?: RequestMeterHooks;
  /** Receives a warning for each setting that the provider's package changed or left out. */
  onWarning?: (warning: string) => void;
  /** When given, the reply is streamed, and this receives each chunk of its text. */
  onText?: (text: string) => void;
}

/** One call can send several requests. These hooks account for all but the one that completes the reply. */
export interface RequestMeterHooks {
  /** A request failed. `mayBeBilled` means that the model may have processed it anyway. */
  failed(mayBeBilled: boolean): Promise<void>;
  /** The provider paused its reply, and another request will continue it. */
  paused(tokens: TokenCount): Promise<void>;
}

export interface TokenCount {
  /** All input tokens, cached ones included. */
  inputTokens: number;
  /** All output tokens, reasoning included. */
  outputTokens: number;
  cacheReadTokens?: number;
  cacheWriteTokens?: number;
  /** The part of `cacheWriteTokens` that is cached for an hour, which costs more. */
  cacheWriteHourTokens?: number;
  /** The server reported no usage, so the counts are estimated from the length of the text. */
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
  /** The delay before a retry that the provider asked for. */
  retryAfterMs?: number;
}

export type ModelOutcome = { reply: ModelReply } | { failure: ModelFailure };

/** A model's prices, in US dollars per million tokens. */
export interface Price {
  /** The price of input tokens. */
  input: number;
  /** The price of output tokens, reasoning included. */
  output: number;
  /** The price of input tokens read from the provider's cache. Default: the `input` price. */
  cacheRead?: number;
  /** The price of input tokens written to the provider's cache. Default: the `input` price. */
  cacheWrite?: number;
}
