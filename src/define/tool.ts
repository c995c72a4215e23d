// The `tool()` builder, and the part of a tool that goes into a plan: its effect class, approval rule and limits.

import { z } from 'zod';
import { DEFAULT_TIMEOUT_MS, type Effect } from '../protocol/policies.js';
import type { SignedToolPlan } from '../protocol/requests.js';
import { quoteNames } from '../text.js';
import type { Awaitable, CallContext, FileAccess } from './call-context.js';
import { DefinitionError } from './definition-error.js';
import {
  type Approval,
  type ApprovalOption,
  approvalSchemas,
  planReminders,
  planSigners,
} from './options/approval-options.js';
import { checkOptions, describeDefinition, is, type Zod4Schema } from './options/check-options.js';
import { type Duration, toMs } from './options/duration.js';
import type { RunToEnd } from './run-generator.js';
import type { AsJson } from './schema/as-json.js';
import { toJsonSchema } from './schema/zod-schemas.js';

/** The context that a tool's `run` receives along with its arguments. */
export interface ToolContext extends CallContext {
  /** If the tool has a `serviceDeadline`, the time after which the service must refuse this call. */
  deadline?: Date;
}

/** What a tool's `reconcile` returns. */
export type Reconciled<Result = unknown> =
  | {
      /** Whether the service shows that the call took effect. */
      happened: true;
      /** The result to record in place of what `run` would have returned. */
      result?: Result;
    }
  | { happened: false };

/** The options of `tool()`. `Stored` is the result as `undo` receives it, after it has been stored as JSON. */
export interface ToolOptions<Schema extends z.ZodType = z.ZodType, Result = unknown, Stored = unknown> {
  /** The tool's name: up to 64 letters, digits, hyphens and underscores, as providers require. */
  name: string;
  /** Tells the model what the tool does and when to call it. */
  description: string;
  /** An object schema for the arguments. */
  input: Schema;
  /**
   * Makes the call, on a worker. The result is stored as JSON. A generator is run to completion, and its result is what
   * it returns, or else what it yielded last.
   */
  run(args: z.output<Schema>, context: ToolContext & Partial<FileAccess>): Awaitable<Result>;
  /**
   * The effect class, which decides what happens after a crash during a call. A `read` call is repeated, an
   * `idempotent` call is repeated with the same idempotency key, and a `once` call is never repeated automatically.
   * Default: `once`.
   */
  effect?: Effect;
  /** Requires a person to approve each call. Default: false. */
  approval?: boolean | Approval<z.output<Schema>>;
  /**
   * Returns a business key of up to 1,000 characters. Within a tenant, calls with the same key are one effect,
   * whichever run makes them.
   */
  key?(args: z.output<Schema>): string;
  /** Asks the service whether an interrupted `once` call took effect. */
  reconcile?(args: z.output<Schema>, context: CallContext): Awaitable<Reconciled<NoInfer<Result>>>;
  /**
   * Reverses a finished call when its run is undone. It gets the call's arguments and its stored result, and has a
   * receipt and an idempotency key of its own. It is never repeated automatically. Default: the call cannot be undone.
   */
  undo?(args: z.output<Schema>, result: NoInfer<Stored>, context: CallContext & FileAccess): unknown;
  /**
   * Declares that the service refuses a call that arrives more than this long after the call began. `run` receives that
   * time as `deadline`. Once the deadline has passed, `happened: false` from `reconcile` is trusted and the call is
   * made again. Default: none, so a person decides.
   */
  serviceDeadline?: Duration;
  /** Marks the tool's results as untrusted, so they taint whatever derives from them. Default: false. */
  untrusted?: boolean;
  /** Whether a call that derives from untrusted content needs approval. Default: `allow` for `read`, else `ask`. */
  whenTainted?: 'ask' | 'allow';
  /** Makes it a definition error to give the tool to more than one agent. Default: false. */
  exclusive?: boolean;
  /** The time limit for one call. Default: `'10m'`. */
  timeout?: Duration;
  /** Runs the tool on the workers of another task queue, which must share the store. Default: the run's queue. */
  taskQueue?: string;
  /** Runs a quick `read` tool as a local activity, which saves a round trip to the server. Default: false. */
  local?: boolean;
  /**
   * Caches the results of a `read` tool: `true` within a run, or for a duration across a tenant's runs. Default: false.
   */
  cache?: boolean | Duration;
  /**
   * Uses the tool's result, verbatim, as the agent's answer. No further model call is made, and the result must fit any
   * output schema. Default: false.
   */
  resultAsAnswer?: boolean;
  /**
   * The maximum number of calls that agents may make in one crew run or `.agent` step. After that, the model is told to
   * go on without the tool. Default: no limit.
   */
  maxUsageCount?: number;
}

/** All that `tool()` accepts: `ToolOptions`, with an approval that may hold functions and a `run` that may read files. */
export interface FullToolOptions<Schema extends z.ZodType = z.ZodType, Result = unknown, Stored = unknown>
  extends Omit<ToolOptions<Schema, Result, Stored>, 'run' | 'approval'> {
  /**
   * Makes the call, on a worker. The result is stored as JSON. A generator is run to completion, and its result is what
   * it returns, or else what it yielded last.
   */
  run(args: z.output<Schema>, context: ToolContext & FileAccess): Awaitable<Result>;
  /** Requires a person to approve each call. Default: false. */
  approval?: boolean | ApprovalOption<z.output<Schema>>;
}

/** What `tool()` returns. */
export interface Tool<Schema extends z.ZodType = z.ZodType, Result = unknown> extends ToolOptions<Schema, Result> {
  /** Identifies this definition as a tool. */
  readonly kind: 'tool';
}

/** Defines a function that an agent or an `.action` step can call. */
export function tool<Schema extends Zod4Schema, Result>(
  options: FullToolOptions<Schema, Result, AsJson<RunToEnd<Result>>>,
): Tool<Schema, Result> {
  const subject = describeDefinition('tool', options);
  checkOptions(
    subject,
    options,
    {
      name: z.string().regex(/^[A-Za-z_][\w-]{0,63}$/, 'expected up to 64 letters, digits, hyphens and underscores'),
      description: is.text,
      input: is.schema,
      run: is.runFunction,
    },
    {
      effect: z.enum(['read', 'idempotent', 'once']),
      approval: z.unknown(),
      key: is.function,
      reconcile: is.function,
      undo: is.function,
      serviceDeadline: is.duration,
      untrusted: is.flag,
      whenTainted: z.enum(['ask', 'allow']),
      exclusive: is.flag,
      timeout: is.duration,
      taskQueue: is.text,
      local: is.flag,
      cache: z.union([is.flag, is.duration]),
      resultAsAnswer: is.flag,
      maxUsageCount: is.count,
      kind: z.literal('tool'),
    },
  );
  if (options.approval !== undefined && typeof options.approval !== 'boolean')
    checkOptions(`${subject}, approval`, options.approval, {}, approvalSchemas);
  const isRead = options.effect === 'read';
  const { type, properties } = toJsonSchema(options.input);
  const { editable } = typeof options.approval === 'object' ? options.approval : {};
  const fields = Object.keys(properties ?? {});
  const unknownFields =
    typeof editable === 'object' && fields.length > 0 ? editable.filter((name) => !fields.includes(name)) : [];
  const problems = [
    type !== 'object' && 'input must be an object schema, such as z.object({})',
    unknownFields.length > 0 &&
      `approval.editable names ${quoteNames(unknownFields)}, and the arguments are ${quoteNames(fields)}`,
    !isRead && options.cache && "cache needs effect: 'read'",
    !isRead && options.local && "local needs effect: 'read'",
    isRead && options.key && "key is for effects, not for effect: 'read'",
    isRead && options.undo && "undo is for effects, not for effect: 'read'",
    options.local && options.taskQueue && 'a local tool cannot have a taskQueue',
    options.serviceDeadline && !options.reconcile && 'serviceDeadline needs reconcile',
  ].filter((problem) => typeof problem === 'string');
  if (problems.length > 0) throw new DefinitionError(problems.map((problem) => `${subject}: ${problem}.`));
  return Object.freeze({ ...options, kind: 'tool' }) as Tool<Schema, Result>;
}

/** Returns a tool's approval options, or `undefined` if it has none. `approval: true` becomes `{}`. */
export function getApproval({ approval }: Tool): ApprovalOption | undefined {
  return approval === true ? {} : approval || undefined;
}

export function planTool(definition: Tool): SignedToolPlan {
  const approval = getApproval(definition);
  const { name, effect = 'once', untrusted, taskQueue, local, resultAsAnswer, maxUsageCount } = definition;
  return {
    name,
    effect,
    approval: approval && {
      asks: approval.when ? 'sometimes' : 'always',
      expiresInMs: toMs(approval.expiresIn),
      editable: typeof approval.editable === 'object' ? [...approval.editable] : approval.editable || undefined,
      reminders: planReminders(approval),
    },
    signers: approval && planSigners(approval),
    guardsTaint: (definition.whenTainted ?? (effect === 'read' ? 'allow' : 'ask')) === 'ask',
    untrusted,
    timeoutMs: toMs(definition.timeout) ?? DEFAULT_TIMEOUT_MS,
    taskQueue,
    local,
    resultAsAnswer,
    maxUsageCount,
  };
}
