// A Python crew's callback, guardrail or condition may kick off another crew, or ask a person. Its operation then returns
// those calls and ends, and is sent again once they have been answered.

import type { CallAnswer, ChildTarget, StepCall } from '../../protocol/step-calls.js';
import { isCatchable } from '../run/call-failures.js';
import { callOperation, type OperationOptions } from '../run/call-operation.js';
import { runChild } from '../run/child-workflow.js';
import { awaitAllSettled } from '../run/halt.js';
import type { Scope } from '../run/scope.js';

/** The options of an operation that runs one of a task's functions. `name` names its row in the Web UI. */
export function createCallbackOptions(scope: Scope, name: string): Pick<OperationOptions, 'name' | 'makeCalls'> {
  return { name, makeCalls: (calls) => awaitAllSettled(calls.map((call) => makeAndAnswerCall(scope, call))) };
}

async function makeAndAnswerCall(parent: Scope, call: StepCall<ChildTarget>): Promise<void> {
  const counter = parent.note('callCount', () => ({ count: 0 }));
  const name = `call-${call.id}`;
  const index = parent.within(name).note('index', () => counter.count++);
  const scope = parent.within(name, { source: `${parent.source}[${index}]` });
  const answer = await scope.remember('answer', (inner) => makeCall(inner, call));
  await callOperation(scope, 'answerCall', answer, { name: `${call.target.name}.answer` });
  parent.clearWithin(name);
}

async function makeCall(scope: Scope, { id, target, input }: StepCall<ChildTarget>): Promise<CallAnswer> {
  try {
    const { output } = await runChild(scope, target.name, input, { handles: true, python: target.python });
    return { id, result: target.kind === 'crew' ? output : { fields: { output } } };
  } catch (error) {
    if (!isCatchable(scope, error)) throw error;
    return { id, failure: error.failure };
  }
}
