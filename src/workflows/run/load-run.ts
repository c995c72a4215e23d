// A run's first operation has a worker validate the input and compile the definition to a plan. From then on history
// holds the plan, so no edit to the definition can make the run replay differently.

import { workflowInfo } from '@temporalio/workflow';
import type { OperationResult } from '../../protocol/operations.js';
import { minLimit, type SpendLimits } from '../../protocol/policies.js';
import type { RunInfo } from '../../protocol/run-types.js';
import { previewStored } from '../../protocol/stored-value.js';
import { callOperation } from './call-operation.js';
import { parseRunInput } from './workflow-arguments.js';
import type { WorkflowRun } from './workflow-run.js';

export type LoadedRun = OperationResult<'load'>;

/**
 * Long enough for a rolling deploy to bring a worker that knows the name, and short enough to report a typo promptly.
 */
const UNKNOWN_NAME_TIMEOUT_MS = 10_000;

export async function loadRun(run: WorkflowRun, firstArgument: unknown): Promise<LoadedRun> {
  const { parent, fork, undo, each, webhooks } = run.args;
  const { workflowType: name, workflowId } = workflowInfo();
  const loaded = await run.scope.remember('load', async (scope) => {
    const input = parent?.input ?? { value: parseRunInput(firstArgument) };
    // The run may continue as new while it waits for a worker. The next execution then loads from this same argument.
    run.inputPreview = previewStored(input);
    if (!parent) scope.emit('run.started', { name, forkOf: fork?.of, undoOf: undo?.of });

    const request = { name, input, fork, undo, rows: each !== undefined, root: !parent, webhooks };
    const failIfRefused = parent ? undefined : { afterMs: UNKNOWN_NAME_TIMEOUT_MS, code: 'unknown_name' as const };
    const result = await callOperation(scope, 'load', request, { name: `${name}.plan`, failIfRefused });
    if (parent) run.outbox.addRecord('plan', workflowId, result.plan);
    run.info = completeRunInfo(run, result);
    // A normal activity ends the workflow task, so that no step runs in a task that replay may merge with the first.
    if (run.taskBoundaries.mayFollowEmptyFirstTask)
      await callOperation(scope.within('boundary'), 'record', {}, { name: 'events', local: false, urgent: true });
    return result;
  });
  run.onPlanLoaded(loaded);
  return loaded;
}

function completeRunInfo({ info, args }: WorkflowRun, loaded: LoadedRun): RunInfo {
  const { parent, each, budget } = args;
  // In a batch, the crew's own budget applies to each row, and not to the batch as a whole.
  const limits = mergeLimits(each ? undefined : loaded.plan.budget?.limits, budget?.limits);
  return {
    ...info,
    store: loaded.store,
    input: parent && !parent.row ? info.input : loaded.inputDigest,
    untrusted: loaded.untrusted ?? info.untrusted,
    unicodePlaceholders: parent ? info.unicodePlaceholders : loaded.unicodePlaceholders,
    joinsOperations: parent ? info.joinsOperations : loaded.joinsOperations,
    savesActions: parent ? info.savesActions : loaded.savesActions,
    holdsErrors: parent ? info.holdsErrors : loaded.holdsErrors,
    isQueued: loaded.isQueued,
    granularity: parent ? info.granularity : loaded.granularity,
    heartbeatTimeoutMs: parent ? info.heartbeatTimeoutMs : loaded.heartbeatTimeoutMs,
    pythonProgram: parent ? info.pythonProgram : loaded.pythonProgram,
    stream: info.stream || loaded.stream,
    logsParts: parent ? info.logsParts : ((info.stream || loaded.stream) && loaded.logsParts) || undefined,
    // A child's model calls count against its own spend counter and against those of all its ancestors.
    ledgers: parent ? [...info.ledgers, { key: `${info.key}|${parent.key}`, limits }] : [{ key: info.key, limits }],
  };
}

/** Takes the lower of each limit. */
function mergeLimits(a: SpendLimits = {}, b: SpendLimits = {}): SpendLimits {
  return {
    modelCalls: minLimit(a.modelCalls, b.modelCalls),
    tokens: minLimit(a.tokens, b.tokens),
    cost: minLimit(a.cost, b.cost),
  };
}
