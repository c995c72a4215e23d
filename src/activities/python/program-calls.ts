// Translates between the calls in a program's log and the workflow's calls and answers.

import { sanitizeName } from '../../define/crewai/drafts.js';
import { isRecord, type Json } from '../../json/json.js';
import type { CallDescription } from '../../protocol/python-calls.js';
import type { CallAnswer, ChildTarget, StepCall } from '../../protocol/step-calls.js';
import { addTaint, getTaint } from '../../protocol/stored-value.js';
import type { OperationContext } from '../operation-context.js';
import type { LoggedCall, ProgramLog } from './program-log.js';

/** The workflow type of a call. Memory is kept by crew, so crews without a name are told apart by their program. */
export function getTargetName({ call }: OperationContext, { name }: CallDescription): string {
  return sanitizeName(name === 'crew' ? `${call.run.pythonProgram} crew` : name.replace(/\s+/g, ' '));
}

/** Only a tool reads its call's input. A crew has it so that the Web UI shows it, and to carry the taint. */
export async function toStepCall(
  context: OperationContext,
  log: ProgramLog,
  { id, description, taint }: LoggedCall,
): Promise<StepCall<ChildTarget>> {
  const kind = description.kind === 'crew' ? 'crew' : 'flow';
  return {
    id,
    target: { kind, name: getTargetName(context, description), python: { log: log.id, call: id } },
    input: addTaint(await context.store.artifacts.offload(description.inputs ?? {}), taint),
  };
}

/** The first answer stands, as the program may have acted on it before a reset brought another. */
export async function recordAnswer({ store }: OperationContext, log: ProgramLog, answer: CallAnswer): Promise<void> {
  const { id } = answer;
  const call = log.calls.get(id);
  const isOpen = (): boolean => call !== undefined && call.answer === undefined;
  if ('failure' in answer) {
    await log.append({ type: 'answer', id, failure: answer.failure, taint: answer.failure.taint }, isOpen);
    return;
  }
  const value = await store.artifacts.fetch(answer.result);
  const result = (call?.description.kind !== 'crew' && isRecord(value) ? value.output : value) as Json | undefined;
  await log.append({ type: 'answer', id, result: result ?? null, taint: getTaint(answer.result) }, isOpen);
}
