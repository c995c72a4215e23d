import type { StepDefinition } from '../define/flow-definition.js';
import { listUses } from '../define/steps/step-targets.js';
import type { StepPlan } from '../protocol/flow-plan.js';
import { formatCount } from '../text.js';
import type { Card } from './diagram.js';
import { compactTexts, formatExactDuration } from './diagram-text.js';

/** Builds the part of a step's card that does not depend on a run: its caption, and notes on its options. */
export function buildStepCard(step: StepPlan, definition: StepDefinition | undefined): Omit<Card, 'id' | 'badge'> {
  const each = 'each' in step ? step.each : undefined;
  const { maxAttempts, resetOn, joinTimeoutMs } = step;
  return {
    kind: step.kind === 'end' && step.failed ? 'failure' : step.kind,
    caption: getCaption(step),
    name: step.name,
    stacked: each !== undefined,
    notes: compactTexts([
      ...describeStepBody(step, definition),
      each && `each item, ${each.concurrency} at a time`,
      each?.onItemError === 'skip' && 'skips failed items',
      'expiresInMs' in step && step.expiresInMs !== undefined && `expires in ${formatExactDuration(step.expiresInMs)}`,
      joinTimeoutMs !== undefined && `join waits ${formatExactDuration(joinTimeoutMs)}`,
      maxAttempts === 'unlimited' && 'unlimited attempts',
      typeof maxAttempts === 'number' && `at most ${formatCount(maxAttempts, 'attempt')}`,
      resetOn.length > 0 && `renewed by ${resetOn.join(', ')}`,
    ]),
  };
}

function getCaption(step: StepPlan): string {
  if (step.kind === 'end') return step.restart ? 'restart' : step.failed ? 'failed end' : 'end';
  if (step.kind === 'flow') return 'sub-flow';
  return step.kind === 'humanFeedback' ? 'human feedback' : step.kind;
}

function describeStepBody(step: StepPlan, definition: StepDefinition | undefined): (string | false | undefined)[] {
  switch (step.kind) {
    case 'code':
      return [
        step.once && 'effect: once',
        ...(definition ? listUses(definition) : []).map(({ name }) => `calls ${name}`),
      ];
    case 'crew':
      return [step.crew];
    case 'flow':
      return [step.flow];
    case 'agent':
      return [step.agent, step.thread && `thread: ${step.thread}`];
    case 'action': {
      const { name, effect, approval } = step.tool;
      const within = approval?.expiresInMs === undefined ? '' : ` within ${formatExactDuration(approval.expiresInMs)}`;
      return [
        `${name} (${effect})`,
        approval && `${approval.asks === 'always' ? 'needs' : 'may need'} approval${within}`,
      ];
    }
    case 'end':
      return [step.undo && 'undoes the effects'];
    case 'sleep':
      return [typeof definition?.for === 'string' && `for ${definition.for}`];
    default:
      return [];
  }
}
