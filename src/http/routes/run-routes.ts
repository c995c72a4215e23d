// The routes that start, list and steer runs.

import { z } from 'zod';
import { listRuns } from '../../client/list-runs.js';
import { Run } from '../../client/run-handle.js';
import { is } from '../../define/options/check-options.js';
import { WAIT_KINDS } from '../../protocol/run-types.js';
import { chooseTenant, requireRole, requireRun } from '../caller-scope.js';
import { findChatTarget } from '../chat/chat-target.js';
import { defineRoute } from '../route.js';
import {
  chooseRunId,
  describeInput,
  getEntry,
  IDEMPOTENCY_HEADER,
  listServed,
  requireServed,
  startServedRun,
} from '../served-definitions.js';
import { chosenIdSchema, jsonObjectSchema, pageFields, tenantField, textSchema, timeField } from './input-schemas.js';
import {
  definitionSchema,
  deliverySchema,
  forkPreviewSchema,
  forkSchema,
  pageOf,
  RUN_STATES,
  runSummarySchema,
  startedSchema,
} from './response-schemas.js';

const nameSchema = z.string().refine((name) => is.name.safeParse(name).success, 'expected a name');
const streamField = z.boolean().optional().describe('Whether replies are streamed as models write them.');

export const RUN_ROUTES = [
  defineRoute({
    method: 'GET',
    path: '/v1/definitions',
    operationId: 'listDefinitions',
    summary: 'Lists the flows, crews and agents, with the JSON Schema of their input.',
    roles: ['start', 'read'],
    responses: { 200: { description: 'The definitions.', schema: pageOf(definitionSchema) } },
    async handle({ project }) {
      const items = listServed(project).map(({ name, kind }) => ({
        name,
        kind,
        input: describeInput(getEntry(project, name)),
        chat: findChatTarget(project, name) !== undefined,
      }));
      return Response.json({ items });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs',
    operationId: 'startRun',
    summary: 'Starts a run.',
    roles: ['start'],
    headers: IDEMPOTENCY_HEADER,
    body: z.strictObject({
      name: textSchema.describe('The flow, crew or agent to run.'),
      input: z.unknown().optional().describe('The input, which must fit the schema in /v1/definitions.'),
      id: chosenIdSchema.optional(),
      stream: streamField,
      webhook: textSchema.optional().describe("A URL for the run's events, which the project must allow."),
    }),
    responses: { 201: { description: 'The run has started, now or earlier.', schema: startedSchema } },
    async handle(call) {
      const { input, id: chosenId, stream, webhook } = call.body;
      const { name } = requireServed(call.project, call.body.name);
      const webhooks = webhook === undefined ? [] : [{ url: webhook }];
      const id = await startServedRun(call, { name, input, id: chooseRunId(call, chosenId), stream, webhooks });
      return Response.json({ id, name, url: new Run(call.client.context, id).url }, { status: 201 });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs',
    operationId: 'listRuns',
    summary: 'Lists runs: the open ones first, and then the most recently ended.',
    roles: ['read'],
    query: z.strictObject({
      status: z.enum(RUN_STATES).optional().describe('Only runs with this status.'),
      name: nameSchema.optional().describe('Only runs of this flow, crew or agent.'),
      waiting: z.enum(WAIT_KINDS).optional().describe('Only runs with this kind of wait.'),
      stage: nameSchema.optional().describe('Only runs that are at this step or task.'),
      since: timeField,
      until: timeField,
      tenant: tenantField,
      ...pageFields,
    }),
    responses: { 200: { description: 'One page.', schema: pageOf(runSummarySchema) } },
    async handle({ client, caller, query }) {
      const tenant = chooseTenant(caller, query.tenant);
      const page = await listRuns(
        client.context,
        { ...query, tenant: tenant || undefined },
        { onlyWithoutTenant: tenant === '' },
      );
      return Response.json({ items: page, next: page.next });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs/{id}/cancel',
    operationId: 'cancelRun',
    summary: 'Cancels a run.',
    roles: ['start'],
    body: z.strictObject({
      undo: z.boolean().optional().describe('Also undoes its effects. This needs the role admin.'),
    }),
    responses: {
      202: { description: 'The run will stop, or has ended already.', schema: z.looseObject({ id: z.string() }) },
    },
    async handle(call) {
      if (call.body.undo) requireRole(call.caller, ['admin']);
      const { run } = await requireRun(call, call.params.id);
      await run.cancel(call.body);
      return Response.json({ id: run.id }, { status: 202 });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs/{id}/undo',
    operationId: 'undoRun',
    summary: 'Undoes the effects of a run that has ended, in a run of its own.',
    roles: ['admin'],
    responses: { 201: { description: 'The undo has started, or was under way.', schema: startedSchema } },
    async handle(call) {
      const { run, description } = await requireRun(call, call.params.id);
      const { id, url } = await run.undo();
      return Response.json({ id, name: description.name, url }, { status: 201 });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/v1/runs/{id}/fork',
    operationId: 'previewFork',
    summary: 'Says where a fork would begin, and which effects it may have anew.',
    roles: ['admin'],
    query: z.strictObject({
      from: textSchema.optional().describe('The step or task to start from. Default: where the run stopped.'),
    }),
    responses: { 200: { description: 'The preview.', schema: forkPreviewSchema } },
    async handle(call) {
      const { run } = await requireRun(call, call.params.id);
      return Response.json(await call.client.previewFork(run.id, call.query));
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs/{id}/fork',
    operationId: 'forkRun',
    summary: 'Starts a new run from a step of an earlier one.',
    // A fork can change the state and skip steps, which whoever merely starts runs must not do.
    roles: ['admin'],
    headers: IDEMPOTENCY_HEADER,
    body: z.strictObject({
      from: textSchema.optional().describe('The step or task to start from. Default: where the run stopped.'),
      state: jsonObjectSchema.optional().describe("The fields of a flow's state to overwrite."),
      id: chosenIdSchema.optional(),
      stream: streamField,
    }),
    responses: { 201: { description: 'The fork has started.', schema: forkSchema } },
    async handle(call) {
      const { run, description } = await requireRun(call, call.params.id);
      const { id, url, preview } = await call.client.fork(run.id, {
        ...call.body,
        id: chooseRunId(call, call.body.id),
      });
      return Response.json({ id, name: description.name, url, preview }, { status: 201 });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/v1/runs/{id}/messages/{name}',
    operationId: 'sendMessage',
    summary: 'Sends data to a .receive step.',
    roles: ['start'],
    body: z.strictObject({
      data: z.unknown().optional().describe("The message, which must fit the step's schema."),
      id: textSchema.optional().describe('A second message with this id is refused.'),
    }),
    responses: { 200: { description: 'The run has the message.', schema: deliverySchema.extend({ id: z.string() }) } },
    async handle(call) {
      const { run } = await requireRun(call, call.params.id);
      return Response.json(await run.send(call.params.name, call.body.data, { id: call.body.id }));
    },
  }),
];
