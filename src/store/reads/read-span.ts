// Loads the content that a span's record points to.

import type { Json } from '../../json/json.js';
import type { RunError } from '../../protocol/failure.js';
import type { StateWrites, StepResult } from '../../protocol/operation-payloads.js';
import type { Receipt } from '../../protocol/receipt.js';
import type { ConversationContent, SpanContent, SpanRecord, StepContent, ToolContent } from '../../protocol/spans.js';
import type { StoreReads } from '../../protocol/store-reads.js';
import { getTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { type EffectReceipt, type ReceiptState, toPublicReceipt } from '../receipt-types.js';
import { toSpanRecordName } from '../span-ids.js';
import type { Store } from '../store.js';
import { listNodeEntries, type TranscriptNode } from '../transcripts.js';

/** Keeps a read as quick in the thousandth turn as in the tenth. */
const MAX_EARLIER_NODES = 20;

type RecordOf<Kind> = Extract<SpanRecord, { kind: Kind }>;

export async function readSpan(store: Store, { run, span }: StoreReads['span'][0]): Promise<SpanContent | null> {
  const record = await store.records.get('span', toSpanRecordName(run, span));
  if (!record) return null;
  if (record.kind === 'step') return readStep(store, record);
  return record.kind === 'tool' ? readToolCall(store, record) : readConversation(store, record);
}

async function readStep({ artifacts, receipts }: Store, record: RecordOf<'step'>): Promise<StepContent> {
  const receipt = await receipts.findByIdempotencyKey<StepResult>(record.receipt);
  const { writes = {}, result = {} } = receipt?.state === 'done' ? receipt.value : {};
  const before = (await artifacts.fetch(record.state)) as StateWrites;
  const fields = Object.entries({ ...before, ...writes }).map(([name, field]) => [name, field ?? {}] as const);
  const shown = record.function === 'run' || record.function === 'output' ? result : {};
  return {
    kind: 'step',
    state: (await artifacts.fetch({ fields: Object.fromEntries(fields) })) as Json,
    written: Object.keys(writes),
    result: await artifacts.fetch(shown),
    taint: getTaint(shown),
    ...describeReceipt(receipt),
  };
}

async function readToolCall({ artifacts, receipts }: Store, record: RecordOf<'tool'>): Promise<ToolContent> {
  const receipt = await receipts.findByIdempotencyKey<StoredValue>(record.receipt);
  const result = record.result ?? (receipt?.state === 'done' && !record.failure ? receipt.value : {});
  return {
    kind: 'tool',
    args: (await artifacts.fetch(record.args)) ?? null,
    argsTaint: getTaint(record.args),
    result: await artifacts.fetch(result),
    taint: joinTaint(record.taint, getTaint(result)),
    ...describeReceipt(receipt, record.failure),
  };
}

function describeReceipt(
  receipt: ReceiptState<unknown> | undefined,
  failure = receipt?.state === 'failed' ? receipt.failure : undefined,
): { error?: RunError; receipt?: Receipt } {
  return {
    error: failure && { code: failure.code, message: failure.message, stack: failure.stack },
    receipt: receipt?.effect && toPublicReceipt(receipt as EffectReceipt),
  };
}

async function readConversation(
  { artifacts }: Store,
  { transcript }: RecordOf<'conversation'>,
): Promise<ConversationContent> {
  const latest = await artifacts.get<TranscriptNode>(transcript);
  const content = { earlier: [] as ConversationContent['earlier'], ...(await listNodeEntries(artifacts, latest)) };
  let node = latest;
  for (let count = 0; count < MAX_EARLIER_NODES && node.previous && !node.replaces; count++) {
    node = await artifacts.get<TranscriptNode>(node.previous);
    const { prompt, reply } = await listNodeEntries(artifacts, node);
    // The first turn adds no message of its own, so its prompt is the node before it.
    if (content.prompt.length === 0 && reply.length === 0 && count === 0) content.prompt = prompt;
    else content.earlier.unshift(...prompt, ...reply);
  }
  return { kind: 'conversation', ...content, isCut: node.previous !== undefined && !node.replaces };
}
