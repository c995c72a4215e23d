// Lists a run's model calls with their requests. A reply's receipt points to a transcript node, and the nodes before that
// one are the request.

import { isRecord, type JsonObject } from '../../json/json.js';
import type { Message } from '../../models/model-types.js';
import type { RecordedModelCall, RecordedRefusal } from '../../protocol/recording.js';
import type { Store } from '../store.js';
import { type RecordedReply, type TranscriptNode, toMessage } from '../transcripts.js';

type Speaker = Pick<RecordedModelCall, 'source' | 'agent'>;

const isReply = (value: unknown): value is RecordedReply =>
  isRecord(value) && 'transcript' in value && 'finish' in value;

export async function readModelCalls(store: Store, run: string): Promise<RecordedModelCall[]> {
  const speakers = await mapSpeakers(store, run);
  const calls: RecordedModelCall[] = [];
  /** The index of each call that a later one can continue, by the digest of its node. */
  const indexes = new Map<string, number>();
  for await (const reply of store.receipts.readResults(run)) {
    if (!isReply(reply)) continue;
    const { transcript, exchange = transcript, model, fallbackFor, settings, finish, tokens, cost } = reply;
    const node = await store.artifacts.get<TranscriptNode>(exchange);
    const last = node.entries.at(-1);
    // Formats 1 to 5 kept only the outcome of a summary or an extraction.
    if (last?.role !== 'assistant' || node.replaces || !(node.previous ?? node.sent)) continue;
    const { messages, ...request } = await readRequest(store, { ...node, entries: node.entries.slice(0, -1) }, indexes);
    if (!node.sent) indexes.set(transcript, calls.length);
    calls.push({
      ...(speakers.get(transcript) ?? { source: '', agent: '' }),
      model,
      fallbackFor,
      settings,
      ...request,
      ...separateSystem(messages),
      reply: last.parts as JsonObject[],
      finish,
      tokens,
      cost,
    });
  }
  return calls;
}

export async function readRefusals({ records, artifacts }: Store, run: string): Promise<RecordedRefusal[] | undefined> {
  const refusals: RecordedRefusal[] = [];
  for (const { request, ...refusal } of await records.list('refusal', run)) {
    const { sent = [], tools } = await artifacts.get<TranscriptNode>(request);
    refusals.push({ ...refusal, tools: tools as JsonObject[] | undefined, ...separateSystem(sent) });
  }
  return refusals.length > 0 ? refusals : undefined;
}

function separateSystem(messages: Message[]): Pick<RecordedModelCall, 'system' | 'messages'> {
  return {
    system: messages.findLast((message) => message.role === 'system')?.text,
    messages: messages.filter(({ role }) => role !== 'system') as JsonObject[],
  };
}

/** Walks back to the start of what the model saw, or to an earlier call. */
async function readRequest(
  { artifacts }: Store,
  latest: TranscriptNode,
  indexes: ReadonlyMap<string, number>,
): Promise<Pick<RecordedModelCall, 'after' | 'tools'> & { messages: Message[] }> {
  const nodes = [latest];
  let node = latest;
  const isStart = (): boolean => latest.sent !== undefined || node.replaces === true || node.previous === undefined;
  while (!isStart() && !indexes.has(node.previous ?? ''))
    nodes.unshift((node = await artifacts.get(node.previous ?? '')));
  const after = isStart() ? undefined : indexes.get(node.previous ?? '');
  let tools = nodes.findLast((each) => each.tools)?.tools;
  // The tools hold across a compaction, although the messages do not.
  while (!tools && after === undefined && node.previous !== undefined)
    ({ tools } = node = await artifacts.get<TranscriptNode>(node.previous));
  const messages =
    latest.sent ??
    (await Promise.all(nodes.flatMap(({ entries }) => entries).map((entry) => toMessage(artifacts, entry))));
  return { after, tools: tools as JsonObject[] | undefined, messages };
}

/** A thread's later conversation continues the earlier ones, so a node belongs to the first that reaches it. */
async function mapSpeakers({ records, artifacts }: Store, run: string): Promise<Map<string, Speaker>> {
  const speakers = new Map<string, Speaker>();
  for (const { source, agent, transcript } of await records.list('conversation', run)) {
    for (let digest: string | undefined = transcript; digest !== undefined && !speakers.has(digest); ) {
      speakers.set(digest, { source, agent });
      digest = (await artifacts.get<TranscriptNode>(digest)).previous;
    }
  }
  return speakers;
}
