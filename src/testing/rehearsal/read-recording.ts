// Reads a recording from its file, and checks it.

import { z } from 'zod';
import { describeIssues } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import { readText } from '../../io/files/read-text.js';
import { isRecord } from '../../json/json.js';
import { MAX_RECORDING_BYTES, RECORDING_VERSION, type Recording } from '../../protocol/recording.js';
import { REQUEST_KINDS } from '../../protocol/requests.js';

const object = z.looseObject;
const text = z.string();
const texts = z.array(text);
const fields = z.record(text, z.unknown());
const milliseconds = z.number().min(0).max(1e13);
const error = object({ code: text, message: text }).optional();
const tokens = object({ inputTokens: z.int().min(0), outputTokens: z.int().min(0) });
const parts = z.array(
  z.union([
    object({ type: z.enum(['text', 'reasoning']), text }),
    object({ type: z.literal('call'), id: text, name: text, input: text }),
  ]),
);

const modelRequest = object({
  source: text,
  agent: text,
  model: text,
  system: text.optional(),
  tools: z.array(fields).optional(),
  messages: z.array(
    z.union([object({ role: z.literal('assistant'), parts }), object({ role: z.enum(['user', 'tool']), text })]),
  ),
});
const modelCall = modelRequest.extend({
  after: z.int().min(0).optional(),
  reply: parts,
  finish: z.enum(['complete', 'length', 'filtered']),
  tokens,
});

const recordingSchema = object({
  id: text.min(1),
  name: text,
  tenant: text.optional(),
  options: fields,
  status: z.enum(['running', 'waiting', 'completed', 'failed', 'cancelled']),
  error,
  usage: tokens,
  cost: z.number().optional(),
  startedAt: z.iso.datetime(),
  durationMs: milliseconds,
  path: texts,
  modelCalls: z
    .array(modelCall)
    .refine(
      (calls) => calls.every(({ after = -1 }, index) => after < index),
      'expected each "after" to name an earlier call',
    ),
  refusals: z
    .array(
      modelRequest.extend({ error: object({ code: z.enum(['model_context_full', 'model_rejected']), message: text }) }),
    )
    .optional(),
  calls: z.array(
    object({
      source: text,
      tool: text,
      effect: z.enum(['read', 'idempotent', 'once']),
      writes: fields.optional(),
      error,
    }),
  ),
  requests: z.array(
    object({
      kind: z.enum(REQUEST_KINDS),
      source: text,
      message: text,
      options: texts,
      answer: object({ decision: text, by: texts, waitedMs: milliseconds }).optional(),
    }),
  ),
  messages: z.array(
    object({
      source: text,
      name: text,
      waitedMs: milliseconds,
      earlierWaits: object({ count: z.int().min(0), durationMs: milliseconds }).optional(),
    }),
  ),
  recalls: z.array(
    object({
      source: text,
      agent: text,
      query: text,
      entries: z.array(object({ kind: text, from: text, text, taint: texts })),
    }),
  ),
  uploads: z.array(object({ id: text, name: text, type: text, untrusted: z.boolean(), content: text })),
  files: z.record(text, text),
  warnings: texts,
});

/** `subject` names the value in an error. */
export function checkRecording(value: unknown, subject: string): Recording {
  const refuse = (problem: string): never => {
    throw new EvercrewError('bad_recording', `${subject} ${problem}`);
  };
  const version = isRecord(value) ? value.recording : undefined;
  if (typeof version !== 'number') refuse('is not a recording. "evercrew record" makes one.');
  if (version !== RECORDING_VERSION)
    refuse(`is a recording of version ${String(version)}. Update Evercrew to read it.`);
  const { error: issues } = recordingSchema.safeParse(value);
  return issues ? refuse(`is damaged: ${describeIssues(issues)}`) : (value as Recording);
}

export async function readRecordingFile(path: string): Promise<Recording> {
  const json = await readText(path, MAX_RECORDING_BYTES);
  let value: unknown;
  try {
    value = JSON.parse(json);
  } catch (cause) {
    throw new EvercrewError('bad_recording', `${path} is not JSON: ${(cause as Error).message}`, { cause });
  }
  return checkRecording(value, path);
}
