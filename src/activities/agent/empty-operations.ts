// A plan does not say whether a task has callbacks or a project has a gate, because a deploy may add them while a run
// is in flight. So the turn that brings an answer looks at the deployed project, and tells the workflow what to skip.

import type { AgentRef } from '../../protocol/conversation-types.js';
import type { EmptyOperation } from '../../protocol/operation-payloads.js';
import { hasClosingWork } from '../crew/task-operations.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { findCrew, findTask } from '../user-code/find-definitions.js';

export function withEmptyOperationCheck(turn: Operation<'turn'>): Operation<'turn'> {
  return async (context, request) => {
    const result = await turn(context, request);
    if (!context.call.run.joinsOperations || !('move' in result) || result.move?.kind !== 'answer') return result;
    // The worker that replaces this one may have a callback or a gate that this one lacks.
    if (context.worker.isDraining?.()) return result;
    return { ...result, emptyOperation: findEmptyOperation(context, request.seat) };
  };
}

function findEmptyOperation(context: OperationContext, agentRef: AgentRef): EmptyOperation | undefined {
  if (agentRef.as === 'step' || agentRef.as === 'coworker')
    return context.project.gate?.policy === 'off' ? 'screen' : undefined;
  if (agentRef.as !== 'task') return undefined;
  const crew = findCrew(context, agentRef.crew);
  return hasClosingWork(crew, findTask(crew, agentRef.task)) ? undefined : 'closeTask';
}
