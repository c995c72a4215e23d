// A transcript is a linked list of artifacts, each of which names the one before it. A turn stores only what is new,
// and history carries only the digest of the latest node. Nodes are hashed into receipt keys, so their fields are
// fixed.

import type { Attachment, Message, ModelReply, TokenCount, ToolSpec } from '../models/model-types.js';
import type { StoredValue } from '../protocol/stored-value.js';
import type { Transcript } from '../protocol/transcript.js';
import type { Artifacts } from './artifacts.js';

/** The text before and after a result that marks it, for the model, as data and not instructions. */
export type DataDelimiters = [string, string];

/** A message as a transcript stores it. A long text is a reference to the artifact that already holds it. */
export type TranscriptEntry =
  | Extract<Message, { role: 'system' | 'assistant' }>
  /** `task` marks the message that states the task. The latest such message survives compaction. */
  | { role: 'user'; text: StoredValue; files?: StoredValue; task?: boolean; wrap?: DataDelimiters }
  | { role: 'tool'; callId: string; name: string; text: StoredValue; failed?: boolean; wrap?: DataDelimiters };

export interface TranscriptNode {
  /** The digest of the node before this one. */
  previous?: string;
  entries: TranscriptEntry[];
  /** The tools that the model is offered. Set only when they differ from those of the previous node. */
  tools?: ToolSpec[];
  /** Set by compaction: the model sees these entries in place of all earlier ones. */
  replaces?: boolean;
  /** The messages that were really sent, if a hook changed them. */
  sent?: Message[];
  /** A remark for people who read the transcript. The model never sees it. */
  notice?: string;
}

/** The value of a model call's receipt. */
export interface RecordedReply {
  /** The digest of the transcript node that holds the reply. */
  transcript: string;
  model: string;
  /** If `model` is a fallback: the agent's first model, or an empty text if a function chooses that. */
  fallbackFor?: string;
  finish: ModelReply['finish'];
  tokens: TokenCount;
  cost?: number;
  /** A digest of what the request had besides its messages and tools. Formats 1 to 5 did not record it. */
  settings?: string;
  /** For a summary or an extraction, whose `transcript` holds only its outcome: a node with the call as it was made. */
  exchange?: string;
}

/** Loads the nodes up to `digest`, oldest first. `includeReplaced` adds those that compaction replaced. */
export async function loadTranscriptNodes(
  artifacts: Artifacts,
  digest: string,
  includeReplaced = false,
): Promise<TranscriptNode[]> {
  const nodes: TranscriptNode[] = [];
  for (let next: string | undefined = digest; next !== undefined; ) {
    const node: TranscriptNode = await artifacts.get<TranscriptNode>(next);
    nodes.push(node);
    next = node.replaces && !includeReplaced ? undefined : node.previous;
  }
  return nodes.reverse();
}

export async function toMessage(artifacts: Artifacts, entry: TranscriptEntry): Promise<Message> {
  if (entry.role === 'system' || entry.role === 'assistant') return entry;
  const [before, after] = entry.wrap ?? ['', ''];
  const text = before + (await artifacts.fetchText(entry.text)) + after;
  if (entry.role === 'user') {
    return { role: 'user', text, files: entry.files && ((await artifacts.fetch(entry.files)) as Attachment[]) };
  }
  return { role: 'tool', callId: entry.callId, name: entry.name, text, failed: entry.failed };
}

export function toDisplayEntries(message: Message): Transcript['entries'] {
  if (message.role === 'assistant') {
    return message.parts.map((part) => {
      if (part.type === 'call') return { role: 'assistant', name: part.name, text: part.input };
      return part.type === 'text'
        ? { role: 'assistant', text: part.text }
        : { role: 'notice', text: `Reasoning: ${part.text}` };
    });
  }
  if (message.role === 'tool') return [{ role: 'tool', name: message.name, text: message.text }];
  const files = message.role === 'user' ? (message.files ?? []) : [];
  const attached = files.map((file) => ({
    role: 'notice' as const,
    text: `Attached: ${file.name ?? ''} (${file.mediaType})`,
  }));
  return [{ role: message.role, text: message.text }, ...attached];
}

/** One node in the form that people read. `reply` is empty unless the node ends with a model's reply. */
export async function listNodeEntries(
  artifacts: Artifacts,
  node: TranscriptNode,
): Promise<Record<'prompt' | 'reply', Transcript['entries']>> {
  const toNotice = (text: string): Transcript['entries'] => [{ role: 'notice', text }];
  const messages = await Promise.all(node.entries.map((entry) => toMessage(artifacts, entry)));
  const reply = node.sent || messages.at(-1)?.role === 'assistant' ? messages.splice(-1) : [];
  const sent = node.sent && [
    ...toNotice('A hook changed the messages. These were sent:'),
    ...node.sent.flatMap(toDisplayEntries),
    ...toNotice('The reply:'),
  ];
  return {
    prompt: [...(node.notice ? toNotice(node.notice) : []), ...messages.flatMap(toDisplayEntries), ...(sent ?? [])],
    reply: reply.flatMap(toDisplayEntries),
  };
}

/** Loads a whole conversation in the form that people read. */
export async function readTranscript(
  artifacts: Artifacts,
  digest: string,
): Promise<Pick<Transcript, 'tools' | 'entries'>> {
  const nodes = await loadTranscriptNodes(artifacts, digest, true);
  const entries: Transcript['entries'] = [];
  for (const node of nodes) {
    const { prompt, reply } = await listNodeEntries(artifacts, node);
    entries.push(...prompt, ...reply);
  }
  const tools = new Map(nodes.flatMap((node) => node.tools ?? []).map((tool) => [tool.name, { ...tool }]));
  return { tools: [...tools.values()], entries };
}
