// Starts an agent's conversation. Prompts are not in a run's plan, so they are written here from the deployed
// definitions and stored as the first transcript node. The agent's limits go back to the workflow, whose history
// freezes them for the rest of the conversation.

import { toMs } from '../../define/options/duration.js';
import { fillPlaceholders, findRequiredPlaceholders } from '../../define/placeholders.js';
import { planTool } from '../../define/tool.js';
import { findMissingInputs } from '../../define/validate-run-input.js';
import { getOwn, isRecord, type Json, toCanonicalJson } from '../../json/json.js';
import type { ToolSpec } from '../../models/model-types.js';
import { mayLinkToText } from '../../models/prepare-attachments.js';
import type { AgentPlan, AgentRef, PromptInputs } from '../../protocol/conversation-types.js';
import { type FileRef, findFileRefs, isFileRef } from '../../protocol/file-refs.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import { getTaint, joinTaint, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import type { TranscriptNode } from '../../store/transcripts.js';
import { quoteNames, truncate } from '../../text.js';
import { holdUploads } from '../files/find-uploads.js';
import { watchFields } from '../flow/watch-fields.js';
import { recallMemories } from '../memory/recall.js';
import { type Operation, type OperationContext, refuseOperation } from '../operation-context.js';
import { saveSpan } from '../save-span.js';
import { type HandoffText, screenHandoffs } from '../taint/handoff-gate.js';
import { getInputTaint } from '../taint/untrusted-inputs.js';
import { getDescriptionTaint } from '../tools/mcp-tools.js';
import { buildSystemPrompt, buildUserPrompt, type PromptData } from './initial-prompt.js';
import { loadAttachment, toUploadLink } from './input-files.js';
import { listOfferedTools, type ResolvedAgent, resolveAgent } from './resolve-agent.js';

/** Prompt data that tracks how `fillInputs` has been used so far. */
interface TrackedPromptData extends PromptData {
  /** The inputs that a template needs and the run does not have. */
  listMissingInputs(): string[];
  /** The inputs whose values went into a prompt. */
  listUsedInputs(): string[];
  /** An entry of `inputFiles` that is only a placeholder may stand for uploads. Any other is filled in as text. */
  resolveInputFile(template: string): (string | FileRef)[];
}

interface InitialPrompt {
  system: string;
  user: string;
  /** The tools for native tool calling. In text mode they are described in `system` instead. */
  tools: ToolSpec[];
  files: StoredValue | undefined;
  /** The transcript of the thread that this conversation continues. */
  previous: string | undefined;
}

// These record kinds are part of the store's format, so they keep their spelling.
const INITIAL_PROMPT_RECORD = 'opening';
const DISCARDED_RECORD = 'spoiled';

export const openConversation: Operation<'openConversation'> = async (context, request) => {
  const { seat: agentRef, brief: promptInputs } = request;
  const resolved = await resolveAgent(context, agentRef);
  const promptData = await loadPromptData(context, promptInputs, resolved.crew?.isFilledIn);
  const handoffTaint = await screenHandoffs(context, listHandoffs(promptData), resolved.tools);

  const agent = planAgent(resolved, agentRef, promptInputs, promptData);
  const toolNames = agent.tools.map(({ name }) => name);
  const tools = listOfferedTools(resolved, toolNames, agent.coworkers);
  const system = buildSystemPrompt(resolved, promptData, tools);
  const user = buildUserPrompt(resolved, agentRef, promptData);
  const inputFiles = listInputFiles(resolved, agentRef).flatMap(promptData.resolveInputFile);
  const uploads = findFileRefs([
    inputFiles,
    promptInputs.files && (await context.store.artifacts.fetch(promptInputs.files)),
  ]);
  const fileSources = inputFiles.filter((source) => typeof source === 'string');
  if (agentRef.as !== 'judge') refuseMissingInputs(agent.role, promptData.listMissingInputs());

  const uploadTaint = await holdUploads(context, uploads);
  const files = await storeInputFiles(context, fileSources, uploads);
  const previous = promptInputs.thread && (await context.store.artifacts.fetchText(promptInputs.thread));
  const recalled = await recallMemories(context, resolved, agentRef, promptData);
  const initialPrompt = { system, user: recalled.text + user, tools: agent.textMode ? [] : tools, files, previous };
  const name = await chooseConversationName(context, initialPrompt);
  const transcript = await storeInitialPrompt(context, resolved, name, initialPrompt);

  const owner = 'crew' in agentRef ? agentRef.crew : agentRef.flow;
  const taint = joinTaint(
    getInputTaint(context, owner, promptInputs.inputs, promptData.listUsedInputs()),
    handoffTaint,
    fileSources.some(mayLinkToText) ? [`linked file of task ${resolved.task?.name}`] : [],
    uploadTaint,
    recalled.taint,
    getDescriptionTaint(resolved.mcps),
    ...listStoredTexts(promptInputs).map(getTaint),
  );
  return { agent: { ...agent, memory: recalled.memory }, transcript, name, taint };
};

async function loadPromptData(
  { store: { artifacts }, call }: OperationContext,
  promptInputs: PromptInputs,
  isFilledIn = false,
): Promise<TrackedPromptData> {
  const inputs = promptInputs.inputs && (await artifacts.fetch(promptInputs.inputs));
  const requiredInputs = new Set<string>();
  // Reads are watched, so that taint follows exactly the values that `fillPlaceholders` puts into a prompt.
  // Texts that are filled in already count as having used an input without a name.
  const usedInputs = new Set<string>(isFilledIn ? [''] : []);
  const watchedInputs = watchFields(isRecord(inputs) ? inputs : {}, (name) => usedInputs.add(name));
  const fillInputs = (template: string): string => {
    if (isFilledIn) return template.trim();
    for (const name of findRequiredPlaceholders([template])) requiredInputs.add(name);
    return fillPlaceholders(template.trim(), watchedInputs, { asciiOnly: !call.run.unicodePlaceholders });
  };
  return {
    fillInputs,
    resolveInputFile(template) {
      const values = [getOwn(watchedInputs, /^\{(.+)\}$/.exec(template.trim())?.[1] ?? '')].flat();
      return values.every(isFileRef) ? values : [fillInputs(template)];
    },
    listMissingInputs: () => findMissingInputs([...requiredInputs], inputs),
    listUsedInputs: () => [...usedInputs],
    subject: await artifacts.fetchText(promptInputs.subject ?? {}),
    taskContext: await Promise.all(
      (promptInputs.context ?? []).map(async ({ name, text }) => ({ name, text: await artifacts.fetchText(text) })),
    ),
    plannerAnswer: promptInputs.plan && (await artifacts.fetch(promptInputs.plan)),
  };
}

function listStoredTexts({ subject, files, plan, thread, context = [] }: PromptInputs): (StoredValue | undefined)[] {
  return [subject, files, plan, thread, ...context.map(({ text }) => text)];
}

/** Lists the texts that other agents wrote for this one. */
function listHandoffs({ taskContext, plannerAnswer }: PromptData): HandoffText[] {
  const plans = isRecord(plannerAnswer) ? (plannerAnswer.plans as { plan: string }[]) : [];
  return [
    ...taskContext.map(({ name, text }): HandoffText => ({ kind: 'context', from: `task ${name}`, text })),
    { kind: 'plan', from: 'the planner', text: plans.map(({ plan }) => plan).join('\n\n') },
  ];
}

/** Gives the workflow's agent loop its limits, tools and coworkers, with the defaults filled in. */
function planAgent(
  { agent, tools, coworkers, isManager, crew }: ResolvedAgent,
  agentRef: AgentRef,
  { chain: delegationChain = [] }: PromptInputs,
  { fillInputs }: PromptData,
): AgentPlan {
  const formatRole = (role: string): string => truncate(fillInputs(role).replace(/\s+/g, ' '), 200);
  const mayDelegate = delegationChain.length < (crew?.maxDelegationDepth ?? 3);
  return {
    role: formatRole(agent.role),
    maxIter: agent.maxIter ?? 25,
    maxRetryLimit: agent.maxRetryLimit ?? 2,
    maxRepeatedCalls: agent.maxRepeatedCalls ?? 5,
    maxExecutionTimeMs: toMs(agent.maxExecutionTime),
    retryForMs: toMs(agent.retryFor ?? '15m'),
    timeoutMs: toMs(agent.timeout) ?? DEFAULT_TIMEOUT_MS,
    fallbackAfterMs: agent.fallbackLlm === undefined ? undefined : toMs(agent.retryFor ?? '30s'),
    whenContextFull: agent.whenContextFull ?? 'summarise',
    textMode: agent.toolCalling === 'text',
    tools: tools.map(planTool),
    coworkers: mayDelegate ? coworkers.map(({ name, role }) => ({ name, role: formatRole(role) })) : [],
    mustDelegate: isManager && agentRef.as === 'task' && (crew?.requireDelegation ?? false),
  };
}

/** Only the agents that work on a task get its files. Its judges and scorers do not. */
function listInputFiles({ task }: ResolvedAgent, agentRef: AgentRef): readonly string[] {
  return agentRef.as === 'task' || agentRef.as === 'coworker' ? (task?.inputFiles ?? []) : [];
}

/** The inputs were checked when the run began, so a placeholder without a value was added by a later deploy. */
function refuseMissingInputs(role: string, missing: string[]): void {
  if (missing.length === 0) return;
  refuseOperation(
    `The deployed prompt for ${role} needs the input ${quoteNames(missing)}, which the run does not have. Roll the deploy back, or cancel the run.`,
  );
}

async function storeInputFiles(
  { store, worker }: OperationContext,
  sources: string[],
  uploads: FileRef[],
): Promise<StoredValue | undefined> {
  if (sources.length + uploads.length === 0) return undefined;
  const attachments = await Promise.all(sources.map((source) => loadAttachment(worker.folder, source)));
  return store.artifacts.offload([...attachments, ...uploads.map(toUploadLink)] as Json, 0);
}

/**
 * The name is the prefix of each turn's receipt key, so an equal prompt finds the replies that are already recorded.
 * Its generation goes up for each conversation with this prompt that another attempt has discarded.
 */
async function chooseConversationName(
  context: OperationContext,
  { system, user, files, previous }: InitialPrompt,
): Promise<string> {
  const promptHash = hashKey(toCanonicalJson([system, user, files, previous])).slice(0, 12);
  for (let generation = 1; ; generation++) {
    const name = `${context.call.key}/${promptHash}.${generation}`;
    const discardedBy = await context.store.records.get(DISCARDED_RECORD, name);
    if (discardedBy === undefined || discardedBy === context.attemptId) return name;
  }
}

/**
 * Returns the digest of the first transcript node that was stored under `name`. The date is added only here, and is not
 * part of the name, so that a run which resumes tomorrow keeps today's prompt and finds today's receipts.
 */
async function storeInitialPrompt(
  context: OperationContext,
  { agent, prompts }: ResolvedAgent,
  name: string,
  { system, user, tools, files, previous }: InitialPrompt,
): Promise<string> {
  const { artifacts, records, clock } = context.store;
  const today = new Date(clock.now()).toISOString().slice(0, 10);
  const dateLine = agent.injectDate ? `\n\n${fillPlaceholders(prompts.date, { date: today })}` : '';
  const node: TranscriptNode = {
    previous,
    entries: [
      { role: 'system', text: system },
      { role: 'user', text: { value: user + dateLine }, files, task: true },
    ],
    tools,
  };
  const transcript = await artifacts.put(node);
  await saveSpan(context, { kind: 'conversation', transcript });
  return records.putOnce(INITIAL_PROMPT_RECORD, name, context.call.run.key, transcript);
}

/** Marks a conversation whose replies made it fail, so that a retry or a fork asks afresh and does not reuse them. */
export const discardConversation: Operation<'spoil'> = async (context, { conversation }) => {
  await context.store.records.putOnce(DISCARDED_RECORD, conversation, context.call.run.key, context.attemptId);
  return null;
};
