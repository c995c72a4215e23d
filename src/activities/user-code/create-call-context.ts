// Builds what every function of the user receives. The project's `context` is resolved here, on the worker, and is
// kept only for as long as the operation runs.

import type { CallContext } from '../../define/call-context.js';
import type { OperationCall } from '../../protocol/operations.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { OperationContext } from '../operation-context.js';
import { TaintedReads, watchRun } from '../taint/tainted-reads.js';
import { withTimeout } from './with-timeout.js';

/** `taint` is that of the untrusted inputs which the project's function has read. */
type ProjectContext = { value?: unknown; taint: string[] };

const contextsByCall = new WeakMap<OperationCall, Promise<ProjectContext>>();

export async function createCallContext(
  context: OperationContext,
  idempotencyKey: string,
  signal: AbortSignal,
): Promise<CallContext> {
  const { value } = await loadProjectContext(context);
  return {
    run: await context.loadRunFacts(),
    idempotencyKey,
    signal,
    ...(context.project.context && { context: value }),
  };
}

/** Call this before claiming an effect's receipt, so that an error here cannot be taken for an unknown outcome. */
export function loadProjectContext(context: OperationContext): Promise<ProjectContext> {
  const loading = contextsByCall.get(context.call) ?? callContextFunction(context);
  contextsByCall.set(context.call, loading);
  return loading;
}

async function callContextFunction(context: OperationContext): Promise<ProjectContext> {
  const { project, signals } = context;
  if (!project.context) return { taint: [] };
  const reads = new TaintedReads();
  const run = watchRun(context, reads, await context.loadRunFacts());
  const limit = { timeoutMs: DEFAULT_TIMEOUT_MS, what: "The project's context function" };
  // The value is wrapped, because `withTimeout` would run a handle that is an iterator to its end.
  const { value } = await withTimeout(signals.interrupted, limit, async () => ({
    value: await project.context?.(run),
  }));
  return { value, taint: reads.taint };
}
