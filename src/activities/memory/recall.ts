// Finds the knowledge passages, memories and trainer's advice that go before an agent's first prompt. The search runs
// under a receipt, so a retry or a fork gets the same prompt, and with it the replies that are already recorded.

import type { Prompts } from '../../define/options/default-prompts.js';
import { toMs } from '../../define/options/duration.js';
import { fillPlaceholders } from '../../define/placeholders.js';
import type { AgentPlan, AgentRef } from '../../protocol/conversation-types.js';
import { taintError } from '../../protocol/failure.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import { joinTaint } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import type { StoredMemoryEntry } from '../../store/memory/memories.js';
import { type MemoryMatch, type MemorySearch, searchMemories } from '../../store/memory/search-memories.js';
import { truncate } from '../../text.js';
import { wrapAsData } from '../agent/data-tags.js';
import type { PromptData } from '../agent/initial-prompt.js';
import type { ResolvedAgent } from '../agent/resolve-agent.js';
import type { OperationContext } from '../operation-context.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { screenHandoffs } from '../taint/handoff-gate.js';
import { embedQuery } from './embed-query.js';
import type { KnowledgeDocument } from './find-documents.js';
import { indexKnowledge } from './index-knowledge.js';
import { type MemoryConfig, resolveMemoryConfig } from './memory-config.js';
import { fitToTokenBudget, isRelevant, rankMatches } from './rank-matches.js';

const DEFAULT_WEIGHTS = { relevance: 0.7, recency: 0.2, importance: 0.1 };
/** This many of the current run's newest entries are considered, whether or not they match. */
const SHORT_TERM_ENTRIES = 4;
const MAX_ADVICE_ENTRIES = 100;
const MAX_ADVICE_TOKENS = 2000;
const MAX_QUERY_CHARACTERS = 8000;
const MAX_ABOUT_CHARACTERS = 300;

/** The recall's receipt holds a list of these. */
interface RecalledEntry {
  kind: 'memory' | 'knowledge' | 'advice';
  /** The source by which the entry is cited. */
  from: string;
  text: string;
  taint: string[];
}

export interface RecallResult {
  /** The text that goes before the first user message. */
  text: string;
  taint: string[];
  /** Present if the agent's answer is to be saved as a memory. */
  memory?: AgentPlan['memory'];
}

export async function recallMemories(
  context: OperationContext,
  resolved: ResolvedAgent,
  agentRef: AgentRef,
  promptData: PromptData,
): Promise<RecallResult> {
  const config = resolveMemoryConfig(context, resolved, agentRef);
  if (!config) return { text: '', taint: [] };
  const advice = await context.store.memories.listNewest(config.partitions.advice, MAX_ADVICE_ENTRIES);
  if (!config.memory && config.knowledge.sources.length === 0 && advice.length === 0) return { text: '', taint: [] };

  const work =
    agentRef.as === 'task' && resolved.task ? promptData.fillInputs(resolved.task.description) : promptData.subject;
  const query = truncate(work.trim(), MAX_QUERY_CHARACTERS);
  const key = `${context.call.key}/recall/${hashKey(config.partitions.own, query)}`;
  const options = { key, what: 'Recalling memory and knowledge', timeoutMs: DEFAULT_TIMEOUT_MS };
  const { value: entries } = await withReceipt<RecalledEntry[]>(context, options, async ({ context, signal }) => [
    ...(await searchKnowledgeAndMemory(context, config, query, promptData, signal)),
    // The newest advice wins the budget, and is then listed last.
    ...fitToTokenBudget(advice.map(toUnrankedMatch), MAX_ADVICE_TOKENS).reverse().map(formatAdvice),
  ]);

  await reportRecall(context, config, entries);
  const taint = await screenEntries(context, resolved, entries);
  return {
    text: buildRecallPrompt(resolved.prompts, entries),
    taint,
    memory: config.memory && { about: truncate(query.replace(/\s+/g, ' '), MAX_ABOUT_CHARACTERS) },
  };
}

async function searchKnowledgeAndMemory(
  context: OperationContext,
  config: MemoryConfig,
  query: string,
  promptData: PromptData,
  signal: AbortSignal,
): Promise<RecalledEntry[]> {
  const { memories } = context.store;
  const documents = await indexKnowledge(context, config, signal);
  // The knowledge partition also holds other agents' documents and old versions, so the search is limited to these ids.
  const passageIds = new Set(await memories.listIdsInDocuments([...documents.keys()]));
  const knowledgeSearch = { partitions: [config.partitions.knowledge], text: query, onlyIds: passageIds };
  const memorySearch = { partitions: listMemoryPartitions(config), text: query };

  // A search with nothing to find is skipped, which may save a call to the embedder.
  const searches: MemorySearch[] = [];
  if (passageIds.size > 0) searches.push(knowledgeSearch);
  if ((await memories.countEntries(listMemoryPartitions(config))) > 0) searches.push(memorySearch);
  const embedding =
    config.embedder && query !== '' && searches.length > 0
      ? await embedQuery(context, config.embedder, query, searches, signal)
      : undefined;
  const runSearch = async (search: MemorySearch): Promise<MemoryMatch[]> =>
    searches.includes(search) ? searchMemories(memories, { ...search, embedding }) : [];

  const passages = fitToTokenBudget((await runSearch(knowledgeSearch)).filter(isRelevant), config.knowledge.maxTokens);
  const selected = await selectMemories(context, config, await runSearch(memorySearch), promptData);
  return [
    ...passages.map(({ entry }) => formatPassage(entry, documents.get(entry.document ?? '') as KnowledgeDocument)),
    ...selected.map(({ entry }) => formatMemory(entry, config.origin.run)),
  ];
}

function listMemoryPartitions({ memory, partitions }: MemoryConfig): string[] {
  if (!memory) return [];
  return memory.shared ? [partitions.own, partitions.shared] : [partitions.own];
}

/** Ranks the matches with this run's newest entries, leaving out those that the task's context already shows. */
async function selectMemories(
  { store }: OperationContext,
  config: MemoryConfig,
  matches: MemoryMatch[],
  { taskContext }: PromptData,
): Promise<MemoryMatch[]> {
  const { memory, origin } = config;
  const shortTerm = await store.memories.listWrittenBy(origin.run, listMemoryPartitions(config), SHORT_TERM_ENTRIES);
  const candidates = [...matches, ...shortTerm.map(toUnrankedMatch)].filter(
    ({ entry }) => !taskContext.some(({ text }) => text.includes(entry.text)),
  );
  const ranked = rankMatches(candidates, {
    weights: { ...DEFAULT_WEIGHTS, ...memory?.weights },
    halfLifeMs: toMs(memory?.halfLife ?? '30d'),
    now: store.clock.now(),
    run: origin.run,
  });
  return fitToTokenBudget(ranked, memory?.maxTokens ?? 1000);
}

async function reportRecall(
  context: OperationContext,
  { origin }: MemoryConfig,
  entries: RecalledEntry[],
): Promise<void> {
  if (entries.length === 0) return;
  const { memories, passages, advice } = groupByKind(entries);
  const counts = { memories: memories.length, passages: passages.length, advice: advice.length };
  await context.emitEvent('memory.recalled', { agent: origin.agent, ...counts });
}

/** Checks the entries for injected instructions, and returns their taint. Advice is exempt, as it instructs. */
async function screenEntries(
  context: OperationContext,
  { tools }: ResolvedAgent,
  entries: RecalledEntry[],
): Promise<string[]> {
  const handoffs = entries.flatMap(({ kind, from, text }) => (kind === 'advice' ? [] : [{ kind, from, text }]));
  const storedTaint = joinTaint(...entries.map(({ taint }) => taint));
  const flaggedTaint = await screenHandoffs(context, handoffs, tools).catch((error: unknown) => {
    throw taintError(error, storedTaint);
  });
  return joinTaint(flaggedTaint, storedTaint);
}

function buildRecallPrompt(prompts: Prompts, entries: RecalledEntry[]): string {
  const { memories, passages, advice } = groupByKind(entries);
  const wrapAll = (group: RecalledEntry[]): string => group.map(({ from, text }) => wrapAsData(from, text)).join('\n');
  const sections = [
    passages.length > 0 && fillPlaceholders(prompts.knowledge, { passages: wrapAll(passages) }),
    memories.length > 0 && fillPlaceholders(prompts.memory, { memories: wrapAll(memories) }),
    passages.length + memories.length > 0 && prompts.data,
    advice.length > 0 && fillPlaceholders(prompts.advice, { advice: advice.map(({ text }) => text).join('\n') }),
  ];
  return sections.map((section) => (section ? `${section}\n\n` : '')).join('');
}

function groupByKind(entries: RecalledEntry[]): Record<'memories' | 'passages' | 'advice', RecalledEntry[]> {
  return {
    memories: entries.filter(({ kind }) => kind === 'memory'),
    passages: entries.filter(({ kind }) => kind === 'knowledge'),
    advice: entries.filter(({ kind }) => kind === 'advice'),
  };
}

const toUnrankedMatch = (entry: StoredMemoryEntry): MemoryMatch => ({ entry, relevance: 0 });

function formatPassage(
  { about, text, source }: StoredMemoryEntry,
  { name, untrusted }: KnowledgeDocument,
): RecalledEntry {
  const taint = untrusted ? [truncate(`knowledge ${name}`, 200)] : [];
  return { kind: 'knowledge', from: `${name}, ${source}`, text: `${about}\n${text}`.trim(), taint };
}

function formatMemory(
  { id, agent, about, text, taint, run, writtenAt }: StoredMemoryEntry,
  currentRun: string,
): RecalledEntry {
  const from = `memory ${id} of ${agent}, ${run === currentRun ? 'this run' : writtenAt.slice(0, 10)}`;
  return { kind: 'memory', from, text: about === '' ? text : `Asked: ${about}\nAnswered: ${text}`, taint };
}

function formatAdvice({ entry: { source, text, taint } }: MemoryMatch): RecalledEntry {
  return { kind: 'advice', from: source, text: `- On the task "${source}": ${text}`, taint };
}
