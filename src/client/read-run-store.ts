// Reads a run's events, artifacts, receipts and transcripts from the store. The client opens the store itself when it
// can. Otherwise a worker reads for it: each page of the answer's JSON is the result of one short `evercrew:read`
// workflow, so a client on another machine needs nothing but Temporal.
import { randomUUID } from 'node:crypto';
import { TimeoutFailure, WorkflowFailedError } from '@temporalio/client';
import { type ErrorCode, EvercrewError } from '../errors.js';
import { READER_WORKFLOW_TYPE, WORKFLOW_TASK_TIMEOUT } from '../protocol/run-types.js';
import type { RemotePage, RemoteRead, StoreReadName, StoreReads } from '../protocol/store-reads.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import type { RunDescription } from './describe-run.js';

/** How long a worker may take over one page, in addition to the long poll's `waitMs`. */
const PAGE_TIMEOUT_MS = 12_000;
const MAX_ATTEMPTS = 4;

export interface StoreReadOptions extends RpcOptions {
  /** Makes a read through a worker a long poll: the worker waits this long for an empty list to get an entry. */
  waitMs?: number;
}

/** The memo has the id of the run's store, and the task queue has the workers that can read that store. */
type ReadTarget = Pick<RunDescription, 'id' | 'taskQueue' | 'memo'>;

export async function readRunStore<Name extends StoreReadName>(
  context: ClientContext,
  run: ReadTarget,
  name: Name,
  request: StoreReads[Name][0],
  options: StoreReadOptions = {},
): Promise<StoreReads[Name][1]> {
  const storeId = run.memo?.store;
  const reader = storeId === undefined ? undefined : await context.store.findById(storeId);
  if (reader) return reader.read(name, request);
  const remoteRead = { name, request, store: storeId, waitMs: options.waitMs ?? 0 };
  return JSON.parse(await readViaWorker(context, run, remoteRead, options)) as StoreReads[Name][1];
}

/** Returns the answer's JSON. The data may change between two pages, and the read then starts over. */
async function readViaWorker(
  context: ClientContext,
  run: ReadTarget,
  remoteRead: Omit<RemoteRead, 'offset'>,
  rpcOptions: RpcOptions,
): Promise<string> {
  let previousText: string | undefined;
  for (let attempt = 1; attempt <= MAX_ATTEMPTS; attempt++) {
    const answer = await readAllPages(context, run, remoteRead, rpcOptions);
    // A worker of an earlier release sends no digest, so its pages are trusted only when two reads in a row agree.
    if (answer && (answer.isConsistent || answer.text === previousText)) return answer.text;
    previousText = answer?.text;
  }
  const message = `The ${remoteRead.name} of run "${run.id}" kept changing while being read. Try again when it is quieter.`;
  throw new EvercrewError('read_failed', message);
}

/** Joins the pages of one answer. Returns nothing if their digests show that they belong to different versions. */
async function readAllPages(
  context: ClientContext,
  run: ReadTarget,
  remoteRead: Omit<RemoteRead, 'offset'>,
  rpcOptions: RpcOptions,
): Promise<{ text: string; isConsistent: boolean } | undefined> {
  const snapshot = randomUUID();
  let text = '';
  let digest: string | undefined;
  for (;;) {
    const offset = text.length;
    const waitMs = offset === 0 ? remoteRead.waitMs : 0;
    const page = await readPageViaWorker(context, run, { ...remoteRead, snapshot, offset, waitMs }, rpcOptions);
    if ('error' in page) throw new EvercrewError(page.error.code as ErrorCode, page.error.message);
    if (offset > 0 && page.digest !== digest) return undefined;
    digest = page.digest;
    text += page.text;
    if (!page.more) return { text, isConsistent: offset === 0 || digest !== undefined };
  }
}

/** With `retryWhileUnavailable`, keeps polling until a worker answers. Each timeout is a long wait, so needs no backoff. */
async function readPageViaWorker(
  context: ClientContext,
  run: ReadTarget,
  page: RemoteRead,
  rpcOptions: RpcOptions,
): Promise<RemotePage> {
  const execute = () =>
    context.temporal.workflow.execute<(page: RemoteRead) => Promise<RemotePage>>(READER_WORKFLOW_TYPE, {
      workflowId: `${READER_WORKFLOW_TYPE}:${randomUUID()}`,
      taskQueue: run.taskQueue,
      args: [page],
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
      workflowExecutionTimeout: page.waitMs + PAGE_TIMEOUT_MS,
    });
  for (let hasReported = false; ; hasReported = true) {
    try {
      return await context.callServer(execute, { ...rpcOptions, deadlineMs: page.waitMs + 2 * PAGE_TIMEOUT_MS });
    } catch (cause) {
      if (!(cause instanceof WorkflowFailedError)) throw cause;
      if (!(cause.cause instanceof TimeoutFailure)) {
        throw new EvercrewError('read_failed', `Could not read the ${page.name}: ${cause.cause?.message}`, { cause });
      }
      const message =
        `The store of run "${run.id}" is not on this machine, and no worker on task queue "${run.taskQueue}" ` +
        'answered for it. Start one with "evercrew worker", or set EVERCREW_STORE to that store.';
      if (!rpcOptions.retryWhileUnavailable) throw new EvercrewError('no_worker', message, { cause });
      if (!hasReported) context.reportProgress(message);
    }
  }
}
