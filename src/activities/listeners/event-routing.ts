// Several projects can share a store. Each event is therefore stored with an audience, which is a digest of its run's
// namespace, task queue and flow or crew. Only workers that can run that flow or crew deliver the event to listeners.

import type { Project } from '../../define/project.js';
import type { OperationCall } from '../../protocol/operations.js';
import { getRootName } from '../../protocol/run-types.js';
import { hashKey } from '../../security/hash.js';

interface RoutingWorker {
  project: Project;
  namespaceId?: string;
  taskQueue?: string;
}

export function hasListeners({ listeners = [], webhooks = [], onRequest }: Project): boolean {
  return listeners.length + webhooks.length > 0 || onRequest !== undefined;
}

export function getAudienceKey({ namespaceId = '', taskQueue = '' }: RoutingWorker, name: string): string {
  return hashKey(namespaceId, taskQueue, name);
}

/** The audience of a call's events, and whether it has listeners. The store fills in what this worker cannot know. */
export function routeEvents(worker: RoutingWorker, call: OperationCall): { audience?: string; listened?: boolean } {
  // A tool on a task queue of its own runs on a worker that does not know the run's task queue.
  if (call.operation === 'tool' && (call as OperationCall<'tool'>).request.tool.taskQueue !== undefined) return {};
  if (call.operation === 'undo' && (call as OperationCall<'undo'>).request.step.taskQueue !== undefined) return {};
  const name = getRootName(call);
  const { project } = worker;
  return {
    audience: getAudienceKey(worker, name),
    listened: project.catalogue.has(name) ? hasListeners(project) : undefined,
  };
}
