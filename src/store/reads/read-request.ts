// Reads one request with its history. That comes from the run's events, where an open request is near the end.

import type { PrecedingEvent, RequestClosure, RequestHistory } from '../../protocol/inbox.js';
import type { PendingRequest } from '../../protocol/requests.js';
import type { RunEvent } from '../../protocol/run-events.js';
import type { StoreReads } from '../../protocol/store-reads.js';
import type { Artifacts } from '../artifacts.js';
import type { Store } from '../store.js';

const MAX_PRECEDING = 8;
const MAX_EVENTS_SEARCHED = 1000;

/** A long request holds only a preview, and a person must see all that they decide on. */
export async function loadRequestBody<Request extends PendingRequest>(
  artifacts: Artifacts,
  { artifact, ...request }: Request,
): Promise<Omit<Request, 'artifact'>> {
  return artifact === undefined ? request : { ...request, ...(await artifacts.get<Partial<Request>>(artifact)) };
}

/** Returns nothing unless this very run has opened the request. */
export async function readRequest(store: Store, { run, id }: StoreReads['request'][0]): Promise<RequestHistory | null> {
  const request = await store.records.get('request', id);
  if (!request) return null;
  let opened: RunEvent | undefined;
  let closing: RunEvent | undefined;
  const preceding: PrecedingEvent[] = [];
  for await (const event of store.events.readBackwards(run)) {
    if (opened) {
      if (preceding.length === MAX_PRECEDING || opened.sequence - event.sequence > MAX_EVENTS_SEARCHED) break;
      const described = isOnPath(event.source, request.source) && describeEvent(event);
      if (described) preceding.unshift({ ...pickPlace(event), ...described });
    } else if ('request' in event.payload && event.payload.request === id) {
      if (event.type === 'request.opened') opened = event;
      if (event.type === 'request.settled' || event.type === 'request.withdrawn') closing ??= event;
    }
  }
  if (!opened) return null;
  const closed = closing && (await describeClosure(store, run, closing));
  return { ...(await loadRequestBody(store.artifacts, request)), openedAt: opened.time, closed, preceding };
}

const pickPlace = ({ type, time, source, span }: RunEvent) => ({ type, time, source, span });

/** The other items of a fan-out did not lead to this item's request. */
function isOnPath(source: string, requestSource: string): boolean {
  const item = /^.*\]/.exec(source)?.[0];
  return item === undefined || requestSource.startsWith(item);
}

function describeEvent({
  type,
  payload,
  source,
}: RunEvent): Pick<PrecedingEvent, 'name' | 'outcome' | 'by'> | undefined {
  switch (type) {
    case 'run.started':
    case 'message.received':
      return { name: payload.name };
    case 'step.finished':
    case 'step.failed':
      return { name: payload.step, outcome: payload.label };
    case 'task.finished':
      return { name: payload.task };
    case 'agent.turn':
      return { name: payload.agent };
    case 'tool.finished':
    case 'tool.failed':
      return { name: payload.tool };
    case 'request.settled':
      return { name: source.split('/').at(-1) ?? '', outcome: payload.decision, by: listDeciders(payload) };
    default:
      return undefined;
  }
}

const listDeciders = ({ by, claimedBy }: { by: string[]; claimedBy?: string }): string[] =>
  claimedBy === undefined ? by : [claimedBy];

async function describeClosure(store: Store, run: string, { type, time, payload }: RunEvent): Promise<RequestClosure> {
  if (type !== 'request.settled') return { at: time, by: [] };
  const settlement = (await store.records.list('settlement', run)).find(({ request }) => request === payload.request);
  const { decision = payload.decision, comment, args } = settlement && !settlement.expired ? settlement : {};
  return { at: time, decision, by: listDeciders(payload), comment, args };
}
