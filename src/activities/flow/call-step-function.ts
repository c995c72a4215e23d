// Builds the argument of a step's function and calls it. Every field of the argument is watched, so that what the
// function returns, writes or throws is tainted by exactly the untrusted data that it has read.

import { fillPlaceholders } from '../../define/placeholders.js';
import { getObjectFields } from '../../define/schema/zod-schemas.js';
import { deepFreeze, getOwn, isRecord, type Json, type JsonObject } from '../../json/json.js';
import { toStrictJson } from '../../json/strict-json.js';
import { throwFailure } from '../../protocol/failure.js';
import type { StepFunctionRequest } from '../../protocol/operation-payloads.js';
import type { EventDraft } from '../../protocol/run-events.js';
import { getTaint, MAX_INLINE_BYTES } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { truncate } from '../../text.js';
import { createFileReader } from '../files/read-file.js';
import type { OperationContext } from '../operation-context.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { type TaintedReads, watchInput, watchRun } from '../taint/tainted-reads.js';
import { createCallContext, loadProjectContext } from '../user-code/create-call-context.js';
import { callDeployedFunction, type DeployedStep } from './deploy-mismatch.js';
import { loadItem } from './fan-out-items.js';
import { watchFields } from './watch-fields.js';
import { isCloneError, type WatchedState, watchState, willCloneState } from './watch-state.js';
import { copyJson } from './working-copy.js';

export interface StepInvocation extends DeployedStep {
  request: StepFunctionRequest;
  /** The state before the call. The function gets a copy of each field that it reads. */
  state: JsonObject;
  reads: TaintedReads;
  /** Further fields of the function's argument. */
  extras?: Record<string, unknown>;
}

type FunctionHost = Pick<ClaimedWork, 'context' | 'signal' | 'runUserFunction'>;

/** What a function left behind, before any of it is validated. */
export interface FinishedStepCall {
  returned: unknown;
  /** The function returned the very `input` object that it was given. */
  returnedInput: boolean;
  watchedState: WatchedState;
  publishedEvents: EventDraft[];
}

/**
 * A Proxy tracks reads of the state more exactly, and lets an item read a long list without copying all of it, but
 * `structuredClone` rejects it. With `mayCallTwice`, the function may get Proxies, and if it then fails to clone one it
 * is called again with plain objects.
 */
export async function callStepFunction(
  claimed: FunctionHost,
  invocation: StepInvocation,
  { mayCallTwice }: { mayCallTwice: boolean },
): Promise<FinishedStepCall> {
  const { flow, plan, definition, request, state, reads } = invocation;
  const option = definition[request.function];
  const mayProxy = mayCallTwice && !willCloneState(option);
  // Only an item's function is called for each entry of a list, so only there would whole copies cost quadratic time.
  const copiesLazily = mayCallTwice && request.item !== undefined && !String(option).includes('structuredClone');
  let hasLazyCopy = false;
  const copyValue = (value: Json): Json => copyJson(value, copiesLazily ? () => (hasLazyCopy = true) : undefined);
  const watchedState = watchState(flow, request.state.fields, state, reads, { mayProxy, copyValue });
  const { publish, publishedEvents } = createPublisher(claimed.context, request.step);
  const { stepContext, input } = await buildStepContext(claimed, invocation, { watchedState, publish, copyValue });
  try {
    const returned =
      typeof option === 'function'
        ? await callDeployedFunction(plan, request, stepContext, () =>
            claimed.runUserFunction(() => option(stepContext)),
          )
        : evaluateStaticOption(claimed.context, request, option, stepContext);
    return { returned, returnedInput: isRecord(input) && returned === input, watchedState, publishedEvents };
  } catch (error) {
    if ((watchedState.isProxy || hasLazyCopy) && isCloneError(error))
      return callStepFunction(claimed, invocation, { mayCallTwice: false });
    throw error;
  }
}

interface StepContextParts {
  watchedState: WatchedState;
  publish: (name: string, data?: unknown) => void;
  copyValue: (value: Json) => Json;
}

/** `input` is also returned on its own, because reading it from `stepContext` would count as the function's read. */
async function buildStepContext(
  { context, signal }: FunctionHost,
  { flow, request, reads, extras: ownExtras }: StepInvocation,
  { watchedState, publish, copyValue }: StepContextParts,
): Promise<{ stepContext: { input: unknown }; input: unknown }> {
  const { store, call } = context;
  const inputValue = deepFreeze(await store.artifacts.fetchShared(request.input));
  const inputOrigin = { owner: flow.name, stored: request.input, declared: getObjectFields(flow.input) };
  const { input, onAccess: onInputAccess } = watchInput(context, reads, inputValue, inputOrigin);

  // These fields depend on the kind of step: `payload`, `item`, `result` and so on.
  const storedExtras = { ...request.given, ...(request.item && { item: await loadItem(store, request.item) }) };
  const extras = Object.fromEntries(
    await Promise.all(
      Object.entries(storedExtras).map(
        async ([name, stored]) => [name, await store.artifacts.fetchShared(stored)] as const,
      ),
    ),
  );

  const { run, ...callContext } = await createCallContext(context, hashKey(call.key), signal);
  const contextTaint = (await loadProjectContext(context)).taint;
  const fields = {
    input,
    state: watchedState.state,
    attempt: request.attempt,
    run: watchRun(context, reads, run),
    ...callContext,
    publish,
    readFile: createFileReader(context, signal, reads),
    index: request.item?.index,
    ...extras,
    ...ownExtras,
  };
  const recordRead = (name: string): void => {
    if (name === 'input') onInputAccess();
    else if (name === 'state') watchedState.onAccess();
    else if (name === 'context') reads.add(contextTaint);
    else reads.add(getTaint(getOwn(storedExtras, name)));
  };
  const stepContext = watchFields(fields, recordRead, {
    prepare: (name, value) => (value === getOwn(extras, name) ? copyValue(value as Json) : value),
  });
  return { stepContext, input };
}

function createPublisher(context: OperationContext, step: string) {
  const publishedEvents: EventDraft[] = [];
  const publish = (name: string, data?: unknown): void => {
    const payload = {
      step,
      name: truncate(String(name), 100),
      data: data === undefined ? undefined : toStrictJson(data, 'data'),
    };
    if (JSON.stringify(payload.data ?? null).length > MAX_INLINE_BYTES)
      throwFailure('too_large', 'publish takes up to 4 KB of data.');
    const event = context.createEvent('step.published', payload, publishedEvents.length);
    publishedEvents.push(event);
    // This write is for live watchers and may fail. `buildStepResult` repeats it, and the store deduplicates by id.
    context.writeEvents([event]).catch(() => {});
  };
  return { publish, publishedEvents };
}

/** Gives the value of an option that is not a function: its default, or its text with the placeholders filled. */
function evaluateStaticOption(
  { call }: OperationContext,
  request: StepFunctionRequest,
  option: unknown,
  stepContext: { input: unknown },
): unknown {
  if (request.function === 'inputs') return stepContext.input;
  if (request.function === 'args') return {};
  // Text without placeholders must not touch `input`, which would count as a read and taint the result.
  if (typeof option !== 'string' || !option.includes('{')) return option;
  const { input } = stepContext;
  return isRecord(input) ? fillPlaceholders(option, input, { asciiOnly: !call.run.unicodePlaceholders }) : option;
}
