import { describeIssues } from '../define/schemas.js';
import { canonical, clip, type Json } from '../plan/json.js';
import type { ResultOf } from '../plan/operations.js';
import type { Decision, Message, MessageSpec, RequestSpec, Settlement } from '../plan/requests.js';
import { glimpse, tainted, taintOf } from '../plan/stored.js';
import { digestOf } from '../store/digest.js';
import type { Store } from '../store/open.js';
import type { Bench, Operation } from './bench.js';
import { findStep } from './definitions.js';
import { looseJson, toFailure } from './user-code.js';

const INLINE_CHARACTERS = 8000;

/** What a request shows. A long one shows its beginning, and names the artifact that holds the whole. */
export async function display(
  store: Store,
  message: string,
  args?: Json,
): Promise<Pick<RequestSpec, 'message' | 'args' | 'artifact'>> {
  if (message.length + JSON.stringify(args ?? null).length <= INLINE_CHARACTERS) return { message, args };
  const preview = args === undefined ? undefined : glimpse(await store.artifacts.stow(args));
  return {
    message: clip(message, INLINE_CHARACTERS / 2),
    args: preview,
    artifact: await store.artifacts.put({ message, args }),
  };
}

export const question: Operation<'question'> = async ({ store }, { text, options, freeText }) => {
  const message = await store.artifacts.fetchText(text);
  const taint = taintOf(text);
  const digest = digestOf(canonical({ message, options }));
  return {
    kind: 'feedback',
    digest,
    options,
    freeText,
    taint: taint.length > 0 ? taint : undefined,
    ...(await display(store, message)),
  };
};

/** The first id and deadline stand, and so does a settlement: a reset can neither reopen a request nor extend it. */
export const openWait: Operation<'openWait'> = async ({ store: { records }, call }, { spec, id, now }) => {
  const deadline = spec.expiresInMs === undefined ? undefined : now + spec.expiresInMs;
  const opened = await records.putOnce('wait', spec.key, call.run.key, { id, deadline });
  if (spec.kind !== 'message') {
    const { key: _key, expiresInMs: _expiresInMs, ...shown } = spec;
    const expiresAt = opened.deadline === undefined ? undefined : new Date(opened.deadline).toISOString();
    await records.put('request', opened.id, call.run.key, { id: opened.id, ...shown, expiresAt });
  }
  return { ...opened, settlement: await records.get('settlement', spec.key) };
};

export const settleWait: Operation<'settleWait'> = async (bench, { spec, id, offer }) => {
  let proposed: ResultOf<'settleWait'> = { settlement: { expired: true } };
  if ('decision' in offer) proposed = await weighDecision(bench, offer.decision);
  if ('message' in offer && spec.kind === 'message') proposed = await weighMessage(bench, spec, offer.message);
  if (!('settlement' in proposed)) return proposed;
  return {
    settlement: await bench.store.records.putOnce('settlement', spec.key, bench.call.run.key, {
      ...proposed.settlement,
      request: id,
    }),
  };
};

async function weighDecision(
  { store }: Bench,
  { decision, comment, data }: Decision,
): Promise<{ settlement: Settlement }> {
  return { settlement: { decision, comment, data: await store.artifacts.stow(data), at: Date.now(), by: [] } };
}

async function weighMessage(bench: Bench, spec: MessageSpec, message: Message): Promise<ResultOf<'settleWait'>> {
  const { artifacts, records } = bench.store;
  const run = bench.call.run.key;
  const { schema, untrusted } = findStep(bench, { flow: spec.flow, step: spec.name }, 'receive');
  let data = message.data;
  try {
    const parsed = await schema?.safeParseAsync(data);
    if (parsed?.error) return { ignored: `The data does not fit the step's schema: ${describeIssues(parsed.error)}` };
    if (parsed) data = looseJson(parsed.data);
  } catch (error) {
    return { ignored: `The step's schema threw on the data: ${toFailure(error).message}` };
  }
  if ((await records.putOnce('message', JSON.stringify([run, message.name, message.id]), run, spec.key)) !== spec.key) {
    return { ignored: 'A message with this id has already been received.' };
  }
  const stored = tainted(await artifacts.stow(data), untrusted ? [`message ${spec.name}`] : []);
  return { settlement: { decision: message.id, data: stored, at: Date.now(), by: [] } };
}
