// The routes that give the content behind a run's events: its input, its spans, its parts and its graph.

import { z } from 'zod';
import { fetchOriginalStart, type RunDescription } from '../../client/describe-run.js';
import { followPartPages } from '../../client/follow-parts.js';
import { readRunStore } from '../../client/read-run-store.js';
import { EvercrewError } from '../../errors.js';
import type { RunEvent } from '../../protocol/run-events.js';
import type { StreamPart } from '../../protocol/stream-parts.js';
import { requireRun } from '../caller-scope.js';
import { formatData, formatErrorEvent } from '../event-stream.js';
import { defineRoute, type RouteCall } from '../route.js';
import { graphSchema, spanSchema } from './response-schemas.js';

async function* formatParts(pages: AsyncGenerator<StreamPart[] | undefined>): AsyncGenerator<string> {
  for await (const page of pages) for (const part of page ?? []) yield `id: ${part.cursor}\n${formatData(part)}`;
}

/** The graph is that of the plan which the run has frozen. The deployed definition adds only notes to it. */
async function drawRun({ client, project }: RouteCall, run: RunDescription, events: RunEvent[]): Promise<unknown> {
  const request = { run: run.key, children: [], requests: [] };
  const { plan } = run.memo?.store === undefined ? {} : await readRunStore(client.context, run, 'progress', request);
  if (!plan) throw new EvercrewError('unknown_plan', 'The run has no plan, because no worker has begun it.');
  const { layOutRun } = await import('../../plot/lay-out-run.js');
  return layOutRun(plan, project.catalogue.get(run.name), events);
}

export const TRACE_ROUTES = [
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/input',
    operationId: 'getInput',
    summary: 'Returns the input that a run was started with.',
    roles: ['read'],
    responses: { 200: { description: 'The input.', schema: z.looseObject({ input: z.unknown() }) } },
    async handle(call) {
      const { description } = await requireRun(call, call.params.id);
      return Response.json({ input: (await fetchOriginalStart(call.client.context, description))?.input ?? null });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/spans/{span}',
    operationId: 'getSpan',
    summary: "Returns a step's state, a turn's prompt and reply, or a tool call's arguments, result and receipt.",
    roles: ['read'],
    responses: { 200: { description: 'The content so far.', schema: spanSchema } },
    async handle(call) {
      const { description: run } = await requireRun(call, call.params.id);
      const request = { run: run.key, span: call.params.span };
      const content = run.memo?.store !== undefined && (await readRunStore(call.client.context, run, 'span', request));
      if (content) return Response.json(content);
      throw new EvercrewError('unknown_span', 'The store holds no content for this span.');
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/graph',
    operationId: 'getGraph',
    summary: "Returns the run's flow or crew, laid out for drawing, with the path that the run has taken.",
    roles: ['read'],
    responses: { 200: { description: 'The graph.', schema: graphSchema } },
    async handle(call) {
      const { run, description } = await requireRun(call, call.params.id);
      const events = [];
      for await (const event of run.events({ follow: false })) events.push(event);
      return Response.json(await drawRun(call, description, events));
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/stream',
    operationId: 'followParts',
    summary: 'Streams the parts of a run that was started with "stream", until it ends.',
    roles: ['read'],
    holdsConnection: true,
    headers: { 'Last-Event-ID': 'Starts after the part with this cursor.' },
    responses: { 200: { description: 'Server-sent events. The last is the part "run-end".', isStream: true } },
    async handle(call) {
      const { client, request, watcher, signal } = call;
      const { run } = await requireRun(call, call.params.id);
      const after = request.headers.get('last-event-id') || undefined;
      const pages = followPartPages(client.context, run.id, { after, signal }, watcher);
      return { frames: formatParts(pages), formatFailure: formatErrorEvent };
    },
  }),
];
