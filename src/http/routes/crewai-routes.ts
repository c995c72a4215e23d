// The four routes of CrewAI's hosted API, so that its clients need only another base URL.

import { z } from 'zod';
import type { Run } from '../../client/run-handle.js';
import { EvercrewError } from '../../errors.js';
import { isRecord, type JsonObject } from '../../json/json.js';
import { matchOption, type PendingRequest } from '../../protocol/requests.js';
import type { RunWebhook } from '../../protocol/run-types.js';
import { requireRun } from '../caller-scope.js';
import { type CallerDecision, requireOpenRequest, sendCallerDecision } from '../decide.js';
import { defineRoute, type RouteCall } from '../route.js';
import {
  chooseRunId,
  describeInput,
  getEntry,
  IDEMPOTENCY_HEADER,
  requireServed,
  startServedRun,
} from '../served-definitions.js';
import { jsonObjectSchema, textSchema } from './input-schemas.js';

const WEBHOOK_EVENTS = {
  taskWebhookUrl: ['task.finished'],
  stepWebhookUrl: ['agent.turn', 'step.finished'],
  crewWebhookUrl: ['run.completed', 'run.failed', 'run.cancelled'],
};

const STATES = { running: 'RUNNING', waiting: 'RUNNING', completed: 'SUCCESS', failed: 'FAILED', cancelled: 'REVOKED' };
const urlField = z.string().max(1000).nullish();
const webhookFields = { taskWebhookUrl: urlField, stepWebhookUrl: urlField, crewWebhookUrl: urlField };

async function requireOwnRun(call: RouteCall, id: string) {
  const { name } = requireServed(call.project, call.params.name);
  const found = await requireRun(call, id);
  if (found.description.name !== name) throw new EvercrewError('unknown_run', `There is no run ${JSON.stringify(id)}.`);
  return found;
}

const toText = (value: unknown): string => (typeof value === 'string' ? value : JSON.stringify(value ?? null));

async function describeEnd(run: Run): Promise<object> {
  const { status, output, error, tasks = [] } = await run.result();
  if (error) return { status: 'error', state: STATES[status], error: error.message };
  const taskOutputs = tasks.map(({ name, raw, agent }) => ({ task_id: name, output: raw, agent }));
  return {
    status,
    state: STATES[status],
    result: { output: toText(output), tasks: taskOutputs },
    result_json: isRecord(output) ? output : null,
  };
}

async function describeProgress(run: Run): Promise<object> {
  const { stage, pending } = await run.status();
  const requests = pending.map((request) => ({ task_id: request.id, ...request }));
  return {
    status: 'running',
    state: pending.length > 0 ? 'PAUSED' : STATES.running,
    current_task: stage[0],
    pending: requests,
  };
}

function toDecision(
  { kind, options, freeText }: PendingRequest,
  isApproved: boolean,
  feedback: string,
): CallerDecision {
  const comment = feedback || undefined;
  const verdict = matchOption(isApproved ? 'approve' : 'reject', options);
  if (verdict !== undefined) return { decision: verdict, comment };
  // A task's review takes any other text as a request for changes, but would take this word for an approval.
  if (
    kind !== 'feedback' ||
    (!isApproved && matchOption(feedback, ['approve'])) ||
    (!freeText && !matchOption(feedback, options))
  )
    throw new EvercrewError(
      'bad_decision',
      'This request cannot take that answer. Decide it at /v1/runs/{id}/requests/{request}.',
    );
  return { decision: feedback };
}

export const CREWAI_ROUTES = [
  defineRoute({
    method: 'GET',
    path: '/crewai/{name}/inputs',
    operationId: 'crewaiInputs',
    summary: 'Lists the names of the required inputs.',
    roles: ['start', 'read'],
    responses: { 200: { description: 'The names.', schema: z.looseObject({ inputs: z.array(z.string()) }) } },
    async handle({ project, params }) {
      return Response.json({
        inputs: describeInput(getEntry(project, requireServed(project, params.name).name)).required ?? [],
      });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/crewai/{name}/kickoff',
    operationId: 'crewaiKickoff',
    summary: 'Starts a run.',
    roles: ['start'],
    headers: IDEMPOTENCY_HEADER,
    body: z.strictObject({ inputs: jsonObjectSchema.optional(), meta: jsonObjectSchema.nullish(), ...webhookFields }),
    responses: { 200: { description: 'The run has started.', schema: z.looseObject({ kickoff_id: z.string() }) } },
    async handle(call) {
      const { body } = call;
      const { name } = requireServed(call.project, call.params.name);
      const fields = body.meta ? { meta: body.meta as JsonObject } : undefined;
      if (JSON.stringify(fields ?? {}).length > 16_384)
        throw new EvercrewError('too_large', '"meta" is over the limit of 16 KB.');
      const webhooks = Object.entries(WEBHOOK_EVENTS).flatMap(([field, events]): RunWebhook[] => {
        const url = body[field as keyof typeof WEBHOOK_EVENTS];
        return url ? [{ url, events, fields }] : [];
      });
      return Response.json({
        kickoff_id: await startServedRun(call, {
          name,
          input: body.inputs,
          id: chooseRunId(call, undefined),
          webhooks,
        }),
      });
    },
  }),
  defineRoute({
    method: 'GET',
    path: '/crewai/{name}/status/{id}',
    operationId: 'crewaiStatus',
    summary: 'Returns the progress or the result of a run.',
    roles: ['read'],
    responses: {
      200: {
        description: 'The status.',
        schema: z.looseObject({ status: z.enum(['running', 'completed', 'error']), state: z.string() }),
      },
    },
    async handle(call) {
      const {
        run,
        description: { ended, description },
      } = await requireOwnRun(call, call.params.id);
      if (!ended) return Response.json(await describeProgress(run));
      const startedAt = description.startTime.getTime();
      const seconds = ((description.closeTime?.getTime() ?? startedAt) - startedAt) / 1000;
      return Response.json({ ...(await describeEnd(run)), execution_time: seconds });
    },
  }),
  defineRoute({
    method: 'POST',
    path: '/crewai/{name}/resume',
    operationId: 'crewaiResume',
    summary: 'Answers a request for feedback or approval.',
    roles: ['decide'],
    body: z.strictObject({
      execution_id: textSchema,
      task_id: textSchema.describe("A request's id, or for feedback the name of its task or step."),
      human_feedback: z.string().default(''),
      is_approve: z.boolean(),
      // A run keeps the URLs of its kickoff. CrewAI's clients must repeat them here.
      ...webhookFields,
    }),
    responses: { 200: { description: 'The run goes on.', schema: z.looseObject({ status: z.string() }) } },
    async handle(call) {
      const { execution_id: id, task_id: task, human_feedback: feedback, is_approve: isApproved } = call.body;
      const { run } = await requireOwnRun(call, id);
      // A task's name does not say which call the person saw, so it can never approve one.
      const matches = (request: PendingRequest) =>
        request.id === task || (request.kind === 'feedback' && request.source.endsWith(`/${task}`));
      const request = await requireOpenRequest(run, matches, `The task_id ${JSON.stringify(task)}`);
      await sendCallerDecision(call, run.id, request, toDecision(request, isApproved, feedback));
      return Response.json({ status: 'resumed' });
    },
  }),
];
