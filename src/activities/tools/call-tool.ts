// The tool boundary. Every tool call passes through here, whether an agent or an `.action` step makes it, so this is
// where its approval and its receipt are enforced. The operation may be delivered any number of times: after a crash,
// and again after each request for a person. Each stage therefore reads what an earlier delivery stored.

import { toMs } from '../../define/options/duration.js';
import { toCanonicalJson } from '../../json/json.js';
import { toLenientJson } from '../../json/lenient-json.js';
import { FailureError, taintError } from '../../protocol/failure.js';
import { isAgentCaller, type ToolCallRequest } from '../../protocol/operation-payloads.js';
import type { Effect } from '../../protocol/policies.js';
import { addTaint, getTaint, joinTaint, previewStored, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import { observeTool } from '../../telemetry/observe-calls.js';
import { truncate } from '../../text.js';
import { findToolCallId, logToolResult } from '../agent/log-parts.js';
import { createFileReader } from '../files/read-file.js';
import { watchFields } from '../flow/watch-fields.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { saveToolSpan } from '../save-span.js';
import { TaintedReads } from '../taint/tainted-reads.js';
import { recordReuse } from '../undo/record-reuse.js';
import { createCallContext, loadProjectContext } from '../user-code/create-call-context.js';
import { hasHook, runHooks } from '../user-code/run-hooks.js';
import { toFailure } from '../user-code/to-failure.js';
import { withTimeout } from '../user-code/with-timeout.js';
import { callToolFunction } from '../worker-overrides.js';
import { type AuthorizedToolCall, authorizeCall } from './authorize-call.js';
import type { ReceiptLocation } from './locate-receipt.js';
import {
  type PreparedToolCall,
  prepareArguments,
  type ResolvedToolCall,
  resolveToolCall,
} from './prepare-tool-call.js';
import { openReadCache } from './read-cache.js';
import { createReceiptOptions } from './receipt-options.js';
import { reportRepeatedCall } from './repeated-call.js';

interface ToolResult {
  value: StoredValue;
  /** The value came from a receipt or from the cache, and the tool did not run. */
  recorded: boolean;
}

export const callTool: Operation<'tool'> = async (context, request) => {
  const result = await (isAgentCaller(request.by)
    ? logOutcome(context, request, callToolForAgent(context, request))
    : executeToolCall(context, request));
  if (!request.authoriseOnly) await reportRepeatedCall(context, request);
  return result;
};

/** A reader of the run's parts sees each result at once, although the agent gets it only with the others of its turn. */
async function logOutcome(
  context: OperationContext,
  request: ToolCallRequest,
  call: Promise<StoredValue>,
): Promise<StoredValue> {
  try {
    const result = await call;
    if (!request.authoriseOnly) await logToolResult(context, findToolCallId(context), result);
    return result;
  } catch (error) {
    if (error instanceof FailureError)
      await logToolResult(context, findToolCallId(context), { value: error.failure.message }, true);
    throw error;
  }
}

/**
 * An agent's later turns depend on what this call told it. If a retry or a fork told it something else, those turns
 * would be paid for again and could lead to another effect. A receipt replays the tool's own result, so this function
 * stores the other two answers in a `told` record: a failure, and a result that a hook has changed.
 */
async function callToolForAgent(context: OperationContext, request: ToolCallRequest): Promise<StoredValue> {
  const { store, call } = context;
  const recordName = `${call.key}/${request.tool.name}/${toCanonicalJson(previewStored(request.args))}`;
  const earlierAnswer = await store.records.get('told', recordName);
  if (earlierAnswer && 'failure' in earlierAnswer) throw new FailureError(earlierAnswer.failure);
  if (earlierAnswer) return earlierAnswer.result;
  try {
    return await executeToolCall(context, request, (result) =>
      store.records.putOnce('told', recordName, call.run.key, { result }),
    );
  } catch (error) {
    if (error instanceof FailureError)
      await store.records.putOnce('told', recordName, call.run.key, { failure: error.failure });
    throw error;
  }
}

async function executeToolCall(
  context: OperationContext,
  request: ToolCallRequest,
  saveHookResult?: (result: StoredValue) => Promise<unknown>,
): Promise<StoredValue> {
  const resolved = await resolveToolCall(context, request);
  const taint = getResultTaint(resolved);
  try {
    const toolCall = await authorizeCall(context, { ...resolved, args: await prepareArguments(context, resolved) });
    if (request.authoriseOnly) return {};
    const { receipt } = toolCall.location;
    const hasAfterHook = hasHook(toolCall.hooks, 'afterToolCall');
    const updateSpan = await saveToolSpan(context, toolCall, { taint, result: hasAfterHook ? {} : undefined });
    const saveFailure = async (error: unknown): Promise<never> => {
      if (error instanceof FailureError) await updateSpan({ failure: error.failure });
      throw error;
    };
    const reused = findReusedEffect(context, toolCall.location);
    if (reused !== undefined) await recordReuse(context, reused, toolCall.location.callKey);
    const result =
      receipt?.state === 'done'
        ? { value: receipt.value, recorded: true }
        : await runUnderReceipt(context, toolCall).catch(saveFailure);

    let value = result.value;
    if (hasAfterHook) {
      value = addTaint(await runAfterToolCallHooks(context, toolCall, value), getTaint(value));
      await updateSpan({ result: value });
    }
    value = await explainEdit(context, toolCall, value);
    if (hasAfterHook) await saveHookResult?.(addTaint(value, taint));
    if (result.recorded || !finishesWithReceipt(toolCall)) await deferFinishedEvent(context, toolCall, result.recorded);
    return addTaint(value, taint);
  } catch (error) {
    if (error instanceof FailureError) {
      const { code, message } = error.failure;
      await context.emitEvent('tool.failed', {
        tool: request.tool.name,
        agent: resolved.agent,
        code,
        message: truncate(message, 500),
      });
    }
    throw taintError(error, taint);
  }
}

/** The idempotency key, if this same call has had its effect in an earlier run of the family. */
function findReusedEffect(
  { call }: OperationContext,
  { receipt, businessKey, callKey }: ReceiptLocation,
): string | undefined {
  if (receipt?.state !== 'done' || callKey.startsWith(`${call.run.key}/`)) return undefined;
  return businessKey === undefined || receipt.effect?.origin?.call === callKey ? receipt.effect?.key : undefined;
}

/** An agent would otherwise go on in the belief that its own arguments were used. */
async function explainEdit(
  { store: { artifacts } }: OperationContext,
  { request, args, proposedArgs }: AuthorizedToolCall,
  result: StoredValue,
): Promise<StoredValue> {
  if (!proposedArgs || !isAgentCaller(request.by) || request.tool.resultAsAnswer) return result;
  const explained = {
    note: 'A person changed the arguments before approving the call. It was made with the arguments below, and not with yours.',
    arguments: args.json,
    result: (await artifacts.fetch(result)) ?? null,
  };
  return addTaint(await artifacts.offload(explained), getTaint(result));
}

/** Whether nothing can fail after the tool has returned, so that `tool.finished` can be committed with the receipt. */
function finishesWithReceipt({ hooks }: PreparedToolCall): boolean {
  return !hasHook(hooks, 'afterToolCall');
}

function deferFinishedEvent(
  context: OperationContext,
  { request, agent }: PreparedToolCall,
  recorded: boolean,
): Promise<void> {
  const payload = { tool: request.tool.name, agent, recorded: recorded || undefined };
  return context.deferEvents([context.createEvent('tool.finished', payload)]);
}

function getResultTaint({ request, tool }: ResolvedToolCall): string[] {
  const isUntrusted = request.tool.untrusted || tool.untrusted;
  return joinTaint(getTaint(request.args), isUntrusted ? [`tool ${request.tool.name}`] : []);
}

async function runUnderReceipt(context: OperationContext, toolCall: AuthorizedToolCall): Promise<ToolResult> {
  const { request, tool, agent, args, location } = toolCall;
  const { name } = request.tool;
  const cache = await openReadCache(context, tool, location);
  const options = await createReceiptOptions(context, toolCall);
  // These can fail before the tool has run. They precede the claim, so that such a failure leaves no outcome in doubt.
  const parsedArgs = await args.parse();
  const callContext = await createCallContext(context, hashKey(location.key), context.signals.interrupted);
  const contextTaint = (await loadProjectContext(context)).taint;
  if (!cache?.hit) await context.deferEvents([context.createEvent('tool.started', { tool: name, agent })]);

  const result = await withReceipt<StoredValue>(context, options, async (claimed) => {
    if (cache?.hit) return cache.hit;
    const { signal } = claimed;
    const { idempotencyKey } = callContext;
    const reads = new TaintedReads();
    const readFile = createFileReader(context, signal, reads);
    const serviceDeadlineMs = toMs(tool.serviceDeadline);
    const startedAt = claimed.startedAt + context.store.clock.offsetMs;
    const deadline = serviceDeadlineMs === undefined ? undefined : new Date(startedAt + serviceDeadlineMs);
    const fields = { ...callContext, signal, deadline, readFile };
    const toolContext =
      contextTaint.length > 0 ? watchFields(fields, (field) => field === 'context' && reads.add(contextTaint)) : fields;
    const call = { source: context.call.source, tool: name, effect: location.effect, args: args.json };
    const standIn = context.worker.overrides?.findToolStandIn?.(call, context.call.run.id);
    const runTool = (): unknown =>
      callToolFunction(context, name, () => (standIn ? standIn(signal) : tool.run(parsedArgs, toolContext)));
    const confirm = (): Promise<void> => claimed.confirmLease().then(() => signal.throwIfAborted());
    const returned = await observeTool(
      claimed.context,
      { tool: name, agent, idempotencyKey, args: args.json, confirm },
      // MCP's own errors tell a refusal from a lost call. Its HTTP traffic would mislead, as it refuses with a 200.
      'mcp' in tool ? runTool : () => claimed.runUserFunction(runTool),
    );
    const value = addTaint(await storeResult(claimed.context, location.effect, returned), reads.taint);
    // A call that has timed out or was cancelled is reported by `tool.late` instead.
    if (finishesWithReceipt(toolCall) && !signal.aborted) await deferFinishedEvent(claimed.context, toolCall, false);
    return value;
  });

  if (cache?.hit) return { value: result.value, recorded: true };
  await cache?.save(result.value);
  return result;
}

/** An effect that has happened is recorded as done even if its result is too large to store. */
async function storeResult({ store }: OperationContext, effect: Effect, result: unknown): Promise<StoredValue> {
  try {
    return await store.artifacts.offload(toLenientJson(result));
  } catch (error) {
    if (effect === 'read') throw error;
    return { value: `The call succeeded, but its result could not be kept: ${(error as Error).message}` };
  }
}

/** The hooks run after the receipt is recorded, so a hook that throws cannot make the call happen again. */
function runAfterToolCallHooks(
  context: OperationContext,
  { request, tool, agent, hooks, args }: PreparedToolCall,
  result: StoredValue,
): Promise<StoredValue> {
  const { artifacts } = context.store;
  const limit = { timeoutMs: request.tool.timeoutMs, what: 'The afterToolCall hook' };
  return withTimeout(context.signals.interrupted, limit, async (signal) => {
    const hookArgument = {
      ...(await createCallContext(context, hashKey(context.call.key), signal)),
      tool: request.tool.name,
      agent,
      args: args.json,
      result: await artifacts.fetch(result),
    };
    const changed = await runHooks(hooks, 'afterToolCall', hookArgument).catch((error: unknown) => {
      // The error may quote the result. If a deploy has made the tool untrusted, only a failure can carry that taint.
      throw tool.untrusted && !request.tool.untrusted ? new FailureError(toFailure(error)) : error;
    });
    return artifacts.offload(toLenientJson(changed.result));
  });
}
