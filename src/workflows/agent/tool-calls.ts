// Runs the tool calls and delegations of one model reply, all in parallel. Most failures become the call's result, so
// that the model can read them and try something else. Approval and receipts are enforced by the worker, not here.

import { type ErrorCode, STORE_REJECTED } from '../../errors.js';
import { getOwn } from '../../json/json.js';
import type { ParsedToolCall, TranscriptAddition } from '../../protocol/conversation-types.js';
import { FailureError } from '../../protocol/failure.js';
import { mayNeedApproval } from '../../protocol/follow-ups.js';
import type { ToolCallRequest } from '../../protocol/operation-payloads.js';
import type { ToolPlan } from '../../protocol/policies.js';
import { FATAL_PYTHON_CODES } from '../../protocol/python-calls.js';
import { addTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { TOOL_NOT_RUN } from '../../protocol/stream-parts.js';
import { quoteNames } from '../../text.js';
import { callOperation, type OperationOptions } from '../run/call-operation.js';
import { awaitAllSettled } from '../run/halt.js';
import type { Scope } from '../run/scope.js';
import type { ConversationState, Team } from './conversation-state.js';

export type ToolCallResult = Extract<TranscriptAddition, { kind: 'result' }>;

interface CallingAgent {
  state: ConversationState;
  team: Team;
  /** Has a coworker do some work, and returns the coworker's answer. */
  delegate(scope: Scope, coworker: string, work: StoredValue): Promise<StoredValue>;
}

/**
 * The delegating agent can work around these failures of a coworker. Any other, such as a spent budget, fails the task.
 */
const RECOVERABLE_COWORKER_CODES: string[] = [
  'empty_reply',
  'cut_off',
  'filtered',
  'no_answer',
  'execution_time',
] satisfies ErrorCode[];

export function runToolCalls(scope: Scope, calls: ParsedToolCall[], caller: CallingAgent): Promise<ToolCallResult[]> {
  return awaitAllSettled(
    calls.map((call, index) => scope.remember(`call-${index}`, (inner) => runToolCall(inner, call, caller))),
  );
}

async function runToolCall(
  scope: Scope,
  call: ParsedToolCall,
  { state, team, delegate }: CallingAgent,
): Promise<ToolCallResult> {
  const { role, tools } = state.agent;
  if (call.kind === 'mistake') {
    scope.emit('agent.corrected', {
      agent: role,
      code: 'bad_call' satisfies ErrorCode,
      message: 'It made a call that cannot be run.',
    });
    return toErrorResult(call, call.problem);
  }
  const tool = tools.find(({ name }) => name === call.name);
  // A chat prompts for an approval only once the reply's other calls have results.
  const refuse = (message: string): ToolCallResult => {
    if (scope.run.info.logsParts)
      scope.emit('tool.failed', { tool: call.name, agent: role, code: TOOL_NOT_RUN, message });
    return toErrorResult(call, message);
  };
  try {
    scope.beginUnlessHalted();
    if (call.kind === 'delegation')
      return toResult(call, await delegate(scope, call.coworker, addTaint(call.work, state.taint)));
    if (!tool) return refuse(`There is no such tool. The tools are ${quoteNames(tools.map(({ name }) => name))}.`);
    // Parallel tasks share the counts, so only the workflow may change them.
    if (scope.segment && tool.maxUsageCount !== undefined) return scope.segment.returnToWorkflow();
    if (!scope.note('allowed', () => tryCountToolUse(team, tool)))
      return refuse(`This tool may be used ${tool.maxUsageCount} times, and has been. Go on without it.`);

    // A repeated effect is still sent. The worker answers it from the first call's receipt.
    const repeat = scope.note('repeat', () => team.effects.includes(call.fingerprint)) || undefined;
    const args = addTaint(call.args, state.taint);
    const request = { by: { seat: state.seat, agent: role }, tool, args, visit: team.visitKey, repeat };
    const text = await requestToolCall(scope, request, role);
    if (tool.effect !== 'read' && !repeat) team.effects.push(call.fingerprint);
    return { ...toResult(call, text), repeat };
  } catch (error) {
    if (!isRecoverable(error, call)) throw error;
    const { message, taint } = error.failure;
    return toErrorResult(call, message, joinTaint(taint, tool?.untrusted ? [`tool ${tool.name}`] : []));
  }
}

/**
 * Makes one tool call, for an agent or an `.action` step. If the call needs approval, the worker returns a request
 * instead of running it, and `callOperation` waits for the decision before it sends the call again.
 */
export async function requestToolCall(
  scope: Scope,
  request: ToolCallRequest,
  callerName: string,
  { listFollowUps, runsAlone }: Pick<OperationOptions, 'listFollowUps' | 'runsAlone'> = {},
): Promise<StoredValue> {
  const { name, taskQueue, timeoutMs, local = false } = request.tool;
  if (!taskQueue && mayNeedApproval(request)) {
    // Approval is a separate activity, so that the Web UI's timeline shows the tool only when it really runs.
    // The call itself reads the approval from the store, so nothing is lost by not checking it here a second time.
    const resultIfApproved = scope.run.info.joinsOperations && {};
    await scope.remember('authorised', () =>
      callOperation(scope, 'tool', { ...request, authoriseOnly: true }, { name: `${name}.approval`, resultIfApproved }),
    );
  }
  return callOperation(scope, 'tool', request, {
    name,
    summary: `${callerName}: ${name}`,
    local,
    taskQueue,
    timeoutMs,
    // A worker on another task queue lacks the flow, and a local call that is handed over would run its hooks twice.
    listFollowUps: taskQueue || local ? undefined : listFollowUps,
    runsAlone,
  });
}

/** Whether the model may read this error and go on. */
function isRecoverable(error: unknown, call: ParsedToolCall): error is FailureError {
  if (!(error instanceof FailureError)) return false;
  // The call may have taken effect although the store rejected its result. An agent told of a failure would repeat it.
  if (error.failure.code === STORE_REJECTED) return false;
  if (FATAL_PYTHON_CODES.includes(error.failure.code)) return false;
  return call.kind !== 'delegation' || RECOVERABLE_COWORKER_CODES.includes(error.failure.code);
}

/** Counts one use of the tool, and returns false if that goes over its `maxUsageCount`. */
function tryCountToolUse({ toolUses }: Team, { name, maxUsageCount }: ToolPlan): boolean {
  if (maxUsageCount === undefined) return true;
  const uses = (getOwn(toolUses.counts, name) ?? 0) + 1;
  toolUses.counts = { ...toolUses.counts, [name]: uses };
  return uses <= maxUsageCount;
}

function toResult({ id, name }: ParsedToolCall, text: StoredValue): ToolCallResult {
  return { kind: 'result', callId: id, name, text };
}

function toErrorResult(call: ParsedToolCall, message: string, taint: string[] = []): ToolCallResult {
  return { ...toResult(call, addTaint({ value: message }, taint)), failed: true };
}
