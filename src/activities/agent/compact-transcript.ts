// Compacts a conversation that has outgrown its model's context window, by trimming or by summarising. Either way the
// result is a transcript node that replaces all earlier ones. A tool call and its results are kept or dropped together.

import type { Agent } from '../../define/agent.js';
import { fillPlaceholders } from '../../define/placeholders.js';
import { isInlineReasoning, separateReasoning } from '../../models/inline-reasoning.js';
import type { Message, ToolSpec } from '../../models/model-types.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import type { Artifacts } from '../../store/artifacts.js';
import { type TranscriptEntry, type TranscriptNode, toDisplayEntries, toMessage } from '../../store/transcripts.js';
import { truncate } from '../../text.js';
import type { OperationContext } from '../operation-context.js';
import { ModelCallError, type ModelCallSpec } from './ask-model.js';
import { wrapAsData } from './data-tags.js';
import { getReplyText } from './replies/reply-parts.js';
import type { ResolvedAgent } from './resolve-agent.js';
import { loadTranscriptView } from './transcript-view.js';

/** A reply of the model with the tool results and corrections that follow it, or one pinned entry. */
interface Round {
  entries: TranscriptEntry[];
  messages: Message[];
  characters: number;
  /** The system prompt and the current task are pinned, and are never dropped. */
  pinned: boolean;
}

/** Lower than is usual for English prose, so that the estimate errs towards compacting early. */
const CHARACTERS_PER_TOKEN = 3;
const MIN_TRUNCATED_CHARACTERS = 300;
/** The conversation did not fit, so the request for its summary gets only this share of its size. */
const SUMMARY_REQUEST_SHARE = 0.6;

/** Fails as a provider would, but without a request, if the agent declares a `contextWindow` that is too small. */
export function requireFitsContextWindow(agent: Agent, role: string, messages: Message[], tools: ToolSpec[]): void {
  const { contextWindow, settings } = agent;
  if (contextWindow === undefined) return;
  const characters = countCharacters(messages) + JSON.stringify(tools).length;
  const tokens = Math.ceil(characters / CHARACTERS_PER_TOKEN) + (settings?.maxTokens ?? 0);
  if (tokens > contextWindow) {
    throwContextFull(
      `The conversation needs about ${tokens} tokens, and the contextWindow of ${role} is ${contextWindow}.`,
    );
  }
}

/** Drops rounds from the oldest on until the rest fits. If the newest round is too long by itself, it is truncated. */
export async function trimTranscript(
  context: OperationContext,
  { agent, prompts }: ResolvedAgent,
  turn: TurnRequest,
  newEntries: TranscriptEntry[],
): Promise<TranscriptNode> {
  const { previous, rounds } = await loadRounds(context, turn, newEntries);
  const kept = rounds.filter(({ pinned }) => !pinned);
  // A provider does not say by how much a request is too long, so repeated compactions keep less and less.
  const share = 1 / 2 ** Math.max(1, (turn.shrinks ?? 1) - 1);
  const pinnedCharacters = sumCharacters(rounds) - sumCharacters(kept);
  const limit = Math.min(sumCharacters(kept) * share, (getMaxInputCharacters(agent) - pinnedCharacters) / 2);

  const dropped: Round[] = [];
  while (kept.length > 1 && sumCharacters(kept) > limit) dropped.push(...kept.splice(0, 1));
  const [newest] = kept;
  if (newest && sumCharacters(kept) > limit)
    newest.entries = await truncateRound(context.store.artifacts, newest, limit);

  return {
    previous,
    replaces: true,
    entries: replaceRounds(rounds, dropped, prompts.trimmed),
    notice: 'The context was full and was trimmed. From here the model sees:',
  };
}

/** Returns the model call that asks for a summary, which then replaces the rounds that it covers. */
export async function planSummary(
  context: OperationContext,
  { agent, prompts }: ResolvedAgent,
  turn: TurnRequest,
  newEntries: TranscriptEntry[],
): Promise<ModelCallSpec> {
  const { previous, rounds } = await loadRounds(context, turn, newEntries);
  const unpinned = rounds.filter(({ pinned }) => !pinned);
  const newest = unpinned.at(-1);
  const keepsNewest = unpinned.length > 1 && (newest?.characters ?? 0) < sumCharacters(unpinned) / 2;
  const dropped = keepsNewest ? unpinned.slice(0, -1) : unpinned;
  const instructions = keepsNewest ? [] : findPendingInstructions(newest?.entries ?? []);

  const history = formatHistory(
    rounds.filter((round) => round.pinned || dropped.includes(round)),
    SUMMARY_REQUEST_SHARE * Math.min(sumCharacters(rounds), getMaxInputCharacters(agent)),
  );
  const question = fillPlaceholders(prompts.summarise, { history: wrapAsData('conversation', history) });
  return {
    buildPrompt: async () => ({ messages: [{ role: 'user', text: question }], tools: [], toolChoice: 'none' }),
    toTranscriptNode({ parts, finish }) {
      // A refusal is not a summary. Without a summary, the model is only told that earlier work was dropped.
      const summary = finish === 'filtered' ? '' : getReplyText(parts);
      const replacement =
        summary === ''
          ? prompts.trimmed
          : fillPlaceholders(prompts.summary, { summary: wrapAsData('summary', summary) });
      return {
        previous,
        replaces: true,
        entries: [...replaceRounds(rounds, dropped, replacement), ...instructions],
        notice: `The context was full, and the model was asked:\n${question}\n\nFrom here the model sees:`,
      };
    },
  };
}

/** Also stores `newEntries` as the node `previous`, so that people can still read the transcript in full. */
async function loadRounds(
  context: OperationContext,
  turn: TurnRequest,
  newEntries: TranscriptEntry[],
): Promise<{ previous: string; rounds: Round[] }> {
  const { artifacts } = context.store;
  const { entries } = await loadTranscriptView(context, turn.transcript, newEntries);
  const previous = await artifacts.put({ previous: turn.transcript, entries: newEntries } satisfies TranscriptNode);
  const rounds = await groupIntoRounds(artifacts, entries);
  if (rounds.every(({ pinned }) => pinned)) {
    throwContextFull(
      "The task's prompt alone is too long for the model. Give it less context, or use a model with more room.",
    );
  }
  return { previous, rounds };
}

async function groupIntoRounds(artifacts: Artifacts, entries: TranscriptEntry[]): Promise<Round[]> {
  const currentTask = entries.findLast((entry) => entry.role === 'user' && entry.task);
  const rounds: Round[] = [];
  for (const entry of entries) {
    const pinned = entry.role === 'system' || entry === currentTask;
    const message = await toMessage(artifacts, entry);
    let round = rounds.at(-1);
    if (!round || round.pinned || pinned || entry.role === 'assistant') {
      round = { entries: [], messages: [], characters: 0, pinned };
      rounds.push(round);
    }
    round.entries.push(entry);
    round.messages.push(message);
    round.characters += countCharacters([message]);
  }
  return rounds;
}

/** Lists the entries of `rounds`, with one message in place of those that are dropped. */
function replaceRounds(rounds: Round[], dropped: Round[], replacement: string): TranscriptEntry[] {
  return rounds.flatMap((round): TranscriptEntry[] => {
    if (round === dropped[0]) return [{ role: 'user', text: { value: replacement } }];
    return dropped.includes(round) ? [] : round.entries;
  });
}

/** Truncates the tool results and user messages of a round in proportion to their lengths. */
function truncateRound(artifacts: Artifacts, round: Round, limit: number): Promise<TranscriptEntry[]> {
  return Promise.all(
    round.entries.map(async (entry) => {
      if (entry.role === 'system' || entry.role === 'assistant') return entry;
      const text = await artifacts.fetchText(entry.text);
      return { ...entry, text: { value: truncateText(text, (text.length * limit) / round.characters) } };
    }),
  );
}

/** Instructions that follow the last reply, such as a guardrail's reason, must reach the next turn word for word. */
function findPendingInstructions([reply, ...following]: TranscriptEntry[]): TranscriptEntry[] {
  return reply?.role === 'assistant' ? following.filter((entry) => entry.role === 'user' && !entry.wrap) : [];
}

/** Writes rounds as plain text of about `limit` characters, truncating every message in proportion. */
function formatHistory(rounds: Round[], limit: number): string {
  const share = Math.min(1, limit / Math.max(1, sumCharacters(rounds)));
  return rounds
    .flatMap(({ messages }) => messages.map(stripReasoning).flatMap(toDisplayEntries))
    .filter(({ role }) => role !== 'system')
    .map(({ role, name, text }) => `${role}${name ? ` (${name})` : ''}: ${truncateText(text, text.length * share)}`)
    .join('\n\n');
}

/** Reasoning holds guesses, which a summary would pass on as facts. */
function stripReasoning(message: Message): Message {
  if (message.role !== 'assistant') return message;
  return { ...message, parts: separateReasoning(message.parts).filter(({ type }) => type !== 'reasoning') };
}

/** Inline reasoning is not counted, because it is never sent back to the model. */
function countCharacters(messages: readonly Message[]): number {
  const stripInlineReasoning = (message: Message): Message =>
    message.role === 'assistant'
      ? { ...message, parts: message.parts.filter((part) => !isInlineReasoning(part)) }
      : message;
  return messages
    .map(stripInlineReasoning)
    .flatMap(toDisplayEntries)
    .reduce((sum, { text }) => sum + text.length, 0);
}

function sumCharacters(rounds: readonly Round[]): number {
  return rounds.reduce((sum, { characters }) => sum + characters, 0);
}

function getMaxInputCharacters({ contextWindow = Number.POSITIVE_INFINITY, settings }: Agent): number {
  return (contextWindow - (settings?.maxTokens ?? 0)) * CHARACTERS_PER_TOKEN;
}

function truncateText(text: string, characters: number): string {
  return truncate(text, Math.max(MIN_TRUNCATED_CHARACTERS, Math.floor(characters)));
}

function throwContextFull(message: string): never {
  throw new ModelCallError({ code: 'model_context_full', message, transient: false });
}
