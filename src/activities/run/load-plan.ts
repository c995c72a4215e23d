// The `load` operation, which is every workflow's first. It returns the deployed plan, the parsed input and the point
// from which to begin. History records that result, so the run keeps its plan through later deploys.

import { isRecord, type Json } from '../../json/json.js';
import { isFileRef } from '../../protocol/file-refs.js';
import type { FlowPlan } from '../../protocol/flow-plan.js';
import type { FlowPosition } from '../../protocol/flow-position.js';
import type { OperationRequest, OperationResult } from '../../protocol/operations.js';
import type { ForkRequest } from '../../protocol/run-types.js';
import { addTaint, getTaint, joinTaint } from '../../protocol/stored-value.js';
import { findReplayedTasks } from '../../store/forks/crew-replay.js';
import { findForkPosition } from '../../store/forks/fork-position.js';
import { holdUploads } from '../files/find-uploads.js';
import { migrateState } from '../flow/migrate-state.js';
import { applyStateChanges, createInitialState } from '../flow/stored-state.js';
import type { Operation, OperationContext } from '../operation-context.js';
import { getFrozenPolicy } from '../requests/votes.js';
import { freezeUntrusted } from '../taint/untrusted-inputs.js';
import { loadTenantLimits } from '../tenants/load-limits.js';
import { findEntry } from '../user-code/find-definitions.js';
import { loadInput, pinFirstValue } from './load-input.js';

export const loadPlan: Operation<'load'> = async (context, request) => {
  const { store, call } = context;
  const { name, fork, root } = request;
  // A worker that starts the run with a list of approvers binds the whole run to signed decisions.
  await getFrozenPolicy(context);
  const entry = findEntry(context, name);
  const position = fork && entry.kind === 'flow' ? await prepareForkPosition(context, fork, entry.plan) : undefined;
  const value = await loadInput(context, entry, request, position);
  const uploads = request.undo ? undefined : await holdInputUploads(context, request, value);
  const untrusted = freezeUntrusted(
    context,
    entry,
    fork && (await store.records.get('untrusted', fork.key)),
    uploads?.fields,
  );
  const isNewRoot = root && !request.state && !request.undo;
  const loaded: OperationResult<'load'> = {
    plan: entry.plan,
    store: store.id,
    input: {
      ...addTaint(await store.artifacts.offload(value), joinTaint(getTaint(request.input), uploads?.taint)),
      parsedBy: request.input.parsedBy,
    },
    untrusted,
    unicodePlaceholders: true,
    joinsOperations: true,
    savesActions: true,
    logsParts: true,
    holdsErrors: context.project.onUnhandledError === 'hold' || undefined,
    isQueued: (isNewRoot && (await loadTenantLimits(context)).concurrentRuns !== undefined) || undefined,
    granularity: context.project.granularity,
    heartbeatTimeoutMs: context.worker.heartbeatTimeoutMs,
    pythonProgram: context.project.python?.name,
    inputDigest: await store.artifacts.put(value),
    count: Array.isArray(value) ? value.length : undefined,
  };
  if (root) await store.records.put('plan', call.run.key, call.run.key, entry.plan);
  if (request.webhooks) await store.records.put('webhooks', call.run.key, call.run.key, request.webhooks);
  if (root && untrusted) await store.records.put('untrusted', call.run.key, call.run.key, untrusted);
  if (fork)
    await store.records.put('forkOf', call.run.key, call.run.key, { key: fork.key, resumes: fork.from === undefined });

  if (entry.kind === 'crew') {
    const replay =
      fork &&
      (await findReplayedTasks(
        store,
        fork,
        entry.plan.tasks.map((task) => task.name),
      ));
    const key = fork?.from === undefined ? replay?.key : undefined;
    return { ...loaded, stream: entry.definition.stream, replay: replay && { tasks: replay.tasks, key } };
  }
  if (position) return { ...loaded, position };
  const state = request.state && (await migrateState(context, { flow: name, state: request.state }));
  return {
    ...loaded,
    state: state ?? (await pinFirstValue(context, 'state', await createInitialState(store, entry.definition))),
  };
};

/**
 * Checks the uploads in an input. In a root, each field with an untrusted one becomes an untrusted input. A child's
 * input is tainted as a whole, as it is by anything else. The rows of a batch are checked one by one, by its children.
 */
async function holdInputUploads(
  context: OperationContext,
  { root, rows }: OperationRequest<'load'>,
  input: Json,
): Promise<{ fields?: string[]; taint?: string[] }> {
  if (rows) return {};
  if (!root || !isRecord(input) || isFileRef(input)) return { taint: await holdUploads(context, input) };
  const fields: string[] = [];
  for (const [name, value] of Object.entries(input))
    if ((await holdUploads(context, value)).length > 0) fields.push(name);
  return { fields };
}

/** Where a fork begins. Its joins get new deadlines, and its state is migrated and then changed as the fork asks. */
async function prepareForkPosition(
  context: OperationContext,
  fork: ForkRequest,
  plan: FlowPlan,
): Promise<FlowPosition> {
  const { position } = await findForkPosition(context.store, fork, plan, context.call.run.key);
  const { joinDeadlines } = position.schedule;
  for (const step of plan.steps)
    if (step.joinTimeoutMs && step.name in joinDeadlines)
      joinDeadlines[step.name] = context.store.clock.now() + step.joinTimeoutMs;
  const state = await migrateState(context, { flow: plan.name, state: position.state });
  return { ...position, state: await applyStateChanges(context, plan.name, state, fork.state ?? {}) };
}
