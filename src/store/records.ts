// A typed key-value table for the small facts that operations must agree on across retries, workers and forks. A record
// is identified by its kind and name, and belongs to a run, with which it is pruned.

import type { Json } from '../json/json.js';
import type { Attachment } from '../models/model-types.js';
import type { CrewCheckpoint } from '../protocol/crew-plan.js';
import type { Checkpoint, FlowState } from '../protocol/flow-position.js';
import type { ItemRecord } from '../protocol/operation-payloads.js';
import type { PreparedArguments, SchemaSignature } from '../protocol/prepared-arguments.js';
import type { ProgramEntry } from '../protocol/program-log.js';
import type { RecordedRecall, RecordedRefusal } from '../protocol/recording.js';
import type { PendingRequest, Settlement, StoredRequest } from '../protocol/requests.js';
import type { Plan, RunWebhook, UntrustedSources } from '../protocol/run-types.js';
import type { SegmentProgress } from '../protocol/segments.js';
import type { SpanRecord } from '../protocol/spans.js';
import type { StoredApiKey } from '../protocol/store-reads.js';
import type { StoredValue } from '../protocol/stored-value.js';
import type { LoggedPart } from '../protocol/stream-parts.js';
import type { UndoRecord } from '../protocol/undo.js';
import type { SigningPolicy, Vote } from '../security/approvals/signing-policy.js';
import { hashKey } from '../security/hash.js';
import type { Artifacts } from './artifacts.js';
import type { Database, SqlStatement } from './database/database.js';
import { toReceiptRowKey } from './receipts.js';
import type { StoreCipher } from './store-cipher.js';

/**
 * Each kind of record, and the type of its value. Kinds are hashed into stored keys, so their spelling is fixed even
 * where the code now uses another word, as for `asked`, `told`, `doubt`, `spoiled`, `opening` and `defaulted`. The
 * fields of the values are fixed too.
 */
export interface RecordKinds {
  // Runs

  /** A workflow's plan. Named by `getPlanRecordName` for a root, and by workflow id for a child. */
  plan: Plan;
  /** The sources that were untrusted when a run began, which its forks inherit. Named by run key. */
  untrusted: UntrustedSources;
  /** A workflow's input or first state with the schema's defaults, pinned as they may vary. Named by `load` call. */
  defaulted: Json | FlowState;
  /** A flow's position when it launched a step or stopped. Named by run key and step, or `/stopped`. */
  checkpoint: Checkpoint;
  /** The run that a fork came from. `resumes` means that it goes on where that one stopped. Named by run key. */
  forkOf: { key: string; resumes: boolean };
  /** The effects that a workflow has set out to undo. It belongs to the undone run. Named by call key. */
  undo: UndoRecord;
  /** An effect under a business key awaits its undo, or a run has given up on that. Named by idempotency key. */
  undoState: { state: 'due' | 'given_up'; by: string };
  /** An effect that a fork builds on, and that another run of its family made. Named by run key and idempotency key. */
  reused: { idempotencyKey: string; call: string };
  /** The receipt key of what a step's `args` or the like last returned, if errors are held. Named by run and call key. */
  lastArguments: string;
  /** The latest round of a step with `uses`, or the latest log of a Python program, by which a later attempt finds the calls made. Named by call key. */
  lastRound: string;
  /** One entry of a Python program's log. Named by the log's id and the entry's index. */
  program: ProgramEntry;
  /** A crew's finished tasks. Named by run key. */
  crew: CrewCheckpoint;
  /** The result or failure of one item of a fan-out. Named by the item's key. */
  item: ItemRecord;
  /** A task's output file, for clients on other machines. Named by run key and path. */
  file: { path: string; text: StoredValue };
  /** The cancellation of a call, for the worker that is running it. Named by call id and workflow execution. */
  abort: { call: string; execution: string; at: number };
  /** How far a segment has got, from which another worker goes on after a crash. Named by receipt key. */
  segment: SegmentProgress;
  /** The workflow has told a segment to begin no further call. Named by call id. */
  stop: true;
  /** How many starts in a row crashed, which detects a crash loop. Named by receipt key. */
  crashes: number;

  // The HTTP API

  /** One part of a streamed run. Named by run key, the part's type and what it is about. */
  part: LoggedPart;
  /** Where the content of a step, a turn or a tool call is. Named by run key and span id. */
  span: SpanRecord;
  /** A chat client has read a turn to its end. Named by run key and message id. */
  delivered: true;
  /** The URLs that were given when a run was started. Named by run key. */
  webhooks: RunWebhook[];
  /** An API key. It belongs to no run, so pruning leaves it. Named by the key's id. */
  apiKey: StoredApiKey;

  // Requests and messages

  /** A request as the operation that needs it defined it, with its signer rules. Named by the wait's key. */
  asked: StoredRequest;
  /** The id and deadline that a wait got when it was first opened. Named by the wait's key. */
  wait: { id: string; deadline?: number };
  /** A request as people are shown it. Named by request id. */
  request: PendingRequest;
  /** The approvers and approval defaults that a run froze. Named by run key. */
  policy: SigningPolicy;
  /** One approver's signed decision. Named by the wait's key, the decision and the approver's id. */
  vote: Vote;
  /** The ids of the logged-in people who have voted, whom no project lists. Named by the wait's key and the decision. */
  voters: string[];
  /** The roles to which a request has been escalated. Named by the wait's key. */
  escalated: string[];
  /** How a wait ended, with the id of its request. Named by the wait's key. */
  settlement: Settlement & { request: string };
  /** The `ticket` of the first message with an id, which detects duplicates. Named by run key, step and message id. */
  message: string;
  /** A person's permission to pass on a text that the handoff gate flagged. Named by run key and the text's digest. */
  reviewed: true;

  // Agents

  /** The digest of a conversation's initial prompt, so that a deploy cannot change it. Named by conversation. */
  opening: string;
  /** The digest of a conversation's latest transcript node, for clients to read. Named by run key and conversation. */
  conversation: { source: string; agent: string; transcript: string };
  /** The id of the attempt that discarded a conversation. Named by conversation. */
  spoiled: string;
  /**
   * A model call's latest start and its request in flight, so that a crash is charged. Named by receipt key. A record
   * that was committed with the claim has no `inputTokens`.
   */
  sent: { attempt: number; request?: { model: string; inputTokens?: number } };
  /** Where a recording finds what an agent recalled. `receipt` is an idempotency key. Named by run key and receipt key. */
  recall: Omit<RecordedRecall, 'entries'> & { receipt: string };
  /** A model request that was refused, for recordings. `request` is a transcript node. Named by run key and receipt key. */
  refusal: Omit<RecordedRefusal, 'system' | 'tools' | 'messages'> & { request: string };
  /** An input file that the worker downloaded. Named by run key and URL. */
  download: Attachment;

  // Tool calls

  /** The schema that a call's arguments were written for. `origin` is their transcript or epoch. Named by call key. */
  written: { tool: string; origin: string; signature: SchemaSignature };
  /** A call's arguments after the hooks and the schema. Named by call key, epoch and raw arguments. */
  arguments: PreparedArguments;
  /** The arguments that an approver put in place of the proposed ones. Named by call key and the proposal's digest. */
  edited: { args: PreparedArguments; epoch: string };
  /** A call's business key, from the tool's `key` function. Named by call key and the digest of the arguments. */
  resource: string;
  /** The receipt key of the latest `read` call, in case a deploy makes the tool an effect. Named by visit and call. */
  lastRead: string;
  /** Why the outcome of a call that threw is unknown. Named by receipt key and start number. */
  doubt: string;
  /** The failure, or the result after hooks, that an agent got for a call. Named by call key, tool and arguments. */
  told: ItemRecord;
  /** A tool's cached result, and when it was made. Named by run key or tenant, and the digest of the call. */
  cache: { result: StoredValue; at: number };
}

type RecordKind = keyof RecordKinds;

export class Records {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
    private readonly artifacts: Artifacts,
  ) {}

  async get<K extends RecordKind>(kind: K, name: string): Promise<RecordKinds[K] | undefined> {
    const [row] = await this.database.read<{ body: string }>(
      'SELECT body FROM records WHERE key = ?',
      this.#toRowKey(kind, name),
    );
    const value = row && (await this.cipher.decrypt<RecordKinds[K]>(row.body));
    // A cached result may belong to another run, which can be pruned first, so this run takes its own hold.
    if (kind === 'cache' && value && !(await this.artifacts.retain((value as RecordKinds['cache']).result)))
      return undefined;
    return value;
  }

  /** Lists a run's records of one kind, in the order in which they were first written. */
  async list<K extends RecordKind>(kind: K, run: string): Promise<RecordKinds[K][]> {
    const sql = 'SELECT body FROM records WHERE run = ? AND kind = ? ORDER BY position';
    const rows = await this.database.read<{ body: string }>(sql, run, kind);
    return Promise.all(rows.map(({ body }) => this.cipher.decrypt<RecordKinds[K]>(body)));
  }

  /** Reads one page of a log. Its records must be written under a lock, so that their positions commit in order. */
  async listAfter<K extends RecordKind>(
    kind: K,
    run: string,
    after: number,
    limit: number,
  ): Promise<{ position: number; value: RecordKinds[K] }[]> {
    const sql =
      'SELECT position, body FROM records WHERE run = ? AND kind = ? AND position > ? ORDER BY position LIMIT ?';
    const rows = await this.database.read<{ position: number; body: string }>(sql, run, kind, after, limit);
    return Promise.all(
      rows.map(async ({ position, body }) => ({ position, value: await this.cipher.decrypt<RecordKinds[K]>(body) })),
    );
  }

  async put<K extends RecordKind>(kind: K, name: string, run: string, value: RecordKinds[K]): Promise<void> {
    await this.database.write([await this.buildPut(kind, name, run, JSON.stringify(value))]);
  }

  /** Builds the statement of a `put`, for a caller that commits it together with other statements. */
  async buildPut(kind: RecordKind, name: string, run: string, json: string): Promise<SqlStatement> {
    return this.#buildInsert(kind, name, run, json, 'DO UPDATE SET body = excluded.body');
  }

  /** Like `buildPut`, but the statement does nothing if the record exists. */
  buildPutOnce(kind: RecordKind, name: string, run: string, json: string): Promise<SqlStatement> {
    return this.#buildInsert(kind, name, run, json, 'DO NOTHING');
  }

  /** Like `buildPut`, but the statement does nothing if the receipt with this key exists. */
  async buildPutUnlessClaimed(
    kind: RecordKind,
    name: string,
    run: string,
    json: string,
    receiptKey: string,
  ): Promise<SqlStatement> {
    const sql = `INSERT INTO records (key, run, kind, body)
      SELECT ?, ?, ?, ? WHERE NOT EXISTS (SELECT 1 FROM receipts WHERE key = ?)
      ON CONFLICT (key) DO UPDATE SET body = excluded.body`;
    const body = await this.cipher.encryptText(json);
    return [sql, this.#toRowKey(kind, name), run, kind, body, toReceiptRowKey(this.cipher, receiptKey)];
  }

  buildDelete(kind: RecordKind, name: string): SqlStatement {
    return ['DELETE FROM records WHERE key = ?', this.#toRowKey(kind, name)];
  }

  /** First write wins: stores the value unless the record exists, and returns the value that is stored. */
  async putOnce<K extends RecordKind>(
    kind: K,
    name: string,
    run: string,
    value: RecordKinds[K],
  ): Promise<RecordKinds[K]> {
    const json = JSON.stringify(value);
    const inserted = await this.database.write([
      await this.#buildInsert(kind, name, run, json, 'DO NOTHING RETURNING key'),
    ]);
    return inserted.length > 0 ? (JSON.parse(json) as RecordKinds[K]) : ((await this.get(kind, name)) ?? value);
  }

  async #buildInsert(
    kind: RecordKind,
    name: string,
    run: string,
    json: string,
    onConflict: string,
  ): Promise<SqlStatement> {
    const sql = `INSERT INTO records (key, run, kind, body) VALUES (?, ?, ?, ?) ON CONFLICT (key) ${onConflict}`;
    return [sql, this.#toRowKey(kind, name), run, kind, await this.cipher.encryptText(json)];
  }

  #toRowKey(kind: RecordKind, name: string): string {
    return this.cipher.toRowKey(hashKey(kind, name));
  }
}
