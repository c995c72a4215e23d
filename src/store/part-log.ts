// The log of a streamed run's parts. Each part is a record with a name of its own, so a retry adds no second copy.

import type { PendingRequest } from '../protocol/requests.js';
import type { EventDraft } from '../protocol/run-events.js';
import type { StoreReads } from '../protocol/store-reads.js';
import { type LoggedPart, type PartsPageEntry, TOOL_NOT_RUN } from '../protocol/stream-parts.js';
import { type SqlStatement, withLock } from './database/database.js';
import { loadRequestBody } from './reads/read-request.js';
import type { Store } from './store.js';
import { toToolCallId } from './tool-call-ids.js';

const PAGE_SIZE = 200;

/** `subject` tells apart the run's parts of one type. */
export async function buildPartAppend(
  { records }: Store,
  run: string,
  subject: string,
  part: LoggedPart,
): Promise<SqlStatement> {
  const statement = await records.buildPutOnce('part', `${run}|${part.type}|${subject}`, run, JSON.stringify(part));
  return withLock(`parts ${run}`, statement);
}

/** Builds the statements that log the parts which these events stand for. */
export function buildEventParts(store: Store, run: string, events: readonly EventDraft[]): Promise<SqlStatement[]> {
  return Promise.all(
    events.flatMap((event) => {
      const part = toPart(event);
      return part ? [buildPartAppend(store, run, part.type === 'tool-result' ? part.toolCallId : event.id, part)] : [];
    }),
  );
}

function toPart({ id, type, source, payload }: EventDraft): LoggedPart | undefined {
  switch (type) {
    case 'request.opened':
      return { type: 'request', request: payload.request };
    case 'request.settled':
      return { type: 'request-closed', request: payload.request, decision: payload.decision };
    case 'request.withdrawn':
      return { type: 'request-closed', request: payload.request };
    case 'message.ignored':
      return payload.id === undefined ? undefined : { type: 'message-ignored', id: payload.id, reason: payload.reason };
    case 'tool.failed': {
      const toolCallId = payload.code === TOOL_NOT_RUN && toToolCallId(id);
      return toolCallId
        ? { type: 'tool-result', toolCallId, result: { value: payload.message }, failed: true }
        : undefined;
    }
    case 'step.published':
      return { type: 'published', name: payload.name, data: payload.data };
    case 'step.failed':
      return { type: 'step-failed', source, error: { code: payload.code, message: payload.message } };
    case 'run.completed':
    case 'run.failed':
    case 'run.cancelled':
      return { type: 'run-end' };
    default:
      return undefined;
  }
}

/** The chunks are read first, so that the page holds every part that came before any of them. */
export async function readParts(
  store: Store,
  { run, after, afterChunk }: StoreReads['parts'][0],
): Promise<PartsPageEntry[]> {
  const chunks = await store.events.listChunksAfter(run, afterChunk);
  const logged = await store.records.listAfter('part', run, after, PAGE_SIZE);
  const parts = await Promise.all(
    logged.map(async ({ position, value }) => ({ position, part: await loadPart(store, value) })),
  );
  return logged.length === PAGE_SIZE
    ? parts
    : [...parts, ...chunks.map(({ position, ...chunk }) => ({ position, chunk }))];
}

async function loadPart(
  { artifacts, records }: Store,
  part: LoggedPart,
): Promise<Extract<PartsPageEntry, { part: unknown }>['part']> {
  if (part.type === 'tool-result') return { ...part, result: (await artifacts.fetch(part.result)) ?? null };
  if (part.type !== 'request') return part;
  // A request is stored before its event, and is pruned together with it.
  const request = (await records.get('request', part.request)) as PendingRequest;
  return { ...part, request: await loadRequestBody(artifacts, request) };
}
