// Turns a model's reply into what the workflow acts on: tool calls, an answer, or a fault with the correction to send
// back. Nothing that a model can write makes this module throw.

import type { z } from 'zod';
import { normalizeRole } from '../../../define/definition-names.js';
import { fillPlaceholders } from '../../../define/placeholders.js';
import { describeIssues, toJsonSchema } from '../../../define/schema/zod-schemas.js';
import type { ErrorCode } from '../../../errors.js';
import { getOwn, isRecord, type Json, toCanonicalJson } from '../../../json/json.js';
import { toLenientJson } from '../../../json/lenient-json.js';
import { toStrictJson } from '../../../json/strict-json.js';
import { CALL_AS_TEXT } from '../../../models/message-order.js';
import type { ModelReply, ReplyPart, ToolSpec } from '../../../models/model-types.js';
import type { AgentAnswer, AgentPlan, ParsedReply, ParsedToolCall } from '../../../protocol/conversation-types.js';
import type { TurnRequest } from '../../../protocol/operation-payloads.js';
import { hashKey } from '../../../security/hash.js';
import type { Store } from '../../../store/store.js';
import { quoteNames, truncate } from '../../../text.js';
import { parseArguments } from '../../tools/prepare-tool-call.js';
import { hasHook } from '../../user-code/run-hooks.js';
import { isInterruption, toFailure } from '../../user-code/to-failure.js';
import { DELEGATION_SPECS, listOfferedTools, type ResolvedAgent } from '../resolve-agent.js';
import { extractFinalAnswer } from './action-lines.js';
import type { TextCall } from './call-notations.js';
import { parseModelJson, tryParseJson } from './json-in-text.js';
import { getReplyText, MAX_CALLS_PER_REPLY } from './reply-parts.js';
import { type CallParsingOptions, findTextCalls } from './text-calls.js';
import { parseTypedAnswer } from './typed-answer.js';

/** A tool call as the model wrote it. */
type RawCall = Omit<Extract<ReplyPart, { type: 'call' }>, 'type'>;
type DelegationArguments = { coworker: string; context: string; task?: string; question?: string };

const MAX_NAME_LENGTH = 100;
const HOW_TO_QUOTE = 'To show a call without making it, put it in inline code or a block quote in your final answer.';
const UNCLEAR_NATIVE_CALL = `it holds a tool call as text, so nothing was run. To call a tool, reply with the call alone, with valid arguments. ${HOW_TO_QUOTE}`;
const UNCLEAR_ACTION = `it is not clear whether it calls a tool, so nothing was run. To call one, reply with only the Action and Action Input lines. To answer, begin with "Final Answer:". ${HOW_TO_QUOTE}`;

export function getCallParsingOptions(resolved: ResolvedAgent, { agent }: TurnRequest): CallParsingOptions {
  return {
    tools: listOfferedTools(resolved, agent.tools, agent.coworkers),
    textMode: agent.textMode,
    outputSchema: resolved.output && toJsonSchema(resolved.output),
  };
}

export async function parseReply(
  store: Store,
  resolved: ResolvedAgent,
  turn: TurnRequest,
  parts: ReplyPart[],
  finish: ModelReply['finish'],
): Promise<ParsedReply> {
  const { prompts, output } = resolved;
  const options = getCallParsingOptions(resolved, turn);
  const { textMode, tools } = options;
  const toFault = (code: ErrorCode, problem: string, correction?: string): ParsedReply => {
    const value = correction ?? fillPlaceholders(prompts.invalid, { problem });
    return { kind: 'fault', code, problem, correction: { value } };
  };
  if (finish === 'filtered') return toFault('filtered', "the provider's content filter stopped the reply.");

  const text = getReplyText(parts);
  const nativeCalls = parts.filter((part) => part.type === 'call');
  const textCalls = nativeCalls.length > 0 ? undefined : findTextCalls(text, options);
  if (turn.mode === 'answer' && (nativeCalls.length > 0 || textCalls || CALL_AS_TEXT.test(text)))
    return toFault('no_answer', 'it called a tool when it had to answer.', prompts.answerNow);
  if (textCalls && tools.length === 0)
    return toFault('no_answer', 'it calls a tool, and there are none. Give the answer.');

  // Under native tool calling, `toTranscriptParts` has made the clear text calls native. Any that are left come from a
  // hook or from an older transcript, and are not run.
  const calls = textMode && Array.isArray(textCalls) ? assignCallIds(textCalls, turn.turn) : nativeCalls;
  if (calls.length > 0) {
    const parsedCalls = calls.map(async (call, index) => {
      const problem = explainSkippedCall(index, calls.length, finish);
      return problem ? toInvalidCall(call, problem) : parseCall(store, resolved, turn, tools, call);
    });
    return { kind: 'calls', calls: await Promise.all(parsedCalls) };
  }

  if (finish === 'length')
    return toFault('cut_off', 'the reply was cut off at the length limit (settings.maxTokens).', prompts.cutOff);
  if (textCalls) return toFault('no_answer', textMode ? UNCLEAR_ACTION : UNCLEAR_NATIVE_CALL);
  const raw = textMode ? extractFinalAnswer(text) : text;
  if (raw === '') return toFault('empty_reply', 'the reply was empty.', prompts.empty);
  const answer = await parseAnswer(store, raw, output);
  return typeof answer === 'string' ? toFault('bad_output', answer) : { kind: 'answer', answer };
}

/** Returns the stored answer with its parsed value, or a string that says why it does not fit the schema. */
export async function parseAnswer(
  { artifacts }: Store,
  raw: string,
  schema: z.ZodType | undefined,
): Promise<AgentAnswer | string> {
  if (!schema) return { raw: await artifacts.offload(raw) };
  const answer = await parseTypedAnswer(raw, schema);
  if ('problem' in answer) return answer.problem;
  try {
    return { raw: await artifacts.offload(raw), value: await artifacts.offload(toLenientJson(answer.data) ?? null) };
  } catch (error) {
    if (isInterruption(error)) throw error;
    return toFailure(error).message;
  }
}

/** Keeps one call beyond the limit, so that its result can tell the model about the limit. */
function assignCallIds(calls: TextCall[], turnNumber: number): RawCall[] {
  return calls
    .slice(0, MAX_CALLS_PER_REPLY + 1)
    .map((call, index) => ({ id: `call-${turnNumber}${index > 0 ? `-${index}` : ''}`, ...call }));
}

/** Says why a call must not run, whatever its arguments are. Returns nothing if it may run. */
function explainSkippedCall(index: number, callCount: number, finish: ModelReply['finish']): string | undefined {
  if (index >= MAX_CALLS_PER_REPLY)
    return `A reply may hold ${MAX_CALLS_PER_REPLY} calls. This one and any after it were not made.`;
  if (finish === 'complete') return undefined;
  // Servers close the JSON of a truncated call, so it may look valid. The earlier calls may depend on the lost ones.
  return index === callCount - 1
    ? 'The call was cut off at the length limit. Make it shorter.'
    : 'This call was not made, as the reply was cut off at the length limit. Make fewer at once.';
}

async function parseCall(
  store: Store,
  resolved: ResolvedAgent,
  { agent }: TurnRequest,
  offeredTools: readonly ToolSpec[],
  rawCall: RawCall,
): Promise<ParsedToolCall> {
  const name = truncate(rawCall.name, MAX_NAME_LENGTH);
  try {
    const args = parseArgumentsJson(rawCall.input, requireOfferedTool(offeredTools, name).inputSchema);
    const fingerprint = getFingerprint(name, toCanonicalJson(toStrictJson(args, 'The arguments')));
    const call = { id: rawCall.id, name, fingerprint };
    const tool = resolved.tools.find((candidate) => candidate.name === name);
    if (!tool) return { ...call, ...(await parseDelegation(store, name, args, agent.coworkers)) };
    // A `beforeToolCall` hook may still correct the arguments, so with such a hook they are validated only after it.
    if (!hasHook(resolved.hooks, 'beforeToolCall')) await parseArguments(tool, args);
    return { ...call, kind: 'tool', args: await store.artifacts.offload(args) };
  } catch (error) {
    if (isInterruption(error)) throw error;
    return toInvalidCall(rawCall, toFailure(error).message);
  }
}

function requireOfferedTool(offeredTools: readonly ToolSpec[], name: string): ToolSpec {
  const spec = offeredTools.find((tool) => tool.name === name);
  if (spec) return spec;
  const names = quoteNames(offeredTools.map((tool) => tool.name));
  throw new Error(`There is no tool named ${JSON.stringify(name)}. The tools are ${names}.`);
}

/** Throws if the text is not a JSON object. It runs none of the user's code. */
export function parseArgumentsJson(input: string, inputSchema: ToolSpec['inputSchema']): Json {
  // Some models encode the arguments twice.
  const decoded = tryParseJson(input);
  const json = (typeof decoded === 'string' ? decoded : input).trim() || '{}';
  if (!isRecord(tryParseJson(json))) throw new Error('The arguments must be one valid JSON object.');
  return parseModelJson(json, inputSchema);
}

async function parseDelegation(
  { artifacts }: Store,
  name: string,
  args: Json,
  coworkers: AgentPlan['coworkers'],
): Promise<Pick<Extract<ParsedToolCall, { kind: 'delegation' }>, 'kind' | 'coworker' | 'work'>> {
  const parsed = getOwn<{ input: z.ZodType<DelegationArguments> }>(DELEGATION_SPECS, name)?.input.safeParse(args);
  if (!parsed?.success)
    throw new Error(`The arguments for ${name} are not valid: ${parsed ? describeIssues(parsed.error) : ''}`);
  const { coworker: requestedRole, context: background, task, question } = parsed.data;

  // Some models write the role as a list of one.
  const normalizedRole = normalizeRole(requestedRole.replace(/^\s*\[|\]\s*$/g, ''));
  const coworker = coworkers.find(({ role }) => normalizeRole(role) === normalizedRole);
  if (!coworker) {
    const requested = JSON.stringify(truncate(requestedRole, MAX_NAME_LENGTH));
    const roles = quoteNames(coworkers.map(({ role }) => role));
    throw new Error(`There is no coworker ${requested}. The coworkers are ${roles}.`);
  }
  const work = [task ?? question, background].filter(Boolean).join('\n\n');
  return { kind: 'delegation', coworker: coworker.name, work: await artifacts.offload(work) };
}

/** An invalid call is not run. The model gets `problem` as its result. */
function toInvalidCall({ id, name, input }: RawCall, problem: string): ParsedToolCall {
  const fingerprint = getFingerprint(name, input);
  return { id, name: truncate(name, MAX_NAME_LENGTH), fingerprint, kind: 'mistake', problem };
}

/** Equal calls have equal fingerprints, by which the workflow notices an agent that repeats itself. */
function getFingerprint(name: string, args: string): string {
  return hashKey(name, args).slice(0, 12);
}
