// Logs an agent's replies and tool results as parts of a streamed run. In any other run these functions do nothing.

import type { Json } from '../../json/json.js';
import type { ParsedReply, ParsedToolCall } from '../../protocol/conversation-types.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { LoggedPart } from '../../protocol/stream-parts.js';
import { hashKey } from '../../security/hash.js';
import { buildPartAppend } from '../../store/part-log.js';
import { formatToolCallId, toToolCallId } from '../../store/tool-call-ids.js';
import type { OperationContext } from '../operation-context.js';
import { hasHook } from '../user-code/run-hooks.js';
import { getModelCallKey } from './ask-model.js';
import type { ResolvedAgent } from './resolve-agent.js';

export const getReplyId = (turn: Omit<TurnRequest, 'turn'>): string => hashKey(getModelCallKey(turn));

/** For the operation of a tool. Returns nothing if no agent made the call. */
export function findToolCallId({ call }: OperationContext): string | undefined {
  return call.run.logsParts && toToolCallId(call.key);
}

export function holdsText({ hooks }: ResolvedAgent, { agent }: Pick<TurnRequest, 'agent'>): boolean {
  return agent.textMode || hasHook(hooks, 'afterModelCall');
}

/** The part is committed with the operation's next write, and at the latest before the operation answers. */
export async function logPart(context: OperationContext, subject: string, part: LoggedPart): Promise<void> {
  const { store, call } = context;
  if (call.run.logsParts) context.deferWrites([await buildPartAppend(store, call.run.key, subject, part)]);
}

export async function logToolResult(
  context: OperationContext,
  toolCallId: string | undefined,
  result: StoredValue,
  failed?: boolean,
): Promise<void> {
  if (toolCallId)
    await logPart(context, toolCallId, { type: 'tool-result', toolCallId, result, failed: failed || undefined });
}

/** Also logs the results that no tool's operation has, such as a coworker's answer. */
export async function logReplyStart(
  context: OperationContext,
  resolved: ResolvedAgent,
  turn: TurnRequest,
): Promise<void> {
  if (!context.call.run.logsParts) return;
  for (const [index, { text, failed }] of turn.additions.filter((addition) => addition.kind === 'result').entries())
    await logToolResult(context, formatToolCallId(context.call.key, turn.turn - 1, index), text, failed);
  if (turn.mode === 'trim' || turn.mode === 'summary') return;
  const start = { reply: getReplyId(turn), source: context.call.source, agent: turn.agent.role };
  await logPart(context, start.reply, {
    type: 'reply-start',
    ...start,
    holdsText: holdsText(resolved, turn) || undefined,
  });
}

export async function logReply(
  context: OperationContext,
  turn: TurnRequest,
  replyText: string,
  parsed: ParsedReply,
): Promise<void> {
  if (!context.call.run.logsParts) return;
  const { artifacts } = context.store;
  const calls = (parsed.kind === 'calls' ? parsed.calls : []).map((call, index) => ({
    call,
    id: formatToolCallId(context.call.key, turn.turn, index),
  }));
  const toolCalls = await Promise.all(
    calls.map(async ({ call, id }) => ({ id, name: call.name, args: await loadArguments(context, call) })),
  );
  // In text mode, all of a reply but its answer is notation.
  const text = turn.agent.textMode
    ? await artifacts.fetchText(parsed.kind === 'answer' ? parsed.answer.raw : {})
    : replyText;
  const reply = getReplyId(turn);
  await logPart(context, reply, { type: 'reply', reply, text, toolCalls });
  for (const { call, id } of calls)
    if (call.kind === 'mistake') await logToolResult(context, id, { value: call.problem }, true);
}

/** Logs an answer that no model call has returned. If the reply's start is logged already, that part stays as it is. */
export async function logAnswer(
  context: OperationContext,
  agent: string,
  answer: { reply: string; text: string; stopped?: true },
): Promise<void> {
  const { reply } = answer;
  await logPart(context, reply, { type: 'reply-start', reply, source: context.call.source, agent });
  await logPart(context, reply, { type: 'reply', ...answer, toolCalls: [] });
}

async function loadArguments({ store: { artifacts } }: OperationContext, call: ParsedToolCall): Promise<Json> {
  if (call.kind === 'delegation') return { coworker: call.coworker, work: await artifacts.fetchText(call.work) };
  return (call.kind === 'tool' && (await artifacts.fetch(call.args))) || {};
}
