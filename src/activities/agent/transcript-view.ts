// Builds the messages that a model sees on a turn. A transcript is a chain of nodes in the store, each holding one
// turn's entries. Each worker caches the latest view of a conversation, so that a turn reads only the new nodes.

import { LRUCache } from 'lru-cache';
import type { Prompts } from '../../define/options/default-prompts.js';
import { fillPlaceholders } from '../../define/placeholders.js';
import type { Message } from '../../models/model-types.js';
import type { TranscriptAddition } from '../../protocol/conversation-types.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import type { StoredValue } from '../../protocol/stored-value.js';
import type { Artifacts } from '../../store/artifacts.js';
import type { Store } from '../../store/store.js';
import { type TranscriptEntry, type TranscriptNode, toMessage } from '../../store/transcripts.js';
import type { OperationContext, WorkerEnvironment } from '../operation-context.js';
import { createDataTags } from './data-tags.js';

/** What the model sees of a conversation. `messages[i]` is `entries[i]` with its artifacts fetched. */
export interface TranscriptView {
  entries: TranscriptEntry[];
  messages: Message[];
  characters: number;
}

/** Views by the digest of their transcript. */
type ViewCache = LRUCache<string, TranscriptView>;

const MAX_CACHED_VIEWS = 500;
const MAX_CACHED_CHARACTERS = 32 * 1024 * 1024;
const EMPTY_VIEW: TranscriptView = { entries: [], messages: [], characters: 0 };
/** The prompt that stands for each kind of addition that has no text of its own. */
const PROMPT_NAMES = { 'answer-now': 'answerNow', 'delegate-first': 'delegateFirst', repeating: 'repeating' } as const;

const viewCaches = new WeakMap<WorkerEnvironment, ViewCache>();

/** Converts what has happened since the model's last reply, such as tool results and corrections, into entries. */
export function toTranscriptEntries(
  { artifacts }: Store,
  { additions, agent }: Pick<TurnRequest, 'additions' | 'agent'>,
  prompts: Prompts,
): Promise<TranscriptEntry[]> {
  return Promise.all(
    additions.map(async (addition) => {
      if (!('text' in addition)) return toUserEntry(prompts[PROMPT_NAMES[addition.kind]]);
      const text = await artifacts.fetchText(addition.text);
      if (addition.kind === 'result') return toToolResultEntry(addition, text, agent.textMode, prompts);
      if (addition.kind === 'note') return toUserEntry(text);
      return toUserEntry(fillPlaceholders(prompts[addition.kind], { reason: text, comment: text }));
    }),
  );
}

const toUserEntry = (text: string): TranscriptEntry => ({ role: 'user', text: { value: text } });

/** The entry refers to the stored result, and does not copy it. `text` is the result's content. */
function toToolResultEntry(
  { callId, name, failed, repeat, text: stored }: Extract<TranscriptAddition, { kind: 'result' }>,
  text: string,
  textMode: boolean,
  prompts: Prompts,
): TranscriptEntry {
  const { taint: _taint, ...result } = stored;
  const body: StoredValue =
    text === '' ? { value: formatNullResult(result) ?? 'The call succeeded and returned nothing.' } : result;
  const [open, close] = createDataTags(`tool ${name}`, text);
  const prefix = failed ? 'The call failed.\n' : repeat ? `${prompts.repeatedEffect}\n` : '';
  if (textMode) return { role: 'user', text: body, wrap: [`Observation: ${prefix}${open}`, close] };
  return { role: 'tool', callId, name, failed, text: body, wrap: [prefix + open, close] };
}

/** A tool's `null` carries meaning, such as that nothing was found, but `fetchText` would make it empty text. */
export const formatNullResult = (result: StoredValue): string | undefined =>
  'value' in result && result.value === null ? 'null' : undefined;

/** Loads the transcript with this digest as the model sees it, followed by `newEntries`. */
export async function loadTranscriptView(
  { worker, store: { artifacts } }: OperationContext,
  transcript: string,
  newEntries: TranscriptEntry[],
): Promise<TranscriptView> {
  const cache = getViewCache(worker);

  // Walk back to a cached view, to the start of the chain, or to a compaction, which replaces everything before it.
  const uncachedEntries: TranscriptEntry[][] = [];
  let [digest, base] = [transcript, cache.get(transcript)];
  while (base === undefined) {
    const { entries, previous, replaces } = await artifacts.get<TranscriptNode>(digest);
    uncachedEntries.push(entries);
    if (replaces || previous === undefined) base = EMPTY_VIEW;
    else [digest, base] = [previous, cache.get(previous)];
  }

  const view = await extendView(artifacts, base, uncachedEntries.reverse().flat());
  cache.delete(digest);
  cache.set(transcript, view);
  return extendView(artifacts, view, newEntries);
}

function getViewCache(worker: WorkerEnvironment): ViewCache {
  const cache =
    viewCaches.get(worker) ??
    new LRUCache<string, TranscriptView>({
      max: MAX_CACHED_VIEWS,
      maxSize: MAX_CACHED_CHARACTERS,
      // The size is capped so that even a view over the limit is cached, in place of all others.
      sizeCalculation: ({ characters }) => Math.min(characters, MAX_CACHED_CHARACTERS),
    });
  viewCaches.set(worker, cache);
  return cache;
}

async function extendView(
  artifacts: Artifacts,
  view: TranscriptView,
  entries: TranscriptEntry[],
): Promise<TranscriptView> {
  const messages = await Promise.all(entries.map((entry) => toMessage(artifacts, entry)));
  return {
    entries: keepNewestSystemPrompt([...view.entries, ...entries]),
    messages: keepNewestSystemPrompt([...view.messages, ...messages]),
    characters: view.characters + JSON.stringify(messages).length,
  };
}

/** Each agent step in a thread adds a system prompt. The newest goes first, and replaces the earlier ones. */
function keepNewestSystemPrompt<Item extends { role: string }>(items: Item[]): Item[] {
  const newest = items.findLast(({ role }) => role === 'system');
  return [...(newest ? [newest] : []), ...items.filter(({ role }) => role !== 'system')];
}
