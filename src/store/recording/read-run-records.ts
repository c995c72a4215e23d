// Gathers everything that the store holds of one run, for its recording.

import { findFileRefs } from '../../protocol/file-refs.js';
import {
  describePathEntry,
  type RecordedRecall,
  type RecordedRequest,
  type RunRecords,
} from '../../protocol/recording.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunEvent } from '../../protocol/run-events.js';
import type { StoreReads } from '../../protocol/store-reads.js';
import { readOutputFiles } from '../reads/read-files.js';
import { loadRequestBody } from '../reads/read-request.js';
import type { Store } from '../store.js';
import { readCalls } from './read-calls.js';
import { readModelCalls, readRefusals } from './read-model-calls.js';

const NO_SPANS =
  'An earlier release ran this, and did not record its reads, recalls, summaries or model settings. A rehearsal takes those for new, except for the settings, which it takes for unchanged.';

export async function readRunRecords(
  store: Store,
  { run, tenant, input }: StoreReads['recording'][0],
): Promise<RunRecords> {
  const events: RunEvent[] = [];
  for await (const event of store.events.readAll(run)) events.push(event);
  const { time: startedAt = new Date(store.clock.now()).toISOString() } = events[0] ?? {};
  const signals = await readSignals(store, run, events);
  return {
    startedAt,
    durationMs: measure(startedAt, events.at(-1)?.time),
    path: events.flatMap(describePathEntry),
    modelCalls: await readModelCalls(store, run),
    refusals: await readRefusals(store, run),
    calls: await readCalls(store, run),
    ...signals,
    recalls: await readRecalls(store, run),
    uploads: await readUploads(store, tenant, [input, signals]),
    files: await readOutputFiles(store, { run }),
    warnings: events.some(({ span }) => span === undefined) ? [NO_SPANS] : [],
  };
}

const measure = (from: string, to = from): number => Math.max(0, Date.parse(to) - Date.parse(from));

/** A message's settlement has the message's id as its decision. */
async function readSignals(
  store: Store,
  run: string,
  events: RunEvent[],
): Promise<Pick<RunRecords, 'requests' | 'messages'>> {
  const settlements = (await store.records.list('settlement', run)).flatMap((settlement) =>
    settlement.expired ? [] : [settlement],
  );
  const byRequest = new Map(settlements.map((settlement) => [settlement.request, settlement]));
  const requests = new Map<string, RecordedRequest>();
  const messages: RunRecords['messages'] = [];
  for (const { type, payload, time } of events) {
    if (type !== 'request.opened' || requests.has(payload.request)) continue;
    const stored = (await store.records.get('request', payload.request)) as PendingRequest;
    const { kind, source, tool, message, options, args } = await loadRequestBody(store.artifacts, stored);
    const settlement = byRequest.get(payload.request);
    byRequest.delete(payload.request);
    const answer = settlement && {
      decision: settlement.decision,
      by: settlement.claimedBy === undefined ? settlement.by : [settlement.claimedBy],
      waitedMs: Math.max(0, settlement.at - Date.parse(time)),
      comment: settlement.comment,
      data: await store.artifacts.fetch(settlement.data),
      args: settlement.args,
    };
    requests.set(payload.request, { kind, source, tool, message, options, args, answer });
  }

  // Two steps may each get a message with the same id, so the settlements of one id are taken in order.
  const byMessageId = new Map<string, typeof settlements>();
  for (const settlement of byRequest.values())
    byMessageId.set(settlement.decision, [...(byMessageId.get(settlement.decision) ?? []), settlement]);
  /** When each step began its waits since its previous message. */
  const waits = new Map<string, { first: string; last: string; count: number }>();
  for (const { type, source, payload, time } of events) {
    const { first = time, last = time, count = 0 } = waits.get(source) ?? {};
    if (type === 'step.started') waits.set(source, { first, last: time, count: count + 1 });
    if (type !== 'message.received') continue;
    const data = await store.artifacts.fetch(byMessageId.get(payload.id)?.shift()?.data ?? {});
    const earlierWaits = count > 1 ? { count: count - 1, durationMs: measure(first, last) } : undefined;
    messages.push({ source, name: payload.name, waitedMs: measure(last, time), earlierWaits, data });
    waits.delete(source);
  }
  return { requests: [...requests.values()], messages };
}

async function readRecalls({ records, receipts }: Store, run: string): Promise<RecordedRecall[]> {
  const recalls: RecordedRecall[] = [];
  for (const { receipt: key, ...recall } of await records.list('recall', run)) {
    const receipt = await receipts.findByIdempotencyKey<RecordedRecall['entries']>(key);
    if (receipt?.state === 'done') recalls.push({ ...recall, entries: receipt.value });
  }
  return recalls;
}

async function readUploads(
  { uploads }: Store,
  tenant: string | undefined,
  values: unknown,
): Promise<RunRecords['uploads']> {
  const found: RunRecords['uploads'] = [];
  for (const id of new Set(findFileRefs(values).map((file) => file.id))) {
    const upload = await uploads.find(id, tenant);
    if (!upload) continue;
    const { parts: _parts, ...details } = upload;
    found.push({ ...details, content: await uploads.readBase64(upload) });
  }
  return found;
}
