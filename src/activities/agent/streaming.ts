import { setTimeout as sleep } from 'node:timers/promises';
import type { Chunk } from '../../plan/events.js';
import type { Bench } from '../bench.js';

const BATCH_MS = 50;
const CLOSE_MS = 1000;

/** Passes a reply's text to the store in small batches, outside history. Losing a batch loses nothing that lasts. */
export function streamTo(
  { store, call }: Bench,
  tag: Pick<Chunk, 'turn' | 'attempt' | 'agent'>,
): { write(text: string): void; close(): Promise<void> } {
  let waiting = '';
  let timer: NodeJS.Timeout | undefined;
  let written = Promise.resolve();
  const add = (text: string): void => {
    written = written
      .then(() => store.events.addChunk(call.run.key, { ...tag, source: call.source, text }))
      .catch(() => {});
  };
  const flush = (): Promise<void> => {
    clearTimeout(timer);
    timer = undefined;
    if (waiting !== '') add(waiting);
    waiting = '';
    return written;
  };
  // Even a retry that says nothing must replace the text of the attempt before it.
  if (tag.attempt > 1) add('');
  return {
    write: (text) => {
      waiting += text;
      timer ??= setTimeout(flush, BATCH_MS);
    },
    // The reply is paid for, and must not wait behind a store that hangs.
    close: () => Promise.race([flush(), sleep(CLOSE_MS, undefined, { ref: false })]),
  };
}
