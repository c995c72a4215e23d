// Converts tools made with the Vercel AI SDK to Evercrew tools. They are recognised by their shape, so this module does
// not import the SDK.

import { z } from 'zod';
import { isRecord, type JsonObject } from '../../json/json.js';
import { DefinitionError } from '../definition-error.js';
import { describeDefinition, hasKind } from '../options/check-options.js';
import { runToEnd } from '../run-generator.js';
import { wrapJsonSchema } from '../schema/wrap-json-schema.js';
import { isZodSchema } from '../schema/zod-internals.js';
import { type Tool, tool } from '../tool.js';
import { extractToolOptions, type PrebuiltToolOptions } from './prebuilt-tool-options.js';

/** What the AI SDK's `tool()` and `dynamicTool()` return. */
export interface AiSdkTool<Input = never, Output = unknown> {
  /** The description for the model, if it is a string. Default: the tool's name. */
  description?: unknown;
  /**
   * A zod 4 schema, a Standard Schema with a JSON Schema, or the result of `jsonSchema()` or `zodSchema()`. A JSON
   * Schema without `validate` is checked except for `pattern` and `format`, and not at all if it uses a keyword that
   * zod lacks, such as `if`.
   */
  inputSchema: unknown;
  /** Becomes the tool's `approval`. */
  needsApproval?: unknown;
  /** Becomes the tool's `run`. A tool without `execute` is a definition error. */
  execute?: (input: Input, options: never) => AsyncIterable<Output> | PromiseLike<Output> | Output;
}

type ToolsByName = Readonly<Record<string, AiSdkTool>>;

/**
 * The `tools` option of an agent or task. AI SDK tools have no names of their own, so they are given as the properties
 * of an object: `{ weather }`, or `[priceList, { weather }]`.
 */
export type ToolsOption = readonly (Tool | ToolsByName)[] | ToolsByName;

interface ExecutableAiSdkTool {
  description?: unknown;
  inputSchema: unknown;
  needsApproval?: boolean | ((input: unknown, options: object) => PromiseLike<boolean> | boolean);
  execute(input: unknown, options: object): unknown;
  toModelOutput?(result: object): PromiseLike<ModelOutput> | ModelOutput;
}
type ModelOutput = { type: string; value?: unknown; reason?: string };

// The last condition excludes an object of tools in which one tool happens to be named "inputSchema".
const isAiSdkTool = (value: unknown): value is AiSdkTool =>
  isRecord(value) && 'inputSchema' in value && !(isRecord(value.inputSchema) && 'inputSchema' in value.inputSchema);

/**
 * Converts an AI SDK tool to an Evercrew tool, to use it in an `.action` or to set options such as `effect`. `execute`
 * gets the idempotency key as `toolCallId`, an `abortSignal`, `{ run, idempotencyKey }` as its context, and no
 * `messages`. The result is the text or JSON of `toModelOutput`, if the tool has one, and of a generator the last value
 * counts. A `needsApproval` function spares a call only by returning `false`.
 */
export function aiSdkTool<Input, Output>(
  source: AiSdkTool<Input, Output>,
  options: PrebuiltToolOptions<z.ZodType<Input, Input>, Output> & { name: string },
): Tool<z.ZodType<Input, Input>, Output> {
  const subject = describeDefinition('AI SDK tool', options);
  if (!isAiSdkTool(source)) throw new DefinitionError([`${subject}: expected the result of the AI SDK's tool().`]);
  if (typeof source.execute !== 'function')
    throw new DefinitionError([
      `${subject}: it has no execute, and tools that a provider or a browser runs are not supported.`,
    ]);
  const executable = source as ExecutableAiSdkTool;
  const { needsApproval, description } = executable;
  return tool({
    description: typeof description === 'string' && description.trim() !== '' ? description : options?.name,
    approval:
      typeof needsApproval === 'function'
        ? { when: async (args, context) => needsApproval(args, buildExecutionOptions('', context)) }
        : Boolean(needsApproval),
    ...(extractToolOptions(subject, options, {}, {}) as typeof options),
    input: toZodSchema(subject, executable.inputSchema) as z.ZodType<Input, Input>,
    run: async (input, { signal, ...context }) => {
      const toolCallId = context.idempotencyKey;
      let output = await executable.execute(input, {
        ...buildExecutionOptions(toolCallId, context),
        abortSignal: signal,
      });
      // An AI SDK tool that streams yields its progress first and its result last.
      if (isRecord(output) && Symbol.asyncIterator in output)
        for await (const next of output as AsyncIterable<unknown>) output = next;
      else output = await runToEnd(output, signal);
      return (
        executable.toModelOutput
          ? unwrapModelOutput(await executable.toModelOutput({ toolCallId, input, output }))
          : output
      ) as Output;
    },
  });
}

/**
 * Builds the second argument of `execute` and `needsApproval`. AI SDK 6 reads `experimental_context`, and AI SDK 7
 * reads `context`.
 */
function buildExecutionOptions(toolCallId: string, context: object): object {
  return { toolCallId, messages: [], context, experimental_context: context };
}

/** Converts the result of `toModelOutput` to a tool result. An error or a denial is thrown. */
function unwrapModelOutput({ type, value, reason }: ModelOutput): unknown {
  if (type === 'text' || type === 'json') return value;
  if (type !== 'content') throw new Error(typeof value === 'string' ? value : JSON.stringify(value ?? reason ?? type));
  return (value as { type: string; text?: string }[])
    .map(({ type, text }) => text ?? `[${type}, not shown]`)
    .join('\n');
}

/** A schema from outside zod 4: the result of the AI SDK's `jsonSchema()` or `zodSchema()`, or a Standard Schema. */
interface ForeignSchema {
  jsonSchema?: JsonObject;
  validate?(value: unknown): Promise<{ success: boolean; value?: unknown; error?: unknown }>;
  '~standard'?: {
    jsonSchema?: { input(options: { target: string }): JsonObject };
    validate(value: unknown): Promise<{ value?: unknown; issues?: { message: string }[] }>;
  };
}

function toZodSchema(subject: string, inputSchema: unknown): z.ZodType {
  if (isZodSchema(inputSchema) && typeof inputSchema.safeParseAsync === 'function') return inputSchema;
  const isLazy = typeof inputSchema === 'function' && !('~standard' in inputSchema);
  const {
    jsonSchema,
    validate,
    '~standard': standard,
  } = ((isLazy ? inputSchema() : inputSchema) ?? {}) as ForeignSchema;
  if (standard?.jsonSchema) {
    return wrapJsonSchema(standard.jsonSchema.input({ target: 'draft-07' }), async (args) => {
      const { value, issues } = await standard.validate(args);
      if (issues) throw new Error(issues.map(({ message }) => message).join('; '));
      return value;
    });
  }
  if (!isRecord(jsonSchema) || 'then' in jsonSchema) {
    const remedy =
      "Use zod 4 or the AI SDK's jsonSchema() with a plain object, or wrap a zod 3 schema in its zodSchema().";
    throw new DefinitionError([`${subject}: its inputSchema cannot be read. ${remedy}`]);
  }
  const parse = async (args: unknown): Promise<unknown> => {
    const result = await validate?.(args);
    if (!result?.success) throw result?.error;
    return result.value;
  };
  return wrapJsonSchema(jsonSchema, validate && parse);
}

const isToolsByName = (value: unknown): value is ToolsByName =>
  isRecord(value) && !isAiSdkTool(value) && Object.values(value).every(isAiSdkTool) && !(value instanceof Promise);

const TOOL_ENTRY_HINT = 'expected the result of tool(), or AI SDK tools under their names, as in { weather }';

export const toolsOptionSchema: z.ZodType = z.union(
  [
    z.array(
      z.custom((entry) => hasKind('tool', entry) || isToolsByName(entry), { error: TOOL_ENTRY_HINT, abort: false }),
    ),
    z.custom(isToolsByName),
  ],
  'expected a list of tools, or AI SDK tools under their names, as in { weather }',
);

/** Flattens a `tools` option to a list of Evercrew tools. */
export function toToolList(tools: ToolsOption): readonly Tool[] {
  return [tools]
    .flat()
    .flatMap((entry) =>
      hasKind('tool', entry)
        ? [entry as Tool]
        : Object.entries(entry as ToolsByName).map(([name, source]) => aiSdkTool(source, { name }) as Tool),
    );
}
