// Decides what answers each tool call of an eval: the user's replacement, a recorded result, a stub or the real tool.

import type { WorkerOverrides } from '../../activities/worker-overrides.js';
import { answerCalls } from '../rehearsal/recorded-calls.js';
import { applyReplacement, type ToolReplacement } from '../replace-tools.js';
import type { EvalCase } from './eval-case.js';

const STUB_POLICY = {
  onNewEffect: 'stub',
  allowReads: true,
  stop: ({ message }: { message: string }) => Promise.reject(new Error(message)),
} as const;

export function stubCalls(
  casesByRunId: ReadonlyMap<string, EvalCase>,
  replacements: ReadonlyMap<string, ToolReplacement>,
  hasRealEffects: boolean,
): WorkerOverrides {
  const withoutRecording = answerCalls([], STUB_POLICY);
  const replaceTool: WorkerOverrides['replaceTool'] = (tool) => {
    const replacement = replacements.get(tool.name);
    if (replacement) return applyReplacement(tool, replacement);
    return hasRealEffects ? undefined : withoutRecording.replaceTool?.(tool);
  };
  // Real effects share their business keys, so that the repeats of a case do not pay one invoice several times.
  if (hasRealEffects) return { replaceTool, keptPerRun: ['memory', 'cache'] };

  const answersByRunId = new Map<string, WorkerOverrides>();
  const getAnswers = (runId: string): Required<WorkerOverrides> => {
    const calls = casesByRunId.get(runId)?.recording?.calls;
    if (calls && !answersByRunId.has(runId)) answersByRunId.set(runId, answerCalls(calls, STUB_POLICY));
    return (answersByRunId.get(runId) ?? withoutRecording) as Required<WorkerOverrides>;
  };
  return {
    replaceTool,
    keptPerRun: ['memory', 'cache', 'businessKeys'],
    findToolStandIn: (call, runId) =>
      replacements.has(call.tool) ? undefined : getAnswers(runId).findToolStandIn(call, runId),
    answerOnceStep: (call, signal, runId) => getAnswers(runId).answerOnceStep(call, signal, runId),
  };
}
