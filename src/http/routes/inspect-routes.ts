// The routes that read one run.

import { z } from 'zod';
import { followEvents } from '../../client/run-feeds.js';
import type { Run } from '../../client/run-handle.js';
import { awaitRunResult } from '../../client/run-result.js';
import { addTimeout } from '../../io/abort.js';
import type { RunEvent } from '../../protocol/run-events.js';
import { requireRun } from '../caller-scope.js';
import { formatData, formatErrorEvent } from '../event-stream.js';
import { validate } from '../read-request.js';
import { defineRoute, type Route } from '../route.js';
import {
  openRunSchema,
  receiptSchema,
  runResultSchema,
  runStatusSchema,
  threadMessageSchema,
  transcriptSchema,
} from './response-schemas.js';

const sequenceSchema = z.coerce
  .number()
  .int()
  .min(0)
  .max(2 ** 31 - 1);

function defineRead(
  [path, operationId, summary]: [string, string, string],
  schema: z.ZodType,
  read: (run: Run, name: string) => Promise<unknown>,
): Route {
  return defineRoute({
    method: 'GET',
    path: `/v1/runs/{id}${path}`,
    operationId,
    summary,
    roles: ['read'],
    responses: { 200: { description: summary, schema } },
    handle: async (call) => Response.json(await read((await requireRun(call, call.params.id)).run, call.params.name)),
  });
}

async function* formatEvents(events: AsyncGenerator<RunEvent>): AsyncGenerator<string> {
  for await (const event of events) yield `id: ${event.sequence}\n${formatData(event)}`;
}

export const INSPECT_ROUTES = [
  defineRead(['', 'getRun', 'Returns where a run is, and what it waits for.'], runStatusSchema, async (run) => ({
    ...(await run.status()),
    url: run.url,
  })),
  defineRead(
    ['/transcripts', 'getTranscripts', 'Returns what each agent was sent, and what it replied.'],
    z.array(transcriptSchema),
    (run) => run.transcripts(),
  ),
  defineRead(
    ['/threads/{name}', 'getThread', "Returns a thread's messages, each once."],
    z.array(threadMessageSchema),
    (run, name) => run.thread(name),
  ),
  defineRead(['/receipts', 'getReceipts', 'Returns the receipt of every effect.'], z.array(receiptSchema), (run) =>
    run.receipts(),
  ),
  defineRead(
    ['/files', 'getFiles', "Returns the text of each task's output file, by path."],
    z.record(z.string(), z.string()),
    (run) => run.files(),
  ),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/result',
    operationId: 'getResult',
    summary: 'Returns how a run ended.',
    roles: ['read'],
    holdsConnection: true,
    query: z.strictObject({
      wait: z.coerce.number().min(0).max(300).optional().describe('How many seconds to wait for the end. Default: 0.'),
    }),
    responses: {
      200: { description: 'The run has completed, failed or been cancelled.', schema: runResultSchema },
      202: { description: 'The run is still open.', schema: openRunSchema },
    },
    async handle(call) {
      const { id, ended, memo } = (await requireRun(call, call.params.id)).description;
      const { wait = 0 } = call.query;
      const signal = ended ? undefined : addTimeout(call.signal, Math.ceil(wait * 1000));
      const result =
        (ended || wait > 0) &&
        (await awaitRunResult(call.client.context, id, { signal }).catch((error: unknown) => {
          if (!signal?.aborted) throw error;
        }));
      if (result) return Response.json({ ...result, output: result.output ?? null });
      return Response.json({ id, status: memo?.status === 'waiting' ? 'waiting' : 'running' }, { status: 202 });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/events',
    operationId: 'followEvents',
    summary: "Streams a run's events until it ends. Each event's id is its sequence number.",
    roles: ['read'],
    holdsConnection: true,
    headers: { 'Last-Event-ID': 'Starts after this sequence number. It takes precedence over "after".' },
    query: z.strictObject({ after: sequenceSchema.optional().describe('Starts after this sequence number.') }),
    responses: {
      200: { description: 'Server-sent events.', isStream: true },
      204: { description: 'The run has ended, and has no later event. An EventSource stops reconnecting.' },
    },
    async handle(call) {
      const { client, request, query, watcher, signal } = call;
      const { run, description } = await requireRun(call, call.params.id);
      const after = validate(
        sequenceSchema,
        request.headers.get('last-event-id') || (query.after ?? 0),
        'Last-Event-ID',
      );
      if (description.ended && (await run.events({ after, follow: false }).next()).done)
        return new Response(null, { status: 204 });
      return {
        frames: formatEvents(followEvents(client.context, run.id, { after, signal }, watcher)),
        formatFailure: formatErrorEvent,
      };
    },
  }),
];
