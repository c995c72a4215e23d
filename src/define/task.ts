// The `task()` builder. It validates one task's options. Checks that involve other tasks are in compile/check-crew.ts.

import { z } from 'zod';
import type { TaskOutput } from '../protocol/run-types.js';
import { type Agent, normalizeTools } from './agent.js';
import type { Awaitable, CallContext } from './call-context.js';
import { slugify } from './definition-names.js';
import { checkOptions, describeDefinition, is, type Zod4Schema } from './options/check-options.js';
import type { Duration } from './options/duration.js';
import type { InferOption, ListPlaceholders, Placeholders, UnlessUnion } from './placeholder-types.js';
import type { AsJson } from './schema/as-json.js';
import type { Tool } from './tool.js';
import { type ToolsOption, toolsOptionSchema } from './tools/ai-sdk-tools.js';

/** The context that a task's guardrails, condition and callback receive. */
export interface TaskContext extends CallContext {
  /** The crew's inputs. */
  inputs: Readonly<Record<string, unknown>>;
}

/** What a guardrail function returns. `true` accepts the output, and `false` rejects it. */
export type GuardrailResult<Output = unknown> =
  | boolean
  | {
      /** Whether the output passes. */
      valid: true;
      /** Replaces the task's parsed output. It must fit the schema, whose transforms are not applied again. */
      output?: Output;
    }
  | {
      valid: false;
      /** Why the output was rejected. The agent is shown this text. */
      reason: string;
    };

/** A function that checks or changes a task's output, or a sentence that a model checks the output against. */
export type Guardrail<Output = unknown> =
  | string
  // The function is declared as a method, whose parameters are bivariant, so tasks with different outputs fit one list.
  | { check(output: TaskOutput<Output>, context: TaskContext): Awaitable<GuardrailResult<Output>> }['check'];

// `Stored` is a type parameter because TypeScript 5 treats an interface that applies a conditional type as invariant,
// and tasks with different outputs would then not fit one list.
/** The options of `task()`. `Stored` is the output as functions receive it, after it has been stored as JSON. */
export interface TaskOptions<Output = unknown, Stored = AsJson<Output>> {
  /** The work to do. The description, expected output and file paths may contain `{placeholders}`. */
  description: string;
  /** What a good answer looks like. */
  expectedOutput: string;
  /** A stable name, which keeps runs in flight going when you reword the task. Default: made from the description. */
  name?: string;
  /**
   * The agent that does the task. In a hierarchical crew the option may be left out. If it is set there, this agent is
   * the manager's only coworker for the task.
   */
  agent?: Agent;
  /**
   * The earlier tasks whose outputs are added to the prompt. They are given in this order, and `[]` or `null` gives
   * none. Default: all of them, or none for an async task.
   */
  context?: readonly (Task | string)[] | null;
  /** Tools that replace the agent's tools for this task, including those from MCP servers. */
  tools?: ToolsOption;
  /** The answer must be JSON that fits this schema. */
  output?: Zod4Schema<Output>;
  /** Checks of the output, which run in order. After a rejection the agent answers again, and all checks run again. */
  guardrails?: readonly Guardrail<NoInfer<Stored>>[];
  /** How many times the agent may answer again after a guardrail's rejection. Default: 3. */
  guardrailMaxRetries?: number;
  /** Runs the task in parallel with the tasks that follow, until the next task that is not async. Default: false. */
  asyncExecution?: boolean;
  /** Decides from the previous task's output whether this task runs. If it returns false, the task is skipped. */
  condition?(previous: TaskOutput, context: TaskContext): Awaitable<boolean>;
  /** Runs when the task has finished. It may run again after a crash. */
  callback?(output: TaskOutput<NoInfer<Stored>>, context: TaskContext): unknown;
  /** Has a person approve the answer, or comment on it to get a revision. Default: false. */
  humanInput?: boolean | { expiresIn?: Duration };
  /** Asks for the answer in Markdown. Default: false. */
  markdown?: boolean;
  /** Where to write the output, inside the project's output folder. A parsed output is written as indented JSON. */
  outputFile?: string;
  /**
   * Images and files for the model: paths inside the project's folder, or `https:` or `data:` URLs. An entry that is
   * only a placeholder may also stand for uploads. A URL of unknown type that the worker cannot reach is passed on as a
   * link to an image.
   */
  inputFiles?: readonly string[];
}

/** What `task()` returns. `_Inputs` holds the names of its and its agent's placeholders, for type inference alone. */
export interface Task<Output = unknown, Stored = AsJson<Output>, _Inputs extends string = never>
  extends TaskOptions<Output, Stored> {
  /** Identifies this definition as a task. */
  readonly kind: 'task';
  /** The `name` option, or a name derived from the description. */
  readonly name: string;
  /** The task's tools, with AI SDK tools converted to Evercrew tools. */
  readonly tools?: readonly Tool[];
  /** @internal The output folder to use if the project sets none. The CrewAI loader sets it to the project's root. */
  readonly outputFolder?: string;
}

/** Defines a piece of work for an agent. */
export function task<
  Output = string,
  Description extends string = string,
  Expected extends string = string,
  AgentInputs extends string = never,
  const InputFiles extends readonly string[] | undefined = undefined,
>(
  options: TaskOptions<Output> & {
    description: Description;
    expectedOutput: Expected;
    agent?: Agent<AgentInputs>;
  } & InferOption<'inputFiles', InputFiles>,
): Task<
  NoInfer<Output>,
  AsJson<NoInfer<Output>>,
  Placeholders<Description> | Placeholders<Expected> | ListPlaceholders<UnlessUnion<InputFiles>> | AgentInputs
> {
  const subject = describeDefinition('task', options);
  checkOptions(
    subject,
    options,
    { description: is.text, expectedOutput: is.text },
    {
      name: is.name,
      agent: is.definition('agent'),
      context: z.array(z.union([is.definition('task'), z.string()], 'expected a task or its name')).nullable(),
      tools: toolsOptionSchema,
      output: is.schema,
      guardrails: z.array(z.union([is.function, is.text], 'expected a function or a sentence')),
      guardrailMaxRetries: is.countOrZero,
      asyncExecution: is.flag,
      condition: is.function,
      callback: is.function,
      humanInput: z.union([is.flag, z.strictObject({ expiresIn: is.duration.optional() })]),
      markdown: is.flag,
      outputFile: is.text,
      inputFiles: z.array(is.text),
      kind: z.literal('task'),
    },
  );
  const tools = normalizeTools(subject, options.tools);
  return Object.freeze({ ...options, tools, kind: 'task', name: options.name ?? slugify(options.description) });
}
