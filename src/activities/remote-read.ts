// Reads the store for a client that cannot open it. Temporal limits a payload to 2 MB, so the answer comes in pages.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { type ErrorCode, EvercrewError } from '../errors.js';
import type { RemotePage, RemoteRead, StoreReads } from '../protocol/store-reads.js';
import { sha256Hex } from '../security/hash.js';
import type { SavedPage } from '../store/reads/read-pages.js';
import { readStore } from '../store/reads/read-store.js';
import type { Store } from '../store/store.js';
import { truncate } from '../text.js';
import type { WorkerEnvironment } from './operation-context.js';

const PAGE_CHARACTERS = 400_000;
const MAX_WAIT_MS = 20_000;

const MAX_ATTEMPTS_TO_FIND_STORE = 10;
const POLL_INTERVAL_MS = 100;

/** An empty list is polled for up to `waitMs`, so that a client can follow a run's events with few workflows. */
export async function serveRemoteRead(
  worker: WorkerEnvironment,
  read: RemoteRead,
  activityContext: Context,
): Promise<RemotePage> {
  const { store } = worker;
  if (read.store && read.store !== store.id) {
    const message = `The run is in store ${truncate(read.store, 40)}, and the workers that answered have another.`;
    // A retry may reach a worker that has the right store.
    if (activityContext.info.attempt < MAX_ATTEMPTS_TO_FIND_STORE)
      throw ApplicationFailure.retryable(message, 'other_store');
    return { error: { code: 'other_store' satisfies ErrorCode, message } };
  }
  const deadline = Date.now() + Math.min(read.waitMs, MAX_WAIT_MS);
  try {
    const saved = await takeSavedPage(store, read);
    if (saved) return saved;
    for (;;) {
      const text = JSON.stringify(await readStore(store, read.name, addDeployedPlan(worker, read)));
      const isPastDeadline = Date.now() >= deadline || activityContext.cancellationSignal.aborted;
      if (text !== '[]' || isPastDeadline) return await splitIntoPages(store, read, text);
      await sleep(POLL_INTERVAL_MS);
    }
  } catch (error) {
    if (!(error instanceof EvercrewError)) throw error;
    return { error: { code: error.code, message: error.message } };
  }
}

/** A fork's preview must describe the plan that the fork will run, which is this worker's. */
function addDeployedPlan({ project }: WorkerEnvironment, read: RemoteRead): RemoteRead['request'] {
  if (read.name !== 'fork') return read.request;
  const request = read.request as StoreReads['fork'][0];
  const entry = project.catalogue.get(request.name ?? '');
  return entry?.kind === 'flow' ? { ...request, plan: entry.plan } : request;
}

async function takeSavedPage({ readPages }: Store, { snapshot, offset }: RemoteRead): Promise<SavedPage | undefined> {
  if (snapshot === undefined || offset === 0) return undefined;
  const page = await readPages.find(snapshot, offset);
  // Pages that cannot be removed now expire later.
  if (page && !page.more) await readPages.remove(snapshot).catch(() => {});
  return page;
}

/** Returns the requested page. The later pages are saved with the first, because a live run changes between reads. */
async function splitIntoPages(
  { readPages }: Store,
  { name, snapshot, offset }: RemoteRead,
  whole: string,
): Promise<SavedPage> {
  const digest = sha256Hex(whole);
  const pageAt = (start: number): SavedPage => {
    const end = start + PAGE_CHARACTERS;
    return { text: whole.slice(start, end), more: end < whole.length, digest };
  };
  // An artifact never changes, so its pages need not be saved.
  if (snapshot !== undefined && offset === 0 && name !== 'artifact') {
    try {
      for (let start = PAGE_CHARACTERS; start < whole.length; start += PAGE_CHARACTERS)
        await readPages.save(snapshot, start, pageAt(start));
    } catch {
      // A read-only store can still serve pages. Each is then cut from a new read, and the client compares digests.
    }
  }
  return pageAt(offset);
}
