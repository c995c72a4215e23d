// Follows a run's parts: the logged ones, with the chunks of the replies that are being written in between.
import { EvercrewError } from '../errors.js';
import type { Chunk } from '../protocol/run-events.js';
import type { PartsPageEntry, StreamPart } from '../protocol/stream-parts.js';
import type { ClientContext } from './client-context.js';
import { describeRun, type RunDescription } from './describe-run.js';
import type { FeedWatcher } from './feed-watcher.js';
import { readRunStore } from './read-run-store.js';
import { pollFeed } from './run-feeds.js';
import { awaitRunReport } from './run-result.js';

/** The options of `run.stream()` with which it yields typed parts. */
export interface PartOptions {
  /** Yields typed parts in place of chunks. */
  parts: true;
  /** Starts after the part with this `cursor`. Default: from the start of the run. */
  after?: string;
  /** Keeps yielding until the run ends. With `false`, yields only the parts so far. Default: true. */
  follow?: boolean;
  /** Aborts the wait. The run continues. */
  signal?: AbortSignal;
}

const LONG_POLL_MS = 10_000;

/** Yields the parts in pages, and `undefined` whenever the reader has caught up with an open run. */
export async function* followPartPages(
  context: ClientContext,
  id: string,
  { after = '0.0', follow = true, signal }: Omit<PartOptions, 'parts'>,
  watcher?: FeedWatcher,
): AsyncGenerator<StreamPart[] | undefined> {
  const merger = new PartMerger(after);
  const feed = {
    follow,
    signal,
    longPollMs: LONG_POLL_MS,
    reportsCatchUp: true,
    subscribe: (run: RunDescription) => watcher?.subscribe(run, 'parts'),
  };
  const pages = pollFeed(context, id, feed, async (run, readOptions) => {
    const request = { run: run.key, after: merger.partPosition, afterChunk: merger.chunkPosition };
    const entries = await readRunStore(context, run, 'parts', request, readOptions);
    return { entries, announcesEnd: entries.some((entry) => 'part' in entry && entry.part.type === 'run-end') };
  });
  for await (const page of pages)
    yield page.length === 0 ? undefined : page.flatMap((entry) => merger.add(entry) ?? []);
  if (!follow && !(await describeRun(context, id)).ended) return;
  const { error } = await awaitRunReport(context, id, { signal });
  yield [{ type: 'run-end', error, cursor: merger.cursor }];
}

export async function* followParts(
  context: ClientContext,
  id: string,
  options: PartOptions,
): AsyncGenerator<StreamPart> {
  for await (const page of followPartPages(context, id, options)) yield* page ?? [];
}

/** Whether a chunk still counts depends on the parts before it, so even a reader with a cursor reads from the start. */
export class PartMerger {
  partPosition = 0;
  chunkPosition = 0;
  readonly #start: { part: number; chunk: number };
  /** The latest attempt of each reply that is being written. */
  readonly #attempts = new Map<string, number | undefined>();

  constructor(after: string) {
    const [, part, chunk] = /^(\d{1,15})\.(\d{1,15})$/.exec(after) ?? [];
    if (chunk === undefined) throw new EvercrewError('bad_cursor', '"after" is not the cursor of a part.');
    this.#start = { part: Number(part), chunk: Number(chunk) };
  }

  get cursor(): string {
    return `${Math.max(this.partPosition, this.#start.part)}.${Math.max(this.chunkPosition, this.#start.chunk)}`;
  }

  /** Returns the part to yield for an entry, if there is one. */
  add(entry: PartsPageEntry): StreamPart | undefined {
    if ('chunk' in entry) return this.#addChunk(entry.chunk, entry.position);
    const { part, position } = entry;
    this.partPosition = position;
    if (part.type === 'reply-start' && !part.holdsText) this.#attempts.set(part.reply, undefined);
    if (part.type === 'reply') this.#attempts.delete(part.reply);
    if (part.type === 'turn-end') this.#attempts.clear();
    // A logged end may be undone by a reset, so the reader is told of the end only when Temporal confirms it.
    if (position <= this.#start.part || part.type === 'run-end') return undefined;
    const { cursor } = this;
    return part.type === 'reply-start'
      ? { type: part.type, reply: part.reply, source: part.source, agent: part.agent, cursor }
      : { ...part, cursor };
  }

  #addChunk({ turn: reply, attempt, text, replaces }: Chunk, position: number): StreamPart | undefined {
    this.chunkPosition = position;
    const latest = this.#attempts.get(reply) ?? 1;
    if (!this.#attempts.has(reply) || attempt < latest) return undefined;
    this.#attempts.set(reply, attempt);
    if (position <= this.#start.chunk) return undefined;
    return {
      type: 'text',
      reply,
      text,
      ...((replaces || attempt > latest) && { replaces: true }),
      cursor: this.cursor,
    };
  }
}
