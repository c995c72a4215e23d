// One turn of the agent loop: gets one reply from the model. This is the only layer that retries a model call. It backs
// off on durable timers, shrinks a context that is full, and switches to the fallback model when an outage lasts.

import { getOwn } from '../../json/json.js';
import type { ParsedReply } from '../../protocol/conversation-types.js';
import { FailureError } from '../../protocol/failure.js';
import type { TurnRequest, TurnResult } from '../../protocol/operation-payloads.js';
import { addUsage } from '../../protocol/usage.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { formatTimeLimit, sleepWithNotice } from '../run/timers.js';
import { type ConversationState, type Team, toTurnRequest } from './conversation-state.js';

const INITIAL_BACKOFF_MS = 1000;
const MAX_BACKOFF_MS = 30_000;
const MAX_SHRINKS = 8;

/** The retries of one turn. This is a Scope note, so its field names are a stored format. */
interface TurnRetries {
  /** How many calls to the current model have failed. */
  failed: number;
  firstFailedAt?: number;
  /** When the backoff ends, and the notice that `status` shows until then. */
  next?: { at: number; reason: string };
  /** How the context must be shrunk before the model is asked for a reply again. */
  shrink?: 'summary' | 'trim';
  shrinks: number;
  /**
   * The error code of the outage that the fallback has just taken over from. The next request reports it to a worker.
   */
  outage?: string;
}

type ModelFailure = Extract<TurnResult, { modelFailure: unknown }>['modelFailure'];
type TurnSuccess = Exclude<TurnResult, { modelFailure: unknown }>;

export async function requestModelReply(scope: Scope, state: ConversationState, team: Team): Promise<ParsedReply> {
  const retries = scope.note<TurnRetries>('tries', () => ({ failed: 0, shrinks: 0 }));
  for (;;) {
    if (retries.next) await sleepWithNotice(scope, retries.next.at, 'retrying', retries.next.reason);
    retries.next = undefined;
    scope.throwIfHalted();

    const call = () => callModel(scope, state, retries);
    const result = await (team.isStoppable ? scope.workflow.turnStop.cancelOnStop(call) : call());
    retries.outage = undefined;
    if ('modelFailure' in result) {
      if (!tryPlanShrink(state, retries, result.modelFailure))
        planRetryOrFail(scope, state, retries, result.modelFailure);
      continue;
    }

    recordSuccess(scope, state, team, result);
    // `move` is the wire name of the reply. A call that only shrank the context has none, so the loop asks again.
    if (result.move) return result.move;
    scope.emit('agent.compacted', { agent: state.agent.role, how: retries.shrink ?? 'trim' }, retries.shrinks);
    retries.shrink = undefined;
  }
}

function callModel(scope: Scope, state: ConversationState, retries: TurnRetries): Promise<TurnResult> {
  const { role, timeoutMs, fallbackAfterMs } = state.agent;
  const request: TurnRequest = {
    ...toTurnRequest(state),
    turn: state.turns + 1,
    mode: retries.shrink ?? (state.mustAnswer ? 'answer' : 'work'),
    shrinks: retries.shrink && retries.shrinks,
    fallback: state.usesFallback,
    fallbackAfterMs,
    outage: retries.outage,
  };
  const summary = `${role}: ${retries.shrink ? 'shrinking the context' : `turn ${request.turn}`}`;
  return callOperation(scope, 'turn', request, { local: false, summary, timeoutMs });
}

function recordSuccess(scope: Scope, state: ConversationState, { spent }: Team, result: TurnSuccess): void {
  const { role } = state.agent;
  state.transcript = result.transcript;
  state.additions = [];
  state.emptyOperation = result.emptyOperation;
  spent.agents = { ...spent.agents, [role]: addUsage(getOwn(spent.agents, role), result.usage) };
  spent.cost = spent.cost === null || result.cost === undefined ? null : spent.cost + result.cost;
  scope.run.updateSpend(result.spend);
}

/** Makes the next call shrink the context, and returns true, if the context was full and can still be shrunk. */
function tryPlanShrink({ agent }: ConversationState, retries: TurnRetries, { code }: ModelFailure): boolean {
  if (code !== 'model_context_full') return false;
  // The text to summarise may itself be too long, so a failed summary is followed by a trim. A trim fails only when
  // nothing more can be removed.
  const canShrink = agent.whenContextFull !== 'fail' && retries.shrink !== 'trim' && ++retries.shrinks <= MAX_SHRINKS;
  const method = agent.whenContextFull === 'trim' || retries.shrink ? 'trim' : 'summary';
  retries.shrink = canShrink ? method : undefined;
  return canShrink;
}

/** Plans a backoff while there is time for one, then switches to the fallback model, and otherwise throws. */
function planRetryOrFail(scope: Scope, state: ConversationState, retries: TurnRetries, failure: ModelFailure): void {
  const { role, retryForMs, fallbackAfterMs } = state.agent;
  const { code, message, transient } = failure;
  retries.firstFailedAt ??= Date.now();
  const delayMs = computeBackoff(retries.failed++, failure.retryAfterMs);
  const canFallBack = fallbackAfterMs !== undefined && !state.usesFallback;
  const retryDeadline = retries.firstFailedAt + (canFallBack ? fallbackAfterMs : retryForMs);

  if (transient && Date.now() + delayMs <= retryDeadline) {
    scope.emit('agent.retrying', { agent: role, delayMs, code, message }, `${state.usesFallback}-${retries.failed}`);
    retries.next = { at: Date.now() + delayMs, reason: `${role} will ask again: ${message}` };
  } else if (canFallBack) {
    const event = { agent: role, delayMs: 0, code, message: `${message} Its fallback model takes over.` };
    scope.emit('agent.retrying', event, 'fallback');
    state.usesFallback = true;
    Object.assign(retries, { failed: 0, firstFailedAt: undefined, outage: transient ? code : undefined });
  } else {
    const suffix = transient
      ? ` Another try would come after the agent's retryFor of ${formatTimeLimit(retryForMs)}.`
      : '';
    throw new FailureError({ code, message: message + suffix, nonRetryable: !transient });
  }
}

/** Exponential backoff with jitter. The provider's Retry-After overrides it, down to a tenth of the backoff. */
function computeBackoff(earlierFailures: number, retryAfterMs: number | undefined): number {
  const backoffMs = Math.min(INITIAL_BACKOFF_MS * 2 ** earlierFailures, MAX_BACKOFF_MS) * (0.75 + Math.random() / 4);
  return Math.ceil(retryAfterMs === undefined ? backoffMs : Math.max(retryAfterMs, backoffMs / 10));
}
