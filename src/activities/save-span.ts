// Saves what the console shows, and what a recording holds, of a step, a turn or a tool call.
// Nothing that a run does depends on these records.

import type { Json } from '../json/json.js';
import type { StepFunctionRequest } from '../protocol/operation-payloads.js';
import type { SpanRecord } from '../protocol/spans.js';
import { addTaint, getTaint, type StoredValue } from '../protocol/stored-value.js';
import { hashKey } from '../security/hash.js';
import type { Artifacts } from '../store/artifacts.js';
import { toSpanId, toSpanRecordName } from '../store/span-ids.js';
import type { OperationContext } from './operation-context.js';
import type { AuthorizedToolCall } from './tools/authorize-call.js';

type ToolSpan = Extract<SpanRecord, { kind: 'tool' }>;

/** The record has no commit of its own. It joins the operation's next write. */
export async function saveSpan(context: OperationContext, record: SpanRecord, key = context.call.key): Promise<void> {
  const run = context.call.run.key;
  const name = toSpanRecordName(run, toSpanId(key));
  context.deferWrites([await context.store.records.buildPut('span', name, run, JSON.stringify(record))]);
}

/** Stores what only a span's record refers to. An ordinary artifact would make the commit that it joins wait for an fsync. */
function getSpanArtifacts(context: OperationContext): Artifacts {
  return context.store.usedBy({
    run: context.call.run.key,
    defer(statements) {
      context.deferWrites(statements);
      return true;
    },
    retryRead: (read) => read(),
  }).artifacts;
}

/** A function's key lies under that of its visit, which is the span. The items of a fan-out cannot write the state. */
export async function saveStepSpan(
  context: OperationContext,
  request: StepFunctionRequest,
  receiptKey: string,
): Promise<void> {
  const visitKey = /^.*#\d+/s.exec(context.call.key)?.[0];
  if (request.item || visitKey === undefined) return;
  const state = await getSpanArtifacts(context).offloadVersion(request.state.fields as Json);
  await saveSpan(context, { kind: 'step', function: request.function, state, receipt: hashKey(receiptKey) }, visitKey);
}

/** Returns the function that adds the call's ending to its span. */
export async function saveToolSpan(
  context: OperationContext,
  { request, args, location }: AuthorizedToolCall,
  fields: Pick<ToolSpan, 'taint' | 'result'>,
): Promise<(ending: Pick<ToolSpan, 'result' | 'failure'>) => Promise<void>> {
  const span: ToolSpan = {
    kind: 'tool',
    tool: request.tool.name,
    source: context.call.source,
    args: addTaint(await getSpanArtifacts(context).offload(args.json), getTaint(request.args)),
    receipt: hashKey(location.key),
    ...fields,
  };
  await saveSpan(context, span);
  return (ending) => saveSpan(context, { ...span, ...ending });
}

/** A `once` step has no arguments, so what it was given stands for those. */
export function saveOnceStepCall(
  context: OperationContext,
  request: StepFunctionRequest,
  receiptKey: string,
): Promise<void> {
  const call = { tool: request.step, source: context.call.source, args: describeStepArguments(request) };
  return saveSpan(context, { kind: 'tool', ...call, taint: [], receipt: hashKey(receiptKey) });
}

export function describeStepArguments({ state, given }: StepFunctionRequest): StoredValue {
  return { fields: { state: { fields: state.fields }, ...given } };
}
