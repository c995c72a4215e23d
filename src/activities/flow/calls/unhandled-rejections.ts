// A function may start several jobs that each await a call, and await those jobs one after another. A job that fails
// early is then an unhandled rejection for as long as the function waits for another, perhaps for days. Node would end
// the worker for that, so the rejections of such a function are kept until it ends.

import { AsyncLocalStorage } from 'node:async_hooks';

type Rejections = Map<Promise<unknown>, unknown>;

const current = new AsyncLocalStorage<Rejections>();
const owners = new WeakMap<Promise<unknown>, Rejections>();
let isListening = false;

/** Runs `work`, and returns a list that always holds the reasons of its rejections that nothing has handled yet. */
export function trackRejections(work: () => void): { values(): Iterable<unknown> } {
  if (!isListening) listen();
  const rejections: Rejections = new Map();
  current.run(rejections, work);
  return rejections;
}

function listen(): void {
  isListening = true;
  process.on('unhandledRejection', (reason, promise) => {
    const rejections = current.getStore();
    // A listener switches off Node's default, which must still apply to all other code.
    if (!rejections && process.listenerCount('unhandledRejection') === 1) throw reason;
    rejections?.set(promise, reason);
    if (rejections) owners.set(promise, rejections);
  });
  process.on('rejectionHandled', (promise) => owners.get(promise)?.delete(promise));
}
