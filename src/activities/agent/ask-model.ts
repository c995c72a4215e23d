// One model call under a receipt. The reply and its charge to the run's budgets are committed with the receipt, so a
// redelivery, a retry or a fork gets the recorded reply and does not pay for it again. A failed call records nothing.

import { is } from '../../define/options/check-options.js';
import type { LlmOption } from '../../define/options/llm-option.js';
import { toCanonicalJson } from '../../json/json.js';
import { callModel } from '../../models/call-model.js';
import { DEFAULT_MODEL } from '../../models/default-models.js';
import type { Llm, Message, ModelFailure, ModelReply, ModelRequest } from '../../models/model-types.js';
import { calculateCost } from '../../models/prices.js';
import { formatModelName } from '../../models/resolve-model.js';
import { FailureError, throwFailure } from '../../protocol/failure.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import { hashKey } from '../../security/hash.js';
import type { RecordedReply, TranscriptNode } from '../../store/transcripts.js';
import { observeCost, observeModel, observeWarning } from '../../telemetry/observe-calls.js';
import { type OperationContext, refuseOperation } from '../operation-context.js';
import type { ClaimedWork } from '../receipts/claim-runner.js';
import { type ReceiptOptions, withReceipt } from '../receipts/with-receipt.js';
import { createCallContext } from '../user-code/create-call-context.js';
import { findStep } from '../user-code/find-definitions.js';
import { hasHook, runHooks } from '../user-code/run-hooks.js';
import type { OfferedModelCall } from '../worker-overrides.js';
import { downloadOnce, loadUploads } from './input-files.js';
import { listRateLimits, type RateLimit, requireRateSlot } from './rate-limits.js';
import { estimateInputTokens, RequestMeter, recordWithClaim } from './request-meter.js';
import { type ResolvedAgent, selectModel } from './resolve-agent.js';
import { saveRefusal } from './save-refusal.js';
import { buildCharge } from './spend.js';
import { openReplyStream } from './stream-reply.js';
import { type OutageWatch, watchOutages } from './watch-outages.js';

export type ModelPrompt = Pick<ModelRequest, 'messages' | 'tools' | 'toolChoice' | 'outputSchema'>;

export interface ModelCallSpec {
  /** Called only if no reply is recorded, with the context that is bound to the receipt's claim. */
  buildPrompt(claimContext: OperationContext): Promise<ModelPrompt>;
  toTranscriptNode(reply: ModelReply): TranscriptNode;
  /** Called with a new reply just before it is recorded. Events that it defers are committed with the receipt. */
  beforeRecord?(claimContext: OperationContext, reply: RecordedReply): Promise<void>;
}

/** The model gave no reply. The workflow decides whether to retry, compact the context or use the fallback model. */
export class ModelCallError extends Error {
  override name = 'ModelCallError';

  constructor(readonly failure: ModelFailure) {
    super(failure.message);
  }
}

/** What all starts of one model call share. */
interface ModelCall extends ModelCallSpec {
  key: string;
  resolved: ResolvedAgent;
  turn: TurnRequest;
  llm: LlmOption | undefined;
  rateLimits: RateLimit[];
  outages: OutageWatch;
  /** Writes outside the claim, whose own writes are dropped when the call fails. */
  onFailure(request: OfferedModelCall, failure: ModelFailure): Promise<void>;
}

/** The key covers everything that the model has been told, so a reply is reused only for the same conversation. */
export function getModelCallKey({ conversation, transcript, additions, mode }: Omit<TurnRequest, 'turn'>): string {
  return `${conversation}/${hashKey(transcript, toCanonicalJson(additions), mode)}`;
}

export async function askModel(
  context: OperationContext,
  resolved: ResolvedAgent,
  turn: TurnRequest,
  spec: ModelCallSpec,
): Promise<{ value: RecordedReply; recorded: boolean }> {
  const key = getModelCallKey(turn);
  const outages = watchOutages(context, resolved, turn);
  const options: ReceiptOptions<RecordedReply> = {
    key,
    what: `The model call of ${turn.agent.role}`,
    timeoutMs: turn.agent.timeoutMs,
    recordFailures: false,
    commitWith: ({ model, tokens, cost }) => buildCharge(context, model, tokens, cost),
  };

  const llm = selectModel(context, resolved, turn.seat, turn.fallback);
  const rateLimits = await listRateLimits(context, resolved, typeof llm === 'function');
  // A hook or a rate limit may hold the request back, so with either it is recorded only as it goes out.
  const isSentAtOnce = !hasHook(resolved.hooks, 'beforeModelCall') && rateLimits.length === 0;
  const wasRecordedWithClaim =
    llm !== undefined &&
    typeof llm !== 'function' &&
    isSentAtOnce &&
    (await recordWithClaim(context, key, formatModelName(llm)));

  const onFailure: ModelCall['onFailure'] = (request, failure) => saveRefusal(context, key, request, failure);
  let meter: RequestMeter | undefined;
  try {
    return await withReceipt(context, options, async (claimed) => {
      // A meter exists already if this delivery lost its lease and has claimed the receipt again.
      await meter?.refundEstimate();
      meter = new RequestMeter(claimed.context, key, claimed.startNumber, wasRecordedWithClaim);
      const { clearUnsent } = meter;
      return makeModelCall(
        { ...spec, key, resolved, turn, llm, rateLimits, outages, onFailure },
        claimed,
        meter,
      ).finally(clearUnsent);
    });
  } catch (error) {
    const timedOut = error instanceof FailureError && error.failure.code === 'timeout';
    // A request in flight is normally charged by the next start. After a timeout or a cancel there may be none.
    if (timedOut || context.signals.cancelled.aborted) await meter?.failed(true).catch(() => {});
    if (!timedOut) throw error;
    const failure: ModelFailure = { code: 'model_unavailable', message: error.message, transient: true };
    throw new ModelCallError(outages.recordFailure(failure));
  } finally {
    // If the store is down, the run keeps one estimate too many. That is better than losing the reply to an error.
    await meter?.refundEstimate().catch(() => {});
  }
}

async function makeModelCall(call: ModelCall, claimed: ClaimedWork, meter: RequestMeter): Promise<RecordedReply> {
  const { context } = claimed;
  await meter.chargeEarlierStart(async () => estimateInputTokens(await call.buildPrompt(context)));
  const llm = await requireAvailableModel(call, claimed);

  const prompt = await call.buildPrompt(context);
  const editedMessages = await runBeforeModelCallHook(call, claimed, prompt.messages);

  const model = formatModelName(llm);
  const refusal = await context.worker.overrides?.refuseModelCall?.(model, context.call.run.id);
  if (refusal !== undefined) refuseOperation(refusal);
  await requireRateSlot(context, call.rateLimits, call.turn.agent.role);
  await meter.reserve(model);
  const messages = editedMessages ?? prompt.messages;
  const settings = digestSettings(call.resolved, prompt);
  const { source } = context.call;
  const offered = { source, agent: call.turn.agent.role, model, messages, tools: prompt.tools, settings };
  const send = async (): Promise<ModelReply> =>
    sendRequest(call, claimed, meter, llm, {
      ...prompt,
      messages: await loadUploads(context, messages, claimed.signal),
    });
  const reply =
    (await findRecordedReply(call, claimed, offered)) ??
    (await send().catch(async (error: unknown) => {
      // The run needs the model's error, even if the request is too large to keep for a recording.
      if (error instanceof ModelCallError) await call.onFailure(offered, error.failure).catch(() => {});
      throw error;
    }));

  const cost = await calculateCost(model, reply.tokens, context.project.prices ?? {});
  observeCost(model, cost);
  const { artifacts } = context.store;
  const transcript = await artifacts.put({ ...call.toTranscriptNode(reply), sent: editedMessages });
  const exchange =
    call.turn.mode === 'summary'
      ? await artifacts.put({
          entries: [{ role: 'assistant', parts: reply.parts }],
          sent: messages,
        } satisfies TranscriptNode)
      : undefined;
  const fallbackFor = call.turn.fallback ? nameModel(context, call, false) : undefined;
  const { finish, tokens } = reply;
  const recordedReply = { transcript, model, fallbackFor, finish, tokens, cost, settings, exchange };
  await call.beforeRecord?.(context, recordedReply);
  return recordedReply;
}

function digestSettings({ agent }: ResolvedAgent, { toolChoice, outputSchema }: ModelPrompt): string {
  return hashKey(toCanonicalJson([agent.settings ?? {}, toolChoice, outputSchema])).slice(0, 12);
}

/** Only a rehearsal has replies from elsewhere. */
function findRecordedReply(
  call: ModelCall,
  { context, signal }: ClaimedWork,
  request: OfferedModelCall,
): Promise<ModelReply | undefined> | undefined {
  return context.worker.overrides?.findModelReply?.({ ...request, fallback: nameModel(context, call, true) }, signal);
}

/** A model that a function chooses has no name until that function is called. */
function nameModel(context: OperationContext, { resolved, turn }: ModelCall, useFallback: boolean): string {
  const llm = selectModel(context, resolved, turn.seat, useFallback);
  return llm === undefined || typeof llm === 'function' ? '' : formatModelName(llm);
}

/** Throws if the agent has no model, or if its model is known to be down and a fallback can take over. */
async function requireAvailableModel(
  { key, llm, turn, outages }: ModelCall,
  { context, signal }: ClaimedWork,
): Promise<Llm> {
  if (llm === undefined) {
    const message = `${turn.agent.role} has no model. Set MODEL (such as ${DEFAULT_MODEL}), or the agent's llm.`;
    throwFailure('model_config', message);
  }
  const knownOutage = outages.findKnownOutage();
  if (knownOutage) throw new ModelCallError(knownOutage);
  if (typeof llm !== 'function') return llm;
  const chosen = is.llm.safeParse(await llm(await createCallContext(context, hashKey(key), signal)));
  return (
    chosen.data ??
    throwFailure(
      'model_config',
      `The llm function of ${turn.agent.role} must return a model string or an AI SDK model.`,
    )
  );
}

/** Returns the messages to send instead, if a hook changed them. */
async function runBeforeModelCallHook(
  { key, resolved, turn }: ModelCall,
  { context, signal }: ClaimedWork,
  messages: Message[],
): Promise<Message[] | undefined> {
  if (!hasHook(resolved.hooks, 'beforeModelCall')) return undefined;
  const edited = await runHooks(resolved.hooks, 'beforeModelCall', {
    ...(await createCallContext(context, hashKey(key), signal)),
    agent: turn.agent.role,
    messages: structuredClone(messages),
  });
  return JSON.stringify(edited.messages) === JSON.stringify(messages) ? undefined : edited.messages;
}

async function sendRequest(
  { key, resolved, turn, outages }: ModelCall,
  { context, signal, startNumber, confirmLease }: ClaimedWork,
  meter: RequestMeter,
  llm: Llm,
  prompt: ModelPrompt,
): Promise<ModelReply> {
  const model = formatModelName(llm);
  const agent = turn.agent.role;
  const stream =
    context.call.run.stream && turn.mode !== 'summary'
      ? openReplyStream(context, { turn: hashKey(key), attempt: startNumber, agent })
      : undefined;
  const request: ModelRequest = {
    ...prompt,
    settings: resolved.agent.settings ?? {},
    signal,
    continues: expectsMoreTurns(context, turn),
    folder: context.worker.folder,
    meter,
    download: (file) => downloadOnce(context, file, signal),
    onText: stream?.write,
    onWarning: (warning) => observeWarning(model, warning),
    async beforeSend() {
      await meter.reserve(model);
      await confirmLease();
      await meter.recordSending({ model, inputTokens: estimateInputTokens(request) });
      // The lease may have lapsed during that write, and another worker may be making the same call.
      await confirmLease();
    },
  };

  const details = { model, agent, conversation: turn.conversation, request };
  const outcome = await observeModel(context, details, () => callModel(llm, request)).finally(stream?.close);
  if ('failure' in outcome) throw new ModelCallError(outages.recordFailure(outcome.failure));
  outages.recordSuccess();
  meter.markAnswered();
  return outcome.reply;
}

/** Whether later requests are likely to begin with this one's messages and tools, which makes prompt caching pay. */
function expectsMoreTurns(context: OperationContext, { seat: agentRef, agent, mode }: TurnRequest): boolean {
  if (mode !== 'work') return false;
  const hasThread =
    'flow' in agentRef && agentRef.as === 'step' && findStep(context, agentRef, 'agent').thread !== undefined;
  return hasThread || agent.tools.length + agent.coworkers.length > 0;
}
