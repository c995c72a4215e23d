import { type Json, toCanonicalJson } from '../../json/json.js';
import type { Recording } from '../../protocol/recording.js';
import { hashKey } from '../../security/hash.js';

/** A reply to a `.humanFeedback` step. */
export interface FeedbackReply {
  decision: string;
  comment?: string;
  data?: Json;
}

export interface EvalCase {
  /** What a baseline knows the case by: the id that the user gave, or else a digest of the input. */
  id: string;
  /** What a report calls it. */
  label: string;
  input: Json;
  expected?: Json;
  /** By the name of a `.humanFeedback` or `.receive` step, what its visits get in turn. */
  replies: Record<string, Json[]>;
  recording?: Pick<Recording, 'tenant' | 'options' | 'calls' | 'requests' | 'uploads'>;
}

export const digestJson = (value: unknown): string => hashKey(toCanonicalJson(value)).slice(0, 12);

/** The last part of a source such as `order/pack[2]`. */
export const getStepName = (source: string): string => source.replace(/^.*\//, '').replace(/\[.*/, '');

export function toRecordedCase(recording: Recording): EvalCase {
  const { id, input, output, status, outcome, tenant, options, calls, requests, messages, uploads } = recording;
  const replies = new Map<string, Json[]>();
  const addReply = (step: string, reply: unknown): unknown =>
    replies.set(step, [...(replies.get(step) ?? []), reply as Json]);
  for (const { name, data } of messages) addReply(name, data);
  for (const { kind, source, answer } of requests) {
    if (kind !== 'feedback' || !answer) continue;
    const { decision, comment, data } = answer;
    addReply(getStepName(source), { decision, comment, data } satisfies FeedbackReply);
  }
  return {
    id,
    label: id,
    input,
    expected: status === 'completed' || outcome !== undefined ? output : undefined,
    replies: Object.fromEntries(replies),
    recording: { tenant, options, calls, requests, uploads },
  };
}
