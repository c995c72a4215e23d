// Builds the arguments of a fork, which is a new run that continues an earlier run from one of its steps.
// The earlier run's input comes from its history, and the preview of repeated effects comes from the store.
import { z } from 'zod';
import { checkOptions, is } from '../define/options/check-options.js';
import { EvercrewError } from '../errors.js';
import { isRecord, type JsonObject } from '../json/json.js';
import { toStrictJson } from '../json/strict-json.js';
import type { ForkRequest, RunArguments } from '../protocol/run-types.js';
import type { ForkPreview } from '../protocol/store-reads.js';
import type { ClientContext } from './client-context.js';
import { describeRun, fetchOriginalStart, type RunDescription } from './describe-run.js';
import { checkId, checkPayloadSize } from './input-limits.js';
import { hasRecentPoller } from './query-run.js';
import { readRunStore } from './read-run-store.js';
import { hasErrorCode } from './server-errors.js';
import { type PreparedStart, type StartOptions, startOptionSchemas, toRunArguments } from './start-run.js';

/** The options of a fork or a replay. `model` and `budget` default to the earlier run's. */
export interface ForkOptions extends Omit<StartOptions, 'tenant' | 'score'> {
  /** The flow's step or the crew's task to start from. Default: where the run stopped. */
  from?: string;
  /** The fields of a flow's state to overwrite. */
  state?: Record<string, unknown>;
}

export async function prepareFork(
  context: ClientContext,
  originId: string,
  options: ForkOptions,
): Promise<PreparedStart & { preview: ForkPreview }> {
  const { tenant: _tenant, score: _score, ...schemas } = startOptionSchemas;
  checkOptions('A fork', options, {}, { ...schemas, from: is.text, state: z.record(z.string(), z.unknown()) });
  checkId('A run id', originId);
  const state = options.state && (toStrictJson(options.state, 'state') as JsonObject);
  checkPayloadSize('data', state, 'change of state');

  const run = await describeRun(context, originId);
  const original = await fetchOriginalStart(context, run);
  if (!original || run.memo?.store === undefined) {
    throw new EvercrewError('bad_fork', `Run "${originId}" has done nothing to go on from. Start a new run instead.`);
  }
  if (original.start?.undo)
    throw new EvercrewError(
      'bad_fork',
      `Run "${originId}" is an undo. Undo the run "${original.start.undo.of}" again instead.`,
    );
  if (original.start?.each) {
    const message = `Run "${originId}" is a batch. Start a new batch with the rows that you want again.`;
    throw new EvercrewError('bad_fork', message);
  }

  const fork: ForkRequest = {
    of: originId,
    key: run.key,
    from: options.from,
    state,
    input: findParsedInputDigest(original.start),
    interrupted: wasInterrupted(run),
  };
  const preview = await readPreview(context, run, fork);
  const requested = toRunArguments(context, options);
  const { tenant, model, budget } = original.start ?? {};
  const start = { ...requested, tenant, model: requested.model ?? model, budget: requested.budget ?? budget, fork };
  return { name: run.name, input: original.input, start, preview };
}

/**
 * Returns the digest of the artifact that holds a run's parsed input, if the execution's first argument is not the
 * raw input. That is so after continue-as-new, where the argument is already parsed and a long one is only a preview,
 * and in a fork of such an execution.
 */
export function findParsedInputDigest(start: RunArguments | undefined): string | undefined {
  const snapshot = start?.resume && 'value' in start.resume ? start.resume.value : undefined;
  const digest = isRecord(snapshot) && isRecord(snapshot.info) ? snapshot.info.input : undefined;
  return typeof digest === 'string' && digest !== '' ? digest : start?.fork?.input;
}

function wasInterrupted({ ended, description }: RunDescription): true | undefined {
  return ended === 'cancelled' || description.status.name === 'TIMED_OUT' || undefined;
}

/**
 * The fork will run the deployed plan, but a client without the project can preview only against the earlier run's
 * plan. If that plan has no step `from`, the deployed plan may have it, so the client asks a worker.
 */
async function readPreview(context: ClientContext, run: RunDescription, fork: ForkRequest): Promise<ForkPreview> {
  const { name } = run;
  const entry = context.options.project?.catalogue.get(name);
  const plan = entry?.kind === 'flow' ? entry.plan : undefined;
  try {
    return await readRunStore(context, run, 'fork', { fork, name, plan });
  } catch (error) {
    const deployedPlanMayDiffer = !entry && fork.from !== undefined && hasErrorCode(error, 'bad_fork');
    if (!deployedPlanMayDiffer || !(await hasRecentPoller(context, run.taskQueue))) throw error;
    // Without the memo's store id, the read goes to a worker even if this machine has the store.
    return readRunStore(context, { ...run, memo: undefined }, 'fork', { fork, name }).catch((workerError: unknown) => {
      throw hasErrorCode(workerError, 'bad_fork') ? workerError : error;
    });
  }
}
