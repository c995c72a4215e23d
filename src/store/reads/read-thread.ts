// Reads one thread of a flow. Each visit's transcript continues the one before, so the latest holds the whole thread.

import { EvercrewError } from '../../errors.js';
import type { Json } from '../../json/json.js';
import type { ReplyPart } from '../../models/model-types.js';
import type { Plan } from '../../protocol/run-types.js';
import type { StoreReads } from '../../protocol/store-reads.js';
import type { ThreadMessage } from '../../protocol/stream-parts.js';
import { quoteNames } from '../../text.js';
import type { Artifacts } from '../artifacts.js';
import type { Store } from '../store.js';
import { loadTranscriptNodes, type TranscriptEntry, toMessage } from '../transcripts.js';

export async function readThread(
  { records, artifacts }: Store,
  { run, name }: StoreReads['thread'][0],
): Promise<ThreadMessage[]> {
  const sources = findThreadSources(await records.list('plan', run), name);
  const latest = (await records.list('conversation', run)).findLast(({ source }) => sources.includes(source));
  const entries: TranscriptEntry[] = [];
  for (const node of latest ? await loadTranscriptNodes(artifacts, latest.transcript, true) : [])
    entries.push(...(node.replaces ? listNewResults(entries.at(-1), node.entries) : node.entries));
  return (await Promise.all(entries.map((entry) => toThreadMessages(artifacts, entry)))).flat();
}

/** The first plan is the root's. Later ones of the same name come from upgrades. */
function findThreadSources(plans: Plan[], name: string | undefined): string[] {
  const steps = plans
    .flatMap((plan) => (plan.kind === 'flow' && plan.name === plans[0]?.name ? plan.steps : []))
    .flatMap((step) =>
      step.kind === 'agent' && step.thread !== undefined ? [{ name: step.name, thread: step.thread }] : [],
    );
  const threads = [...new Set(steps.map(({ thread }) => thread))];
  const chosen = name ?? (threads.length === 1 ? threads[0] : undefined);
  if (chosen !== undefined && threads.includes(chosen))
    return steps.filter(({ thread }) => thread === chosen).map((step) => `${plans[0]?.name}/${step.name}`);
  const known =
    threads.length > 0 ? `Its threads are ${quoteNames(threads)}.` : 'None of its .agent steps has a thread.';
  throw new EvercrewError(
    'unknown_thread',
    `${name === undefined ? "Name one of the run's threads." : `The run has no thread "${name}".`} ${known}`,
  );
}

/** A compaction repeats earlier entries. Only the results of the reply just before it are new. */
function listNewResults(previous: TranscriptEntry | undefined, compacted: TranscriptEntry[]): TranscriptEntry[] {
  const ids = previous?.role === 'assistant' ? listCalls(previous.parts).map(({ id }) => id) : [];
  return ids.flatMap((id) => compacted.findLast((entry) => entry.role === 'tool' && entry.callId === id) ?? []);
}

/** The system prompt and Evercrew's own corrections are no part of the conversation. */
async function toThreadMessages(artifacts: Artifacts, entry: TranscriptEntry): Promise<ThreadMessage[]> {
  if (entry.role === 'assistant') {
    const text = entry.parts
      .map((part) => (part.type === 'text' ? part.text : ''))
      .join('')
      .trim();
    const toolCalls = listCalls(entry.parts).map(({ id, name, input }) => ({ id, name, args: parseArguments(input) }));
    return [{ role: 'assistant', text, ...(toolCalls.length > 0 && { toolCalls }) }];
  }
  if (entry.role === 'tool') {
    const text = await artifacts.fetchText(entry.text);
    return [{ role: 'tool', text, toolCallId: entry.callId, ...(entry.failed && { failed: true }) }];
  }
  const message = entry.role === 'user' && entry.task && (await toMessage(artifacts, entry));
  if (!message || message.role !== 'user') return [];
  const files = message.files?.map(({ name, mediaType }) => ({ name, type: mediaType }));
  return [{ role: 'user', text: message.text, ...(files && { files }) }];
}

const listCalls = (parts: ReplyPart[]) => parts.filter((part) => part.type === 'call');

/** A model may write arguments that are not JSON. They are then given as text. */
function parseArguments(input: string): Json {
  try {
    return JSON.parse(input) as Json;
  } catch {
    return input;
  }
}
