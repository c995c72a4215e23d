import { setTimeout as sleep } from 'node:timers/promises';
import type { Context } from '@temporalio/activity';
import { ApplicationFailure } from '@temporalio/common';
import { EvercrewError } from '../plan/failure.js';
import { clip } from '../plan/json.js';
import type { RemotePage, RemoteRead } from '../plan/reads.js';
import type { Store } from '../store/open.js';
import { readStore } from '../store/reads.js';

const PAGE_CHARACTERS = 400_000;
const LONGEST_WAIT_MS = 20_000;

/** Reads from the store for a client that cannot open it. */
export async function readPage(store: Store, read: RemoteRead, context: Context): Promise<RemotePage> {
  if (read.store && read.store !== store.id) {
    const message = `The run is in store ${clip(read.store, 40)}, and the workers that answered have another.`;
    if (context.info.attempt < 10) throw ApplicationFailure.retryable(message, 'other_store');
    return { error: { code: 'other_store', message } };
  }
  const deadline = Date.now() + Math.min(read.waitMs, LONGEST_WAIT_MS);
  try {
    for (;;) {
      const text = JSON.stringify(await readStore(store, read.name, read.request));
      const end = read.offset + PAGE_CHARACTERS;
      const givesUp = Date.now() >= deadline || context.cancellationSignal.aborted;
      if (text !== '[]' || givesUp) return { text: text.slice(read.offset, end), more: end < text.length };
      await sleep(100);
    }
  } catch (error) {
    if (!(error instanceof EvercrewError)) throw error;
    return { error: { code: error.code, message: error.message } };
  }
}
