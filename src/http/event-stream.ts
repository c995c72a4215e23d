// Sends a route's frames as server-sent events. A frame is produced only when the reader has taken the one before, so a
// slow reader costs no memory.

import type { HttpFailure } from './http-errors.js';
import type { EventStream, Services } from './route.js';

/** Proxies close a connection that is silent for a minute or so. */
const KEEP_ALIVE_MS = 15_000;

export const formatData = (value: unknown): string => `data: ${JSON.stringify(value)}`;

export const formatErrorEvent = ({ error }: HttpFailure): string[] => [`event: error\n${formatData({ error })}`];

/** `stop` is aborted when the stream is over, for whatever reason. */
export function toStreamResponse(
  { frames, headers, formatFailure }: EventStream,
  stop: AbortController,
  services: Services,
): Response {
  const encode = (frame: string): Uint8Array => new TextEncoder().encode(`${frame}\n\n`);
  let keepAlive: NodeJS.Timeout | undefined;
  let isOver = false;
  const finish = (): void => {
    isOver = true;
    clearInterval(keepAlive);
    stop.abort();
    frames.return(undefined).catch(() => {});
  };
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const ping = (): void => controller.enqueue(encode(':'));
      // The first comment makes the server send the headers.
      ping();
      keepAlive = setInterval(() => controller.desiredSize === 1 && ping(), KEEP_ALIVE_MS).unref();
    },
    async pull(controller) {
      let lastFrames: string[] = [];
      try {
        const next = await frames.next();
        if (!next.done && !isOver) return controller.enqueue(encode(next.value));
      } catch (error) {
        if (!isOver)
          lastFrames = formatFailure(services.reportFailure(stop.signal.aborted ? stop.signal.reason : error));
      }
      if (isOver) return;
      finish();
      for (const frame of lastFrames) controller.enqueue(encode(frame));
      controller.close();
    },
    cancel: finish,
  });
  return new Response(body, {
    headers: {
      'content-type': 'text/event-stream',
      'cache-control': 'no-store, no-transform',
      'x-accel-buffering': 'no',
      ...headers,
    },
  });
}
