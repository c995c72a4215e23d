// The reads that a client can make of the store. A client runs them itself if it can open the store, and otherwise
// sends them to a worker through a short workflow.

import type { Json, JsonObject } from '../json/json.js';
import type { FlowPlan } from './flow-plan.js';
import type { FlowPosition } from './flow-position.js';
import type { InboxQuery, OpenRequest } from './inbox.js';
import type { MemoryEntry, MemoryFilter, MemoryQuery } from './memory-entries.js';
import type { Effect } from './policies.js';
import type { PreparedArguments } from './prepared-arguments.js';
import type { Chunk, RunEvent } from './run-events.js';
import type { ForkRequest, Plan } from './run-types.js';
import type { PartsPageEntry, ThreadMessage } from './stream-parts.js';
import type { UsageQuery, UsageReport } from './usage.js';

/** One effect of a run, as the store recorded it. */
export interface Receipt {
  /** The idempotency key that the tool was given. */
  idempotencyKey: string;
  /** The name of the tool, or of the step that declared `effect: 'once'`. */
  tool: string;
  /** The tool's effect class. */
  effect: Effect;
  /** Where in the run the call was made. */
  source: string;
  /** `unknown` means that the call started, and its end was never recorded. `undone` means that it was reversed. */
  state: 'running' | 'done' | 'failed' | 'unknown' | 'undone';
  /** Set on the receipt of an undo, whose `tool` ends in `.undo`: the idempotency key of the call that it reverses. */
  undoes?: string;
  /** How often the call was started. */
  starts: number;
  /** When the call was last started, as an ISO timestamp. */
  startedAt: string;
  /** The arguments with which the call was made. */
  args?: Json;
  /** Set if an approver edited the call: the arguments as the agent or the step had proposed them. */
  proposedArgs?: Json;
  /** What the call acts on, from the tool's `key`. */
  resource?: string;
  /**
   * The call's approval and its signers. If the project lists no approvers, `by` is empty, `verified` is false, and
   * `claimedBy` is the name that the decision gave.
   */
  approval?: { request: string; verified: boolean; by: string[]; claimedBy?: string; signatures?: string[] };
  /** Set if the outcome came from the tool's `reconcile` function or from a person, instead of from the call itself. */
  settledBy?: 'reconcile' | 'person';
  /** Why the call failed. */
  error?: string;
}

/** What one agent was sent and what it replied, in order. */
export interface Transcript {
  /** Where in the run the agent worked. */
  source: string;
  /** The agent's role. */
  agent: string;
  /** The tools that the agent was offered. */
  tools: Json[];
  /** The messages, with a `notice` wherever a hook changed something or the transcript was compacted. */
  entries: { role: 'system' | 'user' | 'assistant' | 'tool' | 'notice'; text: string; name?: string }[];
}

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
