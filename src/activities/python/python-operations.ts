// Runs the operations of a Python program's run. A child workflow's crew or flow is not in the worker's project, so for
// each operation it is built from the program's description and added to the project. The operations know nothing of it.

import { buildCatalogue, type Runnable } from '../../define/compile/catalogue.js';
import { Flow } from '../../define/flow.js';
import type { PythonProject } from '../../define/python/python-settings.js';
import { throwFailure } from '../../protocol/failure.js';
import type { OperationCall, OperationName, OperationRequest } from '../../protocol/operations.js';
import type { PythonCallRef } from '../../protocol/python-calls.js';
import type { CallAnswer } from '../../protocol/step-calls.js';
import { type OperationContext, OperationSuspended } from '../operation-context.js';
import { buildCrew } from './build-crew.js';
import { buildQuestionFlow, buildToolFlow } from './build-flows.js';
import { buildTool } from './build-tool.js';
import { CallFunctions } from './call-functions.js';
import { getTargetName, recordAnswer } from './program-calls.js';
import type { LoggedCall } from './program-log.js';
import { getProgramPool, requireProgramPool } from './program-pool.js';
import type { PythonProgram } from './python-program.js';
import { runProgramRound } from './run-program-round.js';

type RunOperation = (context: OperationContext) => Promise<unknown>;

const INVOKING_OPERATIONS: OperationName[] = ['turn', 'tool', 'adopt', 'condition', 'guardrail', 'closeTask'];
const DESCRIBED_OPERATIONS: OperationName[] = [
  ...INVOKING_OPERATIONS,
  ...(['load', 'upgrade', 'step', 'kickoff', 'openConversation', 'screen', 'remember', 'closeCrew'] as const),
  ...(['question', 'answerCall'] as const),
];

export function runPythonOperation(context: OperationContext, run: RunOperation): Promise<unknown> {
  const { operation, request, run: info } = context.call;
  if (info.pythonCall && DESCRIBED_OPERATIONS.includes(operation)) return runInCall(context, info.pythonCall, run);
  if (operation === 'step') {
    const stepRequest = request as OperationRequest<'step'>;
    if (stepRequest.round) return runProgramRound(context, stepRequest, stepRequest.round);
  }
  if (operation === 'report') getProgramPool(context.worker)?.releaseRun(info.key);
  return run(context);
}

function runInCall(context: OperationContext, ref: PythonCallRef, run: RunOperation): Promise<unknown> {
  const pool = requireProgramPool(context);
  const { operation, request } = context.call;
  return pool.use(context, ref.log, async (program) => {
    const call =
      program.log.calls.get(ref.call) ?? throwFailure('internal', 'The store lacks a call of the Python program.');
    if (operation === 'answerCall') return recordAnswer(context, program.log, request as CallAnswer).then(() => null);
    if (operation === 'question') program.waitingForPerson.add(call.id);
    if (invokesPython(context.call)) {
      program.waitingForPerson.delete(call.id);
      pool.requireSlot(program);
      // A replay that fails must do so before a receipt is claimed, where its error would pass for the tool's.
      await program.withExecution(context.signals.interrupted, async () => {});
    }
    try {
      return await run(addDefinition(context, pool.project, program, call));
    } catch (error) {
      if (error instanceof OperationSuspended && 'ask' in error.outcome) program.waitingForPerson.add(call.id);
      throw error;
    }
  });
}

function invokesPython({ operation, request }: OperationCall): boolean {
  return INVOKING_OPERATIONS.includes(operation) && !('authoriseOnly' in request);
}

function addDefinition(
  context: OperationContext,
  python: PythonProject,
  program: PythonProgram,
  call: LoggedCall,
): OperationContext {
  const definition = buildDefinition(context, python, call, new CallFunctions(context, program, call.id));
  const catalogue = new Map([...context.project.catalogue, ...buildCatalogue([definition])]);
  return context.withProject({ ...context.project, catalogue });
}

function buildDefinition(
  context: OperationContext,
  python: PythonProject,
  { description: original, revised }: LoggedCall,
  functions: CallFunctions,
): Runnable {
  const description = revised?.description ?? original;
  const name = getTargetName(context, original);
  switch (description.kind) {
    case 'question':
      return new Flow(buildQuestionFlow(name, description.message, description.options));
    case 'tool':
      return new Flow(buildToolFlow(name, buildTool(description.tool, python, functions)));
    case 'crew':
      // A callback that has seen untrusted text may have put it into the texts of later tasks.
      return { ...buildCrew(name, description, { python, functions }), untrusted: !!revised?.taint.length };
  }
}
