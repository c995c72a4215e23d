// The shapes of the responses, for the OpenAPI document. Each may gain fields, so none is closed.

import { z } from 'zod';
import { REQUEST_KINDS } from '../../protocol/requests.js';
import { WAIT_KINDS } from '../../protocol/run-types.js';

const object = z.looseObject;
const text = z.string();
const texts = z.array(text);
const jsonSchema = z.record(text, z.unknown());

export const RUN_STATES = ['running', 'waiting', 'completed', 'failed', 'cancelled'] as const;

const failure = object({ code: text, message: text });
export const errorSchema = object({ error: failure });

export const pageOf = (item: z.ZodType): z.ZodType =>
  object({ items: z.array(item), next: text.optional().describe('The cursor of the next page.') });

const spend = {
  usage: object({ inputTokens: z.int(), outputTokens: z.int(), modelCalls: z.int() }),
  cost: z.number().optional().describe('In US dollars. Absent if a price is not known.'),
};

export const definitionSchema = object({
  name: text,
  kind: z.enum(['flow', 'crew', 'agent']),
  input: jsonSchema,
  chat: z.boolean(),
});

const requestSummary = {
  id: text,
  kind: z.enum(REQUEST_KINDS),
  digest: text,
  source: text,
  options: texts,
  tool: text.optional(),
  expiresAt: text.optional(),
};
const request = {
  ...requestSummary,
  message: text,
  freeText: z.boolean().optional(),
  args: z.unknown().optional(),
  taint: texts.optional(),
  editable: texts.optional(),
  schema: jsonSchema.optional(),
  signatures: object({ needed: z.int(), roles: texts, given: texts }).optional(),
};
export const openRequestSchema = object({
  ...request,
  runId: text,
  name: text,
  tenant: text.optional(),
  openedAt: text,
});

export const requestDetailsSchema = openRequestSchema.extend({
  closed: object({ at: text, decision: text.optional(), by: texts }).optional(),
  preceding: z.array(object({ type: text, time: text, source: text, name: text })),
  objection: text.optional().describe('Why the caller cannot decide it.'),
});

export const identitySchema = object({ name: text, tenant: text.optional(), roles: texts });

const ending = { outcome: text.optional(), error: failure.optional() };
const run = {
  id: text,
  name: text,
  status: z.enum(RUN_STATES),
  stage: texts,
  tenant: text.optional(),
  ...spend,
  ...ending,
};

export const startedSchema = object({
  id: text,
  name: text,
  url: text.optional().describe("The run's page in Temporal's Web UI."),
});
export const runSummarySchema = object({
  ...run,
  waiting: z.array(z.enum(WAIT_KINDS)),
  pending: z.array(object(requestSummary)),
  startedAt: text,
  endedAt: text.optional(),
});
export const runStatusSchema = object({
  ...run,
  pending: z.array(object(request)),
  notices: z.array(object({ kind: text, source: text, reason: text })),
  receives: texts.optional(),
  state: z.unknown().optional(),
  url: text.optional(),
});
export const runResultSchema = object({
  id: text,
  status: z.enum(['completed', 'failed', 'cancelled']),
  output: z.unknown(),
  tasks: z.array(object({ name: text, agent: text, raw: text, output: z.unknown() })).optional(),
  ...spend,
  ...ending,
});
export const openRunSchema = object({ id: text, status: z.enum(['running', 'waiting']) });

export const receiptSchema = object({
  idempotencyKey: text,
  tool: text,
  effect: text,
  source: text,
  state: z.enum(['running', 'done', 'failed', 'unknown', 'undone']),
  starts: z.int(),
  startedAt: text,
  args: z.unknown().optional(),
  approval: object({ request: text, verified: z.boolean(), by: texts, claimedBy: text.optional() }).optional(),
});
export const forkPreviewSchema = object({ from: texts, repeats: z.array(receiptSchema) });
export const forkSchema = startedSchema.extend({ preview: forkPreviewSchema });
const entries = z.array(object({ role: text, text, name: text.optional() }));
export const transcriptSchema = object({
  source: text,
  agent: text,
  entries,
});
const work = {
  result: z.unknown().optional(),
  taint: texts,
  error: failure.optional(),
  receipt: receiptSchema.optional(),
};
export const spanSchema = z.union([
  object({ kind: z.literal('step'), state: z.unknown(), written: texts, ...work }),
  object({ kind: z.literal('tool'), args: z.unknown(), argsTaint: texts, ...work }),
  object({ kind: z.literal('conversation'), earlier: entries, isCut: z.boolean(), prompt: entries, reply: entries }),
]);
const size = { width: z.number(), height: z.number() };
const box = object({ x: z.number(), y: z.number(), ...size }).describe('x and y are its centre.');
export const graphSchema = object({
  ...size,
  left: z.number(),
  cards: z.array(object({ name: text, caption: text, notes: texts, box })),
  junctions: z.array(object({ kind: text, box })),
  routes: z.array(object({ path: text, arrow: object({ taken: z.boolean() }) })),
});
export const threadMessageSchema = object({ role: z.enum(['user', 'assistant', 'tool']), text });

export const deliverySchema = object({
  confirmed: z.boolean().describe('False if no worker has checked it yet. The server has stored it.'),
});
export const verdictSchema = deliverySchema.extend({
  accepted: z.boolean().describe('Whether the run has counted the decision.'),
});
export const fileSchema = object({ id: text, name: text, type: text, size: z.int() });
export const usageSchema = object({ ...spend, groups: z.array(object(spend)) });
export const chatSchema = object({
  runId: text,
  messages: z.array(object({ id: text, role: text, parts: z.array(object({ type: text })) })),
});
