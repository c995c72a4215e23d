// The `agent()` builder. It validates the options and freezes them. An agent's prompts and functions are not part of a
// plan: the worker that runs a turn reads them from its own copy of the definition.

import { z } from 'zod';
import type { Llm, ModelSettings } from '../models/model-types.js';
import { quoteNames } from '../text.js';
import { DefinitionError } from './definition-error.js';
import { findDuplicates, slugify } from './definition-names.js';
import { checkOptions, describeDefinition, is } from './options/check-options.js';
import { type Prompts, promptsSchema } from './options/default-prompts.js';
import type { Duration } from './options/duration.js';
import { agentHooksSchema, type Hooks } from './options/hook-options.js';
import type { Knowledge } from './options/knowledge-options.js';
import { type LlmOption, llmOptionSchema } from './options/llm-option.js';
import { agentMemorySchemas, type Embedder, type MemoryOptions } from './options/memory-options.js';
import type { Placeholders } from './placeholder-types.js';
import type { Tool } from './tool.js';
import { type ToolsOption, toolsOptionSchema, toToolList } from './tools/ai-sdk-tools.js';
import { type McpServer, mcpServersSchema } from './tools/mcp-server.js';

/** The options of `agent()`, which takes `AgentOptions<LlmOption>` so that a model may also be a function. */
export interface AgentOptions<Model extends LlmOption = Llm> {
  /** Who the agent is, such as `Pricing analyst`. The role, goal and backstory may contain `{placeholders}`. */
  role: string;
  /** What the agent works towards. */
  goal: string;
  /** What the agent knows, and how it works. */
  backstory: string;
  /**
   * A stable name that survives rewording the role. An agent that runs alone is started by this name. Default: made
   * from the role.
   */
  name?: string;
  /** The tools that the agent may call, up to 128. Default: none. */
  tools?: ToolsOption;
  /**
   * MCP servers whose tools the agent may also call. If one has the same name as one of `tools`, the latter is kept.
   */
  mcps?: readonly McpServer[];
  /** The agent's model, or a function of the run that returns it. Default: the `MODEL` environment variable. */
  llm?: Model;
  /** The model that takes over a task when `llm` fails and retries cannot help. */
  fallbackLlm?: Model;
  /** Settings that are sent with each model call. Default: the provider's own. */
  settings?: ModelSettings;
  /**
   * How the model calls tools. Use `text` for models without native tool calling. There, an answer begins at
   * `Final Answer:` if it has that line, and action lines that follow it or are quoted run nothing. Default: `native`.
   */
  toolCalling?: 'native' | 'text';
  /** Lets the agent delegate work and ask questions of the crew's other agents. Default: false. */
  allowDelegation?: boolean;
  /** The maximum number of rounds of tool calls before the agent must answer. Default: 25. */
  maxIter?: number;
  /** How many times in a row the model is asked to correct an empty, truncated or invalid reply. Default: 2. */
  maxRetryLimit?: number;
  /** How many rounds in a row may have the same calls and results before the agent must answer. Default: 5. */
  maxRepeatedCalls?: number;
  /** The maximum number of model calls a minute, across all runs and workers. Default: no limit. */
  maxRpm?: number;
  /** The time limit for one answer, including tool calls and delegated work. Default: no limit. */
  maxExecutionTime?: Duration;
  /** The time limit for one model call. Default: `'10m'`. */
  timeout?: Duration;
  /**
   * How long a model call is retried while the provider is down or busy. Default: `'15m'`. With a fallback, the first
   * model gets `'30s'` by default and the fallback the 15 minutes.
   */
  retryFor?: Duration;
  /** What happens when the conversation outgrows the model's context window. Default: `summarise`. */
  whenContextFull?: 'summarise' | 'trim' | 'fail';
  /**
   * The model's context window in tokens. Set it for servers that silently truncate a long prompt instead of refusing
   * it. Default: the conversation is shrunk only when the provider refuses it.
   */
  contextWindow?: number;
  /**
   * Adds today's date (UTC) to the prompt. The date stays that of the day on which the conversation began. Default:
   * false.
   */
  injectDate?: boolean;
  /** Lets the agent recall its earlier work, from this run and from others. Default: as its crew says, else false. */
  memory?: boolean | MemoryOptions;
  /** Documents whose most relevant passages are added to the prompt, along with the crew's documents. */
  knowledge?: Knowledge;
  /**
   * An embedding model, which adds semantic search to the keyword search of memory and knowledge. Default: its crew's,
   * else the project's.
   */
  embedder?: Embedder;
  /** Overrides Evercrew's built-in prompt templates. */
  prompts?: Partial<Prompts>;
  /** Hooks around the agent's model calls and tool calls. They run after the project's and the crew's hooks. */
  hooks?: Omit<Hooks, 'beforeKickoff' | 'afterKickoff'>;
}

/** What `agent()` returns. `_Inputs` holds the names of its placeholders, for type inference alone. */
export interface Agent<_Inputs extends string = never> extends AgentOptions {
  /** Identifies this definition as an agent. */
  readonly kind: 'agent';
  /** The `name` option, or a name derived from the role. */
  readonly name: string;
  /** The agent's tools, with AI SDK tools converted to Evercrew tools. */
  readonly tools?: readonly Tool[];
}

/** The names of the two built-in delegation tools, which no user tool may have. */
export const DELEGATION_TOOLS = ['delegate_work_to_coworker', 'ask_question_to_coworker'] as const;

/** The maximum number of tools that providers accept in one request. */
export const MAX_TOOLS = 128;

/** Converts a `tools` option to a list, and throws if the list is too long or repeats a name. */
export function normalizeTools(subject: string, option: ToolsOption | undefined): readonly Tool[] | undefined {
  if (option === undefined) return undefined;
  const tools = toToolList(option);
  if (tools.length > MAX_TOOLS) throw new DefinitionError([`${subject}: tools: expected at most ${MAX_TOOLS}.`]);
  const duplicates = findDuplicates([...DELEGATION_TOOLS, ...tools.map(({ name }) => name)]);
  if (duplicates.length > 0)
    throw new DefinitionError([`${subject}: the tool name ${quoteNames(duplicates)} is already taken.`]);
  return tools;
}

const modelSettingsSchema = z
  .strictObject({
    temperature: z.number(),
    topP: z.number(),
    maxTokens: is.count,
    stop: z.array(z.string()),
    seed: z.int(),
    presencePenalty: z.number(),
    frequencyPenalty: z.number(),
    promptCaching: z.boolean(),
    providerOptions: z.record(z.string(), z.record(z.string(), z.unknown())),
  })
  .partial();

/** Defines an agent, which works in a crew, in a flow's `.agent` step or alone. */
export function agent<Role extends string = string, Goal extends string = string, Backstory extends string = string>(
  options: AgentOptions<LlmOption> & { role: Role; goal: Goal; backstory: Backstory },
): Agent<Placeholders<Role> | Placeholders<Goal> | Placeholders<Backstory>> {
  const subject = describeDefinition('agent', options, 'role');
  checkOptions(
    subject,
    options,
    { role: is.text, goal: z.string(), backstory: z.string() },
    {
      name: is.name,
      tools: toolsOptionSchema,
      mcps: mcpServersSchema,
      llm: llmOptionSchema,
      fallbackLlm: llmOptionSchema,
      settings: modelSettingsSchema,
      toolCalling: z.enum(['native', 'text']),
      allowDelegation: is.flag,
      maxIter: is.count,
      maxRetryLimit: is.countOrZero,
      maxRepeatedCalls: z.int().min(2),
      maxRpm: is.count,
      maxExecutionTime: is.duration,
      timeout: is.duration,
      retryFor: is.duration,
      whenContextFull: z.enum(['summarise', 'trim', 'fail']),
      contextWindow: is.count,
      injectDate: is.flag,
      ...agentMemorySchemas,
      prompts: promptsSchema,
      hooks: agentHooksSchema,
      kind: z.literal('agent'),
    },
  );
  const tools = normalizeTools(subject, options.tools);
  return Object.freeze({ ...options, tools, kind: 'agent', name: options.name ?? slugify(options.role) }) as Agent;
}
