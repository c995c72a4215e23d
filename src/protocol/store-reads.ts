// The reads that a client can make of the store. A client runs them itself if it can open the store, and otherwise
// sends them to a worker through a short workflow.

import type { Json, JsonObject } from '../json/json.js';
import type { FlowPlan } from './flow-plan.js';
import type { FlowPosition } from './flow-position.js';
import type { InboxQuery, OpenRequest, RequestHistory } from './inbox.js';
import type { MemoryEntry, MemoryFilter, MemoryQuery } from './memory-entries.js';
import type { PreparedArguments } from './prepared-arguments.js';
import type { Receipt } from './receipt.js';
import type { Chunk, RunEvent } from './run-events.js';
import type { ForkRequest, Plan } from './run-types.js';
import type { SpanContent } from './spans.js';
import type { PartsPageEntry, ThreadMessage } from './stream-parts.js';
import type { Transcript } from './transcript.js';
import type { UsageQuery, UsageReport } from './usage.js';

/** What a fork would do, before it is started. */
export interface ForkPreview {
  /** The steps or tasks that the fork starts with. */
  from: string[];
  /** The effects that the earlier run performed and that the fork may perform again. */
  repeats: Receipt[];
}

/** The progress of an open run, as of its latest checkpoint. */
export interface RunProgress {
  plan?: Plan;
  position?: FlowPosition;
  state?: JsonObject;
  /** A crew's finished tasks. */
  finished?: string[];
  /** The plans of the requested child workflows. A child that format 1 started has none. */
  children: (Plan | null)[];
  /** The tool calls that the run's open requests are about. */
  calls: { tool: string; source: string; args: PreparedArguments }[];
}

/** An API key, without its secret. It is stored, so the field names are fixed. */
export interface StoredApiKey {
  id: string;
  /** The SHA-256 of the whole key. A key is random, so a slow hash would add nothing. */
  hash: string;
  name: string;
  tenant?: string;
  roles: string[];
  createdAt: string;
}

export type Feed = 'events' | 'parts';

/** Every read, as a pair of its request and its result. `run` is always a run's key. */
export interface StoreReads {
  /** One page of the events with a sequence number above `after`. */
  events: [{ run: string; after: number }, RunEvent[]];
  /** One page of the streamed chunks with a position above `after`. */
  chunks: [{ run: string; after: number }, (Chunk & { position: number })[]];
  /** One page of the logged parts above `after`. The last page is followed by the chunks above `afterChunk`. */
  parts: [{ run: string; after: number; afterChunk: number }, PartsPageEntry[]];
  /** For each run, a text that changes whenever its feed gets an entry. */
  versions: [{ feed: Feed; runs: string[] }, Record<string, string>];
  /** Without `name`, the flow must have only one thread. */
  thread: [{ run: string; name?: string }, ThreadMessage[]];
  /** Whether a chat client has read the turn of this message to its end. `mark` first records that one has. */
  turnDelivered: [{ run: string; message: string; mark?: true }, boolean];
  apiKey: [{ id: string }, StoredApiKey | null];
  artifact: [{ digest: string }, Json];
  receipts: [{ run: string }, Receipt[]];
  transcripts: [{ run: string }, Transcript[]];
  /** The texts of the run's output files, by path. */
  files: [{ run: string }, Record<string, string>];
  /** Previews a fork. `plan` is the deployed plan of the flow `name`. A worker supplies its own instead. */
  fork: [{ fork: ForkRequest; name?: string; plan?: FlowPlan }, ForkPreview];
  /** `children` are workflow ids, and `requests` are the ids of open requests. */
  progress: [{ run: string; children: string[]; requests: string[] }, RunProgress];
  requests: [InboxQuery, { items: OpenRequest[]; next?: string }];
  request: [{ run: string; id: string }, RequestHistory | null];
  span: [{ run: string; span: string }, SpanContent | null];
  usage: [UsageQuery, UsageReport];
  memories: [MemoryQuery, MemoryEntry[]];
  /** Deletes memories and returns their number. It is idempotent, as every entry that writes must be. */
  forget: [MemoryFilter, number];
}

export type StoreReadName = keyof StoreReads;

/** A read sent to a worker. The result comes back as pages of JSON text, because a payload is limited to 2 MB. */
export interface RemoteRead {
  name: StoreReadName;
  request: StoreReads[StoreReadName][0];
  /** The id of the store that must serve the read. */
  store?: string;
  /** Where in the result's text the page starts. */
  offset: number;
  /** Identifies the read, so that the worker that returns the first page can save the later pages. */
  snapshot?: string;
  /** How long to long-poll while the result is an empty list. */
  waitMs: number;
}

/** `digest` covers the whole result, so that a client never joins pages of two different versions. */
export type RemotePage =
  { text: string; more: boolean; digest?: string } | { error: { code: string; message: string } };
