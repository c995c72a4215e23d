// The worker's half of the agent loop. The workflow calls `runTurn` once for each turn, with the digest of the
// transcript so far and whatever is new, such as tool results. The turn asks the model and returns the parsed reply.
// The workflow decides what follows: tool calls, a correction, a retry or the end of the loop.

import { toJsonSchema } from '../../define/schema/zod-schemas.js';
import type { Message, ReplyPart } from '../../models/model-types.js';
import { throwFailure } from '../../protocol/failure.js';
import type { TurnRequest, TurnResult } from '../../protocol/operation-payloads.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { EventDraft } from '../../protocol/run-events.js';
import { NO_USAGE } from '../../protocol/usage.js';
import { hashKey } from '../../security/hash.js';
import type { RecordedReply, TranscriptEntry, TranscriptNode } from '../../store/transcripts.js';
import { truncate } from '../../text.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { saveSpan } from '../save-span.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { hasHook, runHooks } from '../user-code/run-hooks.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { askModel, getModelCallKey, ModelCallError, type ModelCallSpec, type ModelPrompt } from './ask-model.js';
import { planSummary, requireFitsContextWindow, trimTranscript } from './compact-transcript.js';
import { logAnswer, logReply, logReplyStart } from './log-parts.js';
import { deferCallSchemas } from './record-call-schemas.js';
import { getCallParsingOptions, parseAnswer, parseReply } from './replies/parse-reply.js';
import { getReplyText, toTranscriptParts } from './replies/reply-parts.js';
import { listOfferedTools, type ResolvedAgent, resolveAgent } from './resolve-agent.js';
import { formatNullResult, loadTranscriptView, toTranscriptEntries } from './transcript-view.js';

/** How much of a reply the turn's result quotes. A result is a payload, so it is encrypted like any other. */
const SAID_CHARACTERS = 200;

type TurnFunction = (
  context: OperationContext,
  resolved: ResolvedAgent,
  turn: TurnRequest,
  newEntries: TranscriptEntry[],
) => Promise<TurnResult>;

export const runTurn: Operation<'turn'> = async (context, turn) => {
  const resolved = await resolveAgent(context, turn.seat);
  const newEntries = await toTranscriptEntries(context.store, turn, resolved.prompts);
  await logReplyStart(context, resolved, turn);
  try {
    if (turn.mode === 'trim') return await runTrimTurn(context, resolved, turn, newEntries);
    if (turn.mode === 'summary') return await runSummaryTurn(context, resolved, turn, newEntries);
    return await runReplyTurn(context, resolved, turn, newEntries);
  } catch (error) {
    if (!(error instanceof ModelCallError)) throw error;
    // The unanswered messages are saved, so that the `transcript` command shows them even if no reply ever comes.
    const transcript = await context.store.artifacts.put({ previous: turn.transcript, entries: newEntries });
    await saveLatestTranscript(context, turn, transcript);
    return { modelFailure: error.failure };
  }
};

/** The ordinary turn, in which the model calls tools or answers. */
const runReplyTurn: TurnFunction = async (context, resolved, turn, newEntries) => {
  const { reply, spending } = await askAndReport(context, resolved, turn, {
    async buildPrompt(claimContext) {
      const { messages } = await loadTranscriptView(claimContext, turn.transcript, newEntries);
      return buildTurnPrompt(resolved, turn, messages);
    },
    toTranscriptNode(modelReply) {
      const parts = toTranscriptParts(modelReply, getCallParsingOptions(resolved, turn), turn.turn);
      return { previous: turn.transcript, entries: [...newEntries, { role: 'assistant', parts }] };
    },
    beforeRecord: (claimContext, { transcript }) => deferCallSchemas(claimContext, resolved, transcript),
  });
  const { transcript, parts } = await runAfterModelCallHook(context, resolved, turn, reply.transcript);
  const parsedReply = await parseReply(context.store, resolved, turn, parts, reply.finish);
  await logReply(context, turn, getReplyText(parts), parsedReply);
  const said = truncate(getReplyText(parts), SAID_CHARACTERS) || undefined;
  return { said, ...spending, transcript, move: parsedReply };
};

/** Makes room in a full context by dropping old messages. No model is called. */
const runTrimTurn: TurnFunction = async (context, resolved, turn, newEntries) => {
  const { artifacts, spendCounters } = context.store;
  const transcript = await artifacts.put(await trimTranscript(context, resolved, turn, newEntries));
  return { transcript, usage: NO_USAGE, cost: 0, spend: await spendCounters.getSpend(context.call.run.key) };
};

/** Makes room in a full context by having the model summarise old messages. */
const runSummaryTurn: TurnFunction = async (context, resolved, turn, newEntries) => {
  const summaryCall = await planSummary(context, resolved, turn, newEntries);
  const { reply, spending } = await askAndReport(context, resolved, turn, summaryCall);
  return { ...spending, transcript: reply.transcript };
};

function buildTurnPrompt(resolved: ResolvedAgent, { agent, mode }: TurnRequest, messages: Message[]): ModelPrompt {
  const tools = agent.textMode ? [] : listOfferedTools(resolved, agent.tools, agent.coworkers);
  requireFitsContextWindow(resolved.agent, agent.role, messages, tools);
  // A provider that enforces the output schema would leave a text-mode agent no way to write Action lines.
  const mayWriteAction = agent.textMode && mode !== 'answer' && agent.tools.length + agent.coworkers.length > 0;
  const outputSchema = resolved.output && !mayWriteAction ? toJsonSchema(resolved.output) : undefined;
  return { messages, tools, toolChoice: mode === 'answer' ? 'none' : 'auto', outputSchema };
}

/** Asks the model and emits `agent.turn`. `spending` has this turn's usage and cost, and what the whole run has spent. */
async function askAndReport(
  context: OperationContext,
  resolved: ResolvedAgent,
  turn: TurnRequest,
  spec: ModelCallSpec,
) {
  const { value: reply, recorded } = await askModel(context, resolved, turn, {
    ...spec,
    async beforeRecord(claimContext, newReply) {
      await reportTurn(claimContext, turn, newReply, false);
      await spec.beforeRecord?.(claimContext, newReply);
    },
  });
  if (recorded) await reportTurn(context, turn, reply, true);
  const { inputTokens, outputTokens } = reply.tokens;
  const spend = await context.store.spendCounters.getSpend(context.call.run.key);
  return { reply, spending: { usage: { inputTokens, outputTokens, modelCalls: 1 }, cost: reply.cost, spend } };
}

function reportTurn(
  context: OperationContext,
  turn: TurnRequest,
  { transcript, model, cost, tokens: { inputTokens, outputTokens } }: RecordedReply,
  recorded: boolean,
): Promise<void> {
  const payload = {
    agent: turn.agent.role,
    turn: turn.turn,
    model,
    inputTokens,
    outputTokens,
    cost,
    recorded: recorded || undefined,
  };
  // The id depends on the question and not on the reply, so two workers that race for one turn emit one event.
  const event = context.createEvent('agent.turn', payload, hashKey(getModelCallKey(turn)));
  return saveLatestTranscript(context, turn, transcript, [event]);
}

/** Points the conversation's record, from which clients read transcripts, at `transcript`. */
export async function saveLatestTranscript(
  context: OperationContext,
  { conversation, agent }: Pick<TurnRequest, 'conversation' | 'agent'>,
  transcript: string,
  events: EventDraft[] = [],
): Promise<void> {
  const { run, source } = context.call;
  const record = JSON.stringify({ source, agent: agent.role, transcript });
  const statement = await context.store.records.buildPut('conversation', `${run.key}|${conversation}`, run.key, record);
  await context.deferEvents(events, [statement]);
  await saveSpan(context, { kind: 'conversation', transcript });
}

/**
 * Returns the reply at the end of `transcript`, as the hooks leave it. They run after the reply is recorded, so that a
 * hook which throws does not waste a paid call.
 */
async function runAfterModelCallHook(
  context: OperationContext,
  { hooks }: ResolvedAgent,
  turn: TurnRequest,
  transcript: string,
): Promise<{ transcript: string; parts: ReplyPart[] }> {
  const { artifacts } = context.store;
  const node = await artifacts.get<TranscriptNode>(transcript);
  const reply = node.entries.at(-1);
  const parts = reply?.role === 'assistant' ? reply.parts : [];
  if (!hasHook(hooks, 'afterModelCall')) return { transcript, parts };

  const originalText = getReplyText(parts);
  const calls = parts.filter((part) => part.type === 'call');
  const limit = { timeoutMs: DEFAULT_TIMEOUT_MS, what: 'The afterModelCall hook' };
  const { text } = await withTimeout(context.signals.interrupted, limit, async (signal) =>
    runHooks(hooks, 'afterModelCall', {
      ...(await createCallContext(context, hashKey(transcript), signal)),
      agent: turn.agent.role,
      text: originalText,
      toolCalls: calls.map(({ name, input }) => ({ name, input })),
    }),
  );
  if (text === originalText) return { transcript, parts };

  const reasoning = parts.filter(({ type }) => type === 'reasoning');
  const editedParts: ReplyPart[] = [...reasoning, { type: 'text', text }, ...calls];
  const editedTranscript = await artifacts.put({
    ...node,
    entries: [...node.entries.slice(0, -1), { role: 'assistant', parts: editedParts }],
    notice: `A hook changed the next reply, which was:\n${originalText}`,
  } satisfies TranscriptNode);
  await saveLatestTranscript(context, turn, editedTranscript);
  return { transcript: editedTranscript, parts: editedParts };
}

/** Takes the place of a turn after a `resultAsAnswer` tool: its result ends the transcript as the agent's answer. */
export const adoptToolResult: Operation<'adopt'> = async (context, request) => {
  const { store } = context;
  const resolved = await resolveAgent(context, request.seat);
  const text = formatNullResult(request.result) ?? (await store.artifacts.fetchText(request.result));
  const answer = await parseAnswer(store, text, resolved.output);
  if (typeof answer === 'string')
    throwFailure('bad_output', `The result of a resultAsAnswer tool cannot be the answer: ${answer}`);

  const newEntries = await toTranscriptEntries(store, request, resolved.prompts);
  const transcript = await store.artifacts.put({
    previous: request.transcript,
    entries: [...newEntries, { role: 'assistant', parts: [{ type: 'text', text }] }],
    notice: "A tool's result stands as the answer.",
  } satisfies TranscriptNode);
  await saveLatestTranscript(context, request, transcript);
  await logAnswer(context, request.agent.role, { reply: hashKey(context.call.key), text });
  return { answer, transcript };
};
