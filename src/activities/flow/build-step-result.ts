// Validates what a step's function returned and wrote to the state, and stores both with their taint.

import { toMs } from '../../define/options/duration.js';
import { getOwn, type Json, type JsonObject, toCanonicalJson } from '../../json/json.js';
import { toStrictJson } from '../../json/strict-json.js';
import { throwFailure } from '../../protocol/failure.js';
import { isFileRef } from '../../protocol/file-refs.js';
import type { StepFunctionRequest, StepResult } from '../../protocol/operation-payloads.js';
import { addTaint, getTaint } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { quoteNames, truncate } from '../../text.js';
import type { OperationContext } from '../operation-context.js';
import type { FinishedStepCall, StepInvocation } from './call-step-function.js';
import { offloadFields, requireValidState } from './stored-state.js';
import { createRemoval, type WatchedState } from './watch-state.js';
import { isSameJson } from './working-copy.js';

const MAX_ITEMS = 100_000;

export async function buildStepResult(
  context: OperationContext,
  invocation: StepInvocation,
  call: FinishedStepCall,
): Promise<StepResult> {
  const { request, flow, state: before, reads } = invocation;
  const { fields, version } = request.state;
  const result = validateResult(request, call.returned, context.store.clock.now());

  // Converting the state to JSON reads any `input` or `run` object that the function put there, which adds its taint.
  const after = toStateJson(before, call.watchedState);
  const written = listWrittenFields(before, after, call.watchedState.assigned);
  if (written.length > 0) await validateWrites(invocation, after, written);
  const { taint } = reads;

  if (call.publishedEvents.length > 0) await context.writeEvents(call.publishedEvents);
  const remaining = written.filter((name) => Object.hasOwn(after, name));
  const newValues = await offloadFields(context.store, after, remaining, taint);
  const removal = createRemoval(fields, taint);
  // A router's result is one of the author's own labels, so it carries no taint.
  const stored = addTaint(await context.store.artifacts.offloadVersion(result), request.emit ? [] : taint);
  const parsedBy = [...(request.input.parsedBy ?? []), flow.name];
  return {
    result: forwardsInput(invocation, call) ? { ...stored, parsedBy } : stored,
    version,
    writes: Object.fromEntries(written.map((name) => [name, getOwn(newValues, name) ?? removal])),
    bases: Object.fromEntries(written.map((name) => [name, getOwn(fields, name) ?? { value: getOwn(before, name) }])),
    count: request.function === 'each' && Array.isArray(result) ? result.length : undefined,
    digest: request.function === 'inputs' ? hashKey(toCanonicalJson(result)).slice(0, 12) : undefined,
  };
}

/** Checks a return value against what its kind of function must return, and converts it to JSON. */
function validateResult(
  { function: name, emit: labels }: StepFunctionRequest,
  returned: unknown,
  now: number,
): Json | undefined {
  const describeReturned = (): string =>
    returned === undefined ? 'nothing' : truncate(JSON.stringify(returned) ?? typeof returned, 80);
  if (labels && !labels.includes(returned as string))
    throwFailure('bad_label', `The router returned ${describeReturned()}. Its labels are ${quoteNames(labels)}.`);
  if (name === 'save') return undefined;
  // A duration is recorded as the time at which the wait ends.
  if (name === 'for') return now + toMs((returned ?? '') as string);
  if (name === 'each' && !(Array.isArray(returned) && returned.length <= MAX_ITEMS))
    throwFailure(
      'bad_result',
      `each must return a list of up to ${MAX_ITEMS} items, and returned ${describeReturned()}.`,
    );
  if (name === 'inputFiles' && ![returned ?? []].flat().every(isFileRef))
    throwFailure('bad_result', `inputFiles must return uploaded files, and returned ${describeReturned()}.`);
  if ((name === 'prompt' || name === 'message') && typeof returned !== 'string')
    throwFailure('bad_result', `${name} must return text, and returned ${describeReturned()}.`);
  return returned === undefined ? undefined : toStrictJson(returned, `The result of ${name}`);
}

/** Converts the state that a function left to JSON. A field that it did not change keeps its value from `before`. */
function toStateJson(before: JsonObject, { snapshot, assigned }: WatchedState): JsonObject {
  const entries = Object.entries(snapshot()).filter(([, value]) => value !== undefined);
  return Object.fromEntries(
    entries.map(([name, value]) => {
      const original = getOwn(before, name);
      const isUnchanged = !assigned.has(name) && isSameJson(original, value);
      return [name, isUnchanged ? (original as Json) : toStrictJson(value, `state.${name}`, 1)];
    }),
  );
}

/** A field is written if it was assigned, added, removed or changed in place. */
function listWrittenFields(before: JsonObject, after: JsonObject, assigned: Set<string>): string[] {
  return [...new Set([...Object.keys(before), ...Object.keys(after)])].filter(
    (name) =>
      assigned.has(name) || name in before !== name in after || !isSameJson(getOwn(before, name), getOwn(after, name)),
  );
}

async function validateWrites(
  { request, flow, reads }: StepInvocation,
  after: JsonObject,
  written: string[],
): Promise<void> {
  if (request.emit || request.item) {
    const rule = request.emit ? 'A router only picks a label' : 'Items run side by side, and only save may write';
    throwFailure('bad_state', `${rule}, but it changed state.${written[0]}.`);
  }
  await requireValidState(flow, after).catch((error: unknown) => {
    // The schema sees the whole state, so its message may quote a field that the function never read.
    reads.add(getTaint({ fields: request.state.fields }));
    throw error;
  });
}

/**
 * Whether the flow's own input is passed unchanged to a child or a tool. The result is then marked as parsed by this
 * flow, so that the recipient does not apply the same schema transforms a second time.
 */
function forwardsInput({ request, definition }: StepInvocation, { returnedInput }: FinishedStepCall): boolean {
  if (request.function === 'inputs') return returnedInput || typeof definition[request.function] !== 'function';
  return request.function === 'args' && returnedInput;
}
