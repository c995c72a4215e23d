// Turns a workflow's request for a tool call into the deployed tool and its final arguments.

import type { z } from 'zod';
import type { Hooks } from '../../define/options/hook-options.js';
import { describeIssues } from '../../define/schema/zod-schemas.js';
import { listStepTools } from '../../define/steps/step-targets.js';
import type { Tool } from '../../define/tool.js';
import { type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';
import { toStrictJson } from '../../json/strict-json.js';
import { throwFailure } from '../../protocol/failure.js';
import { isAgentCaller, type ToolCallRequest } from '../../protocol/operation-payloads.js';
import { DEFAULT_TIMEOUT_MS, type Effect } from '../../protocol/policies.js';
import type { PreparedArguments } from '../../protocol/prepared-arguments.js';
import type { SignedToolPlan } from '../../protocol/requests.js';
import { getTaint } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { resolveAgent } from '../agent/resolve-agent.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { findStep } from '../user-code/find-definitions.js';
import { hasHook, runHooks } from '../user-code/run-hooks.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { toArgumentsJson } from './arguments-json.js';
import { connectTool } from './mcp-tools.js';
import { findWrittenSignature } from './record-schema.js';
import {
  addNewFields,
  findDifferences,
  getArgumentParser,
  isPlainJson,
  parseCopy,
  parseWithDeployedSchema,
  refuseChangedSchema,
  requireDeclaredFields,
} from './schema-change.js';
import { createSchemaSignature, isOwnSignature, SchemaCursor } from './schema-signature.js';

export interface ResolvedToolCall {
  /** `request.tool` is the tool's policy as the run froze it. */
  request: ToolCallRequest & { tool: SignedToolPlan };
  /** The tool as this worker's project defines it. */
  tool: Tool;
  /** The stricter of the frozen and the deployed effect class. */
  effect: Effect;
  /** The role of the calling agent. A step's call has none. */
  agent?: string;
  hooks: (Hooks | undefined)[];
}

export interface PreparedToolCall extends ResolvedToolCall {
  args: ToolArguments;
}

export interface ToolArguments {
  /** As the model or the step wrote them. */
  raw: Json;
  /** After the hooks and the schema. An approver sees this form, and digests cover it. */
  json: JsonObject;
  /** The tool's description when the arguments were stored. An approver is shown both. */
  description?: string;
  /** What the store holds of them. */
  prepared: PreparedArguments;
  /** Gives a fresh copy for the tool's functions. The run waits if the deployed schema would parse them differently. */
  parse(): Promise<unknown>;
}

const EFFECTS_BY_STRICTNESS: Effect[] = ['read', 'idempotent', 'once'];

export function pickStricterEffect(first: Effect, second: Effect): Effect {
  const ranks = [first, second].map((effect) => EFFECTS_BY_STRICTNESS.indexOf(effect));
  return EFFECTS_BY_STRICTNESS[Math.max(...ranks)] ?? 'once';
}

/** Finds the deployed tool. An agent can call only its own tools, and a step only those that it names. */
export async function resolveToolCall(context: OperationContext, request: ToolCallRequest): Promise<ResolvedToolCall> {
  const { by: caller, tool: frozen } = request;
  const resolvedAgent = isAgentCaller(caller) ? await resolveAgent(context, caller.seat) : undefined;
  const tools = isAgentCaller(caller) ? resolvedAgent?.tools : listStepTools(findStep(context, caller));
  const tool = tools?.find(({ name }) => name === frozen.name);
  // No deploy can bring back a tool that its MCP server has dropped, so the agent is told and goes on.
  if (!tool && resolvedAgent?.mcps?.some(({ options }) => frozen.name.startsWith(`${options.name}__`)))
    throwFailure('mcp_error', `The MCP server no longer has the tool ${frozen.name}.`);
  if (!tool)
    refuseOperation(
      `No worker has the tool "${frozen.name}" for ${context.call.source}. The run goes on when one that has it appears.`,
    );
  return {
    request,
    tool: await connectTool(context, tool),
    effect: pickStricterEffect(frozen.effect, tool.effect ?? 'once'),
    agent: isAgentCaller(caller) ? caller.agent : undefined,
    hooks: resolvedAgent?.hooks ?? [context.project.hooks],
  };
}

/**
 * Passes a call's arguments through the `beforeToolCall` hooks and the schema. Unless the call is a plain read, the
 * first result is stored and reused. A hook or a default that varies can therefore not change a call after its approval.
 */
export async function prepareArguments(context: OperationContext, toolCall: ResolvedToolCall): Promise<ToolArguments> {
  const { store, call } = context;
  const { request, tool } = toolCall;
  const { parsedBy } = request.args;
  const written = await store.artifacts.fetch(request.args);
  const recordName = `${call.key}@${call.epoch}/${toCanonicalJson(written)}`;
  const raw = written ?? {};
  const parser = getArgumentParser(tool, context.project.catalogue, parsedBy);
  const applyHooks = (signal: AbortSignal): Promise<Json> =>
    runBeforeToolCallHooks(context, toolCall, raw, recordName, signal);

  let prepared: PreparedArguments | undefined = await store.records.get('arguments', recordName);
  if (!prepared) {
    prepared = await withPreparationLimit(context, tool, async (signal) =>
      parseFirst(context, tool, parser, raw, await applyHooks(signal)),
    );
    prepared.parsedBy = parsedBy;
    if (!isPlainRead(toolCall)) prepared = await store.records.putOnce('arguments', recordName, call.run.key, prepared);
  }
  // Format 1 did not always store the hooks' result, so for its calls the hooks may have to run again.
  const hookResult = prepared.signature ? undefined : () => withPreparationLimit(context, tool, applyHooks);
  return toToolArguments(context, tool, prepared, raw, hookResult);
}

export function withPreparationLimit<Result>(
  { signals }: OperationContext,
  { name }: Tool,
  work: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  return withTimeout(
    signals.interrupted,
    { timeoutMs: DEFAULT_TIMEOUT_MS, what: `Preparing the arguments for ${name}` },
    work,
  );
}

export async function runBeforeToolCallHooks(
  context: OperationContext,
  { tool, agent, hooks }: ResolvedToolCall,
  args: Json,
  key: string,
  signal: AbortSignal,
): Promise<Json> {
  if (!hasHook(hooks, 'beforeToolCall')) return args;
  const callContext = await createCallContext(context, hashKey(key), signal);
  const hookArgument = { ...callContext, tool: tool.name, agent, args: structuredClone(args) as JsonObject };
  return toStrictJson((await runHooks(hooks, 'beforeToolCall', hookArgument)).args, 'args');
}

export function toToolArguments(
  context: OperationContext,
  tool: Tool,
  prepared: PreparedArguments,
  raw: Json = prepared.normal,
  loadHookResult = async (): Promise<Json> => raw,
): ToolArguments {
  const { normal: json, given, original, signature, description, parsedBy } = prepared;
  const parser = getArgumentParser(tool, context.project.catalogue, parsedBy);
  const loadSchemaInput = async (): Promise<Json> => given ?? original ?? loadHookResult();
  let deployedParse: Promise<unknown> | undefined;
  const parse = async (): Promise<unknown> => {
    if (!isOwnSignature(tool.input, signature)) {
      // Another process stored the arguments, perhaps with another version of the schema.
      deployedParse ??= withPreparationLimit(context, tool, () =>
        parseWithDeployedSchema(tool, { normal: json, signature }, loadSchemaInput, parser),
      );
      const fresh = await deployedParse;
      if (isPlainJson(fresh)) return structuredClone(addNewFields(json, fresh));
    } else if (given === undefined) {
      return structuredClone(json);
    }
    return parseAgain(tool, parser, await loadSchemaInput(), json);
  };
  return { raw, json: json as JsonObject, description, prepared, parse };
}

/** Whether the call has no effect and cannot need an approval. */
function isPlainRead({ request, tool, effect }: ResolvedToolCall): boolean {
  return effect === 'read' && !request.tool.approval && !tool.approval && getTaint(request.args).length === 0;
}

export async function parseArguments(tool: Tool, given: unknown, parser: z.ZodType = tool.input): Promise<unknown> {
  const parsed = await parseCopy(parser, given);
  return parsed.success
    ? parsed.data
    : throwFailure('bad_arguments', `The arguments for ${tool.name} are not valid: ${describeIssues(parsed.error)}`);
}

/** `given` is what the hooks made of `raw`. The run waits if a deploy has changed the schema since they were written. */
async function parseFirst(
  context: OperationContext,
  tool: Tool,
  parser: z.ZodType,
  raw: Json,
  given: Json,
): Promise<PreparedArguments> {
  const writtenSignature = await findWrittenSignature(context, tool);
  if (writtenSignature && !isOwnSignature(tool.input, writtenSignature)) {
    const deployed = createSchemaSignature(tool.input, raw);
    requireDeclaredFields(tool, writtenSignature, given);
    if (deployed.transforms !== writtenSignature.transforms) refuseChangedSchema(tool, 'transforms them differently');
    const error = deployed.rules === writtenSignature.rules ? undefined : (await parseCopy(parser, given)).error;
    if (error) refuseChangedSchema(tool, `does not accept them (${describeIssues(error)})`);
  }
  return describeParsed(tool, raw, given, await parseArguments(tool, given, parser));
}

export function describeParsed(tool: Tool, raw: Json, given: Json, parsed: unknown): PreparedArguments {
  const isPlain = isPlainJson(parsed);
  const normal = toArgumentsJson(parsed) ?? {};
  const isUnchanged =
    toCanonicalJson(given) === toCanonicalJson(raw) && toCanonicalJson(given) === toCanonicalJson(normal);
  return {
    normal,
    given: isPlain ? undefined : given,
    original: isPlain && !isUnchanged ? given : undefined,
    signature: createSchemaSignature(tool.input, given),
    description: tool.description,
  };
}

/** The store cannot hold a value such as a `Date`, so such arguments are parsed again from the schema's input. */
async function parseAgain(tool: Tool, parser: z.ZodType, given: Json, stored: Json): Promise<unknown> {
  const parsed = await parseArguments(tool, given, parser);
  if (findDifferences(stored, toArgumentsJson(parsed), given, SchemaCursor.at(tool.input)).length === 0) return parsed;
  return throwFailure(
    'bad_arguments',
    `The schema of ${tool.name} gives other values each time for the same arguments, so the call was not made.`,
  );
}
