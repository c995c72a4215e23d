// The steps that wait for someone outside the run: `.humanFeedback` and `.receive`.

import { getOwn, isRecord } from '../../json/json.js';
import { FailureError } from '../../protocol/failure.js';
import type { StepPlan } from '../../protocol/flow-plan.js';
import { matchOption, type Settlement, UNCLEAR_REPLY_PREFIX } from '../../protocol/requests.js';
import { addTaint } from '../../protocol/stored-value.js';
import { consultAgent, fetchAnswerValue } from '../agent/conversation.js';
import { callOperation } from '../run/call-operation.js';
import type { Scope } from '../run/scope.js';
import { formatTimeLimit } from '../run/timers.js';
import { callSaveFunction, type VisitContext, type VisitOutcome } from './visit-context.js';

/** Asks a person until a reply chooses a label: by naming it, through the classifier, or by the step's default. */
export async function runFeedbackStep(
  scope: Scope,
  context: VisitContext<StepPlan<'humanFeedback'>>,
): Promise<VisitOutcome> {
  const { step, visit, functions, plan } = context;
  const { emit: labels, classifies, defaultOutcome, expiresInMs, reminders, policy } = step;
  const { result: text } = await functions.call(scope, step, visit, 'message');
  const freeText = classifies || defaultOutcome !== undefined;
  const shown =
    policy?.clears && scope.note('shown', () => functions.pickStateFields(Object.values(policy.clears ?? {}).flat()));
  const request = {
    text,
    options: labels,
    freeText,
    shows: shown && { fields: shown },
    feedback: { ...policy, flow: plan.name, step: step.name },
  };
  const question = await scope.remember('question', (inner) => callOperation(inner, 'question', request));
  const asking = scope.note('asking', () => ({ round: 1, since: Date.now() }));

  for (; ; asking.round++) {
    const scopeName = `round-${asking.round}`;
    const roundScope = scope.within(scopeName);
    const spec = {
      ...question,
      message: (asking.round > 1 ? UNCLEAR_REPLY_PREFIX : '') + question.message,
      key: `${roundScope.key}/${question.digest}@${scope.location.epoch}`,
      source: scope.source,
      reminders,
      // All rounds share one deadline.
      expiresInMs: expiresInMs && asking.since + expiresInMs - Date.now(),
    };
    const settlement = await roundScope.remember('reply', () =>
      scope.workflow.awaitSettlement(spec, scope.location.halt),
    );
    const { decision, comment, data } = requireNotExpired(settlement, 'No feedback', expiresInMs);

    let label = matchOption(decision, labels);
    // Only a label that the person picked clears taint. One that a model or the default supplies does not.
    if (shown && label !== undefined)
      functions.clearTaint(scope, shown, getOwn(question.feedback?.clears, label) ?? []);
    const replyText = label === undefined ? [decision.trim(), comment].filter(Boolean).join('\n') : comment;
    if (label === undefined && classifies && replyText) {
      const classifier = { as: 'classifier', flow: plan.name, step: step.name, labels } as const;
      const answer = await consultAgent(roundScope, 'classify', classifier, { subject: { value: replyText } });
      const classification = await fetchAnswerValue(roundScope.within('classify-fetch'), answer);
      label = labels.find((option) => isRecord(classification) && classification.label === option);
    }
    label ??= defaultOutcome;
    if (label !== undefined) {
      const feedback = { fields: { label: { value: label }, comment: { value: replyText || undefined }, data } };
      await callSaveFunction(scope, context, { feedback });
      return { result: feedback, label };
    }
    scope.clearWithin(scopeName);
  }
}

export async function runReceiveStep(scope: Scope, context: VisitContext<StepPlan<'receive'>>): Promise<VisitOutcome> {
  const { name, expiresInMs } = context.step;
  const { key, source, epoch, halt } = scope.location;
  const flow = context.plan.name;
  const spec = { kind: 'message', key: `${key}/message@${epoch}`, source, flow, name, expiresInMs } as const;
  const settlement = await scope.remember('message', () => scope.workflow.awaitSettlement(spec, halt));
  scope.workflow.turnStop.beginTurn();
  const message = requireNotExpired(settlement, `No message named "${name}"`, expiresInMs);
  // The worker has tainted the data if the deployed step is untrusted. A step that was untrusted when the run began
  // stays so, even if a deploy has since changed that.
  const wasUntrusted = scope.run.info.untrusted?.messages.includes(`${flow}/${name}`);
  const data = addTaint(message.data, wasUntrusted ? [`message ${name}`] : []);
  await callSaveFunction(scope, context, { data });
  return { result: data };
}

function requireNotExpired(
  settlement: Settlement,
  messageStart: string,
  expiresInMs = 0,
): Exclude<Settlement, { expired: true }> {
  if (!settlement.expired) return settlement;
  const message = `${messageStart} came within ${formatTimeLimit(expiresInMs)}.`;
  throw new FailureError({ code: 'expired', message, nonRetryable: true });
}
