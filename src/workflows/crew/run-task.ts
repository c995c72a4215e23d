// Runs one task. The agent drafts an answer, the guardrails check it, and a person reviews it if the task asks for
// that. A refusal or a comment goes back into the same conversation, and the agent revises its answer.

import { isRecord } from '../../json/json.js';
import type { AgentAnswer, PromptInputs, TranscriptAddition } from '../../protocol/conversation-types.js';
import type { TaskPlan, TaskRecord } from '../../protocol/crew-plan.js';
import { throwFailure } from '../../protocol/failure.js';
import { addTaint, getTaint, previewStored, type StoredValue } from '../../protocol/stored-value.js';
import { Conversation, consultAgent, fetchAnswerValue } from '../agent/conversation.js';
import type { Team } from '../agent/conversation-state.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { formatTimeLimit } from '../run/timers.js';
import { createCallbackOptions } from './callback-calls.js';

export interface TaskAssignment {
  crew: string;
  task: TaskPlan;
  promptInputs: PromptInputs & { inputs: StoredValue };
  team: Team;
}

/** A guardrail's refusal or a person's comment. */
type RevisionRequest = Extract<TranscriptAddition, { kind: 'guardrail' | 'comment' }>;

export async function runTask(scope: Scope, assignment: TaskAssignment): Promise<TaskRecord> {
  const { crew, task, promptInputs, team } = assignment;
  const conversation = await Conversation.open(scope, { as: 'task', crew, task: task.name }, promptInputs, team);
  // `refusals` counts the drafts in a row that a guardrail has refused.
  const drafts = scope.note('drafts', () => ({ number: 1, refusals: 0 }));
  const toRecord = (answer: AgentAnswer) => toTaskRecord(assignment, conversation.role, answer);

  for (;;) {
    const scopeName = `draft-${drafts.number}`;
    const draftScope = conversation.scope.within(scopeName);
    const answer = await draftScope.remember('answer', () => conversation.draftAnswer());
    const checked = await draftScope.remember('guardrails', (inner) =>
      checkGuardrails(inner, assignment, toRecord(answer)),
    );
    const revision = 'kind' in checked ? checked : await requestHumanReview(draftScope, task, checked);

    if (revision === undefined) {
      const accepted = checked as AgentAnswer;
      const score = await scoreAnswer(draftScope, assignment, accepted);
      const record = { ...toRecord(accepted), score };
      if (!conversation.canSkip('closeTask') || isReviewed(scope, task))
        await closeTask(draftScope, assignment, record);
      await conversation.saveToMemory(draftScope, record.raw);
      return record;
    }
    if (revision.kind === 'guardrail' && drafts.refusals >= task.guardrailMaxRetries) {
      const message = `A guardrail refused ${drafts.refusals + 1} answers, the last because: ${previewText(revision.text)}`;
      await conversation.discardAndFail('guardrail_failed', message, getTaint(revision.text));
    }
    if (revision.kind === 'comment' && scope.workflow.args.train)
      await conversation.saveToMemory(draftScope, revision.text, { advice: true });

    draftScope.emit('task.revising', { task: task.name, cause: revision.kind });
    conversation.addToTranscript(revision);
    conversation.scope.clearWithin(scopeName);
    drafts.refusals = revision.kind === 'guardrail' ? drafts.refusals + 1 : 0;
    drafts.number++;
  }
}

/** A review takes time, in which a deploy may give the task a callback. */
function isReviewed({ workflow: { args } }: Scope, task: TaskPlan): boolean {
  return task.guardrails.length > 0 || Boolean(task.humanInput ?? (args.train || args.score));
}

/** Returns the first refusal, or else the answer with any changes that the guardrails made to it. */
async function checkGuardrails(
  scope: Scope,
  { crew, task, promptInputs: { inputs }, team }: TaskAssignment,
  draft: TaskRecord,
): Promise<AgentAnswer | RevisionRequest> {
  let record = draft;
  for (const [index, kind] of task.guardrails.entries()) {
    if (kind === 'sentence') {
      // A guardrail that is written as a sentence is checked by a model.
      const judge = { as: 'judge', crew, task: task.name, guardrail: index } as const;
      const answer = await consultAgent(scope, `judge-${index}`, judge, { inputs, subject: record.raw }, team);
      const judgement = await fetchAnswerValue(scope.within(`judge-${index}-fetch`), answer);
      if (isRecord(judgement) && judgement.valid === true) continue;
      const reason = (isRecord(judgement) && judgement.reason) || 'It does not meet the rule.';
      return { kind: 'guardrail', text: addTaint({ value: reason }, getTaint(answer)) };
    }
    const request = { crew, index, inputs, record };
    const result = await scope.remember(`check-${index}`, (inner) =>
      callOperation(inner, 'guardrail', request, createCallbackOptions(inner, `${task.name}.guardrail`)),
    );
    if ('reason' in result) return { kind: 'guardrail', text: result.reason };
    record = { ...record, ...result.answer };
  }
  return { raw: record.raw, value: record.value };
}

/** Returns the person's comment, or undefined if they approve or the task needs no review. */
async function requestHumanReview(
  scope: Scope,
  task: TaskPlan,
  { raw }: AgentAnswer,
): Promise<RevisionRequest | undefined> {
  const humanInput = task.humanInput ?? (scope.workflow.args.train ? {} : undefined);
  if (!humanInput) return undefined;
  const { expiresInMs } = humanInput;
  const { key, source, epoch, halt } = scope.location;
  const question = await scope.remember('question', (inner) =>
    callOperation(inner, 'question', { text: raw, options: ['approve'], freeText: true }),
  );
  const asked = scope.note('asked', () => ({ times: 1 }));
  for (; ; asked.times++) {
    const spec = { ...question, key: `${key}/${asked.times}-${question.digest}@${epoch}`, source, expiresInMs };
    const reply = await scope.remember(`reply-${asked.times}`, () => scope.workflow.awaitSettlement(spec, halt));
    if (reply.expired)
      throwFailure('expired', `Nobody reviewed the draft within ${formatTimeLimit(expiresInMs ?? 0)}.`);
    if (reply.decision === 'approve') return undefined;
    const comment = [reply.decision.trim(), reply.comment?.trim()].filter(Boolean).join('\n');
    // A blank reply is neither an approval nor a comment, so the person is asked again.
    if (comment !== '') return { kind: 'comment', text: { value: comment } };
  }
}

/** The scorer is not part of the task's team, so that its model calls do not count as the task's. */
async function scoreAnswer(
  scope: Scope,
  { crew, task, promptInputs: { inputs } }: TaskAssignment,
  { raw }: AgentAnswer,
): Promise<StoredValue | undefined> {
  const { score } = scope.workflow.args;
  if (!score) return undefined;
  return consultAgent(
    scope,
    'score',
    { as: 'scorer', crew, task: task.name, llm: score.llm },
    { inputs, subject: raw },
  );
}

/** Has a worker write the task's output file and run its callbacks. */
function closeTask(
  scope: Scope,
  { crew, task, promptInputs: { inputs } }: TaskAssignment,
  record: TaskRecord,
): Promise<null> {
  const inner = scope.within('close');
  return callOperation(inner, 'closeTask', { crew, inputs, record }, createCallbackOptions(inner, `${task.name}.done`));
}

function toTaskRecord({ task, team }: TaskAssignment, role: string, { raw, value }: AgentAnswer): TaskRecord {
  const { agents, cost } = team.spent;
  return { name: task.name, agent: role, raw, value, agents, cost: cost ?? undefined };
}

function previewText(text: StoredValue): string {
  const preview = previewStored(text);
  return (isRecord(preview) ? preview.preview : preview) as string;
}
