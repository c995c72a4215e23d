// Starts a run in two steps: `prepareStart` or `prepareBatch` checks the input and builds the workflow's arguments, and
// `startRun` starts the workflow. Starting is idempotent: the same id with the same arguments returns the same run.
import { randomBytes } from 'node:crypto';
import { WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import type { Priority } from '@temporalio/common';
import { z } from 'zod';
import type { Agent } from '../define/agent.js';
import { buildCatalogue, type CatalogueEntry, type Runnable } from '../define/compile/catalogue.js';
import { slugify } from '../define/definition-names.js';
import { type Budget, budgetSchema, planBudget } from '../define/options/budget-options.js';
import { checkOptions, hasKind, is, type OptionSchemas } from '../define/options/check-options.js';
import type { AsJson } from '../define/schema/as-json.js';
import { precheckInput } from '../define/validate-run-input.js';
import { EvercrewError } from '../errors.js';
import { isRecord, type Json, toCanonicalJson } from '../json/json.js';
import { toStrictJson } from '../json/strict-json.js';
import type { RunError } from '../protocol/failure.js';
import { DEFAULT_CONCURRENCY, MAX_CONCURRENCY } from '../protocol/policies.js';
import { type RunArguments, WORKFLOW_TASK_TIMEOUT } from '../protocol/run-types.js';
import { resolveCodecs } from '../security/encryption/payload-codecs.js';
import { hashKey } from '../security/hash.js';
import { quoteNames } from '../text.js';
import type { ClientContext } from './client-context.js';
import { describeRun, fetchStartArguments } from './describe-run.js';
import { checkId, checkPayloadSize } from './input-limits.js';

/** A flow, a crew or an agent, or the name of one that the workers have. */
export type Startable = Runnable | string;

/** The input that a flow, a crew or an agent is started with. */
export type InputOf<Target> = Target extends Agent
  ? { prompt: string }
  : Target extends { kind: 'flow'; types?: { given: infer Given } }
    ? Given
    : Target extends string
      ? unknown
      : Record<string, unknown>;

/** The output that a flow, a crew or an agent ends with. */
export type OutputOf<Target> = Target extends Agent
  ? string
  : Target extends { types?: { output: infer Output } }
    ? AsJson<Output>
    : unknown;

/** The options of a run. */
export interface StartOptions {
  /** The run's id. Starting with the same id again returns the same run. Default: the name and a random suffix. */
  id?: string;
  /** The tenant to whom the run belongs. Tools get it as `run.tenant`. */
  tenant?: string;
  /** Overrides every agent's model. */
  model?: string;
  /** Makes replies available to `run.stream()`. Default: false. */
  stream?: boolean;
  /** Limits on this run's time and spend. */
  budget?: Budget;
  /** Makes a model score each task's output from 1 to 10. */
  score?: { llm?: string };
}

/** The options of a batch, which is one run over many rows. */
export interface BatchOptions extends StartOptions {
  /** How many rows run at a time, up to 100. Default: 5. */
  concurrency?: number;
}

/** How one row of a batch ended. */
export type RowResult<Output = unknown> = {
  /** The row's index in the batch, from 0. */
  index: number;
} & (
  | {
      /** How the row ended. A failed row does not fail the batch. */
      status: 'completed';
      /** The crew's output for this row. */
      output: Output;
      /** Why the row failed. */
      error?: undefined;
    }
  | { status: 'failed'; output?: undefined; error: RunError }
);

/** A workflow type and its two arguments, ready to be started or scheduled. */
export interface PreparedStart {
  name: string;
  input: Json;
  start: RunArguments;
}

const MAX_FAIRNESS_KEY_BYTES = 64;

export const startOptionSchemas: OptionSchemas = {
  id: z.string(),
  tenant: is.text,
  model: is.text,
  stream: is.flag,
  budget: budgetSchema,
  score: z.strictObject({ llm: is.text.optional() }),
};
const batchOptionSchemas = { ...startOptionSchemas, concurrency: is.count.pipe(z.number().max(MAX_CONCURRENCY)) };

export async function prepareStart(
  context: ClientContext,
  target: Startable,
  rawInput: unknown,
  options: StartOptions,
): Promise<PreparedStart> {
  const { name, entry } = resolveTarget(context, target);
  const input = toStrictJson(rawInput ?? {}, 'input');
  checkPayloadSize('input', input);
  if (entry) await precheckInput(entry, input, hasBeforeKickoffHook(context));
  return { name, input, start: toRunArguments(context, options) };
}

export async function prepareBatch(
  context: ClientContext,
  target: Startable,
  rows: unknown,
  options: BatchOptions,
): Promise<PreparedStart> {
  checkOptions('A batch', options, {}, batchOptionSchemas);
  const { name, entry } = resolveTarget(context, target);
  if (entry?.kind === 'flow') {
    throw new EvercrewError(
      'bad_input',
      `"${name}" is a flow, and a batch runs a crew. In a flow, give a step "each".`,
    );
  }
  const input = toStrictJson(rows, 'rows');
  if (!Array.isArray(input) || input.length === 0 || !input.every(isRecord)) {
    throw new EvercrewError('bad_input', 'A batch takes a list of one or more rows, each an object of inputs.');
  }
  checkPayloadSize('input', input, 'list of rows');
  if (entry) await requireOneValidRow(entry, input, hasBeforeKickoffHook(context));
  const each = { concurrency: options.concurrency ?? DEFAULT_CONCURRENCY };
  return { name, input, start: { ...toRunArguments(context, options), each } };
}

/** An invalid row fails alone at run time. When every row is invalid, the columns are wrong, so nothing is started. */
async function requireOneValidRow(entry: CatalogueEntry, rows: Json[], hasKickoffHook: boolean): Promise<void> {
  let firstError: Error | undefined;
  for (const row of rows) {
    try {
      return await precheckInput(entry, row, hasKickoffHook);
    } catch (error) {
      firstError ??= error as Error;
    }
  }
  const fields = quoteNames(Object.keys(rows[0] ?? {}));
  throw new EvercrewError('bad_input', `No row can run. The first has the fields ${fields}. ${firstError?.message}`);
}

const hasBeforeKickoffHook = (context: ClientContext): boolean =>
  context.options.project?.hooks?.beforeKickoff !== undefined;

export function toRunArguments(
  context: ClientContext,
  { tenant, model, stream, budget, score }: StartOptions,
): RunArguments {
  if (tenant !== undefined) checkId('A tenant', tenant);
  return { version: 1, tenant, model: model ?? context.options.model, stream, budget: planBudget(budget), score };
}

/** `entry` is absent when the client knows only the name, and the input is then checked by the worker alone. */
function resolveTarget(context: ClientContext, target: Startable): { name: string; entry: CatalogueEntry | undefined } {
  if (['flow', 'crew', 'agent'].some((kind) => hasKind(kind, target))) {
    const { name } = target as Runnable;
    requireKnownName(context, name);
    return { name, entry: buildCatalogue([target as Runnable]).get(name) };
  }
  if (typeof target !== 'string' || !is.name.safeParse(target).success) {
    throw new EvercrewError('unknown_name', 'A run starts from a flow, a crew, an agent or the name of one.');
  }
  requireKnownName(context, target);
  return { name: target, entry: context.options.project?.catalogue.get(target) };
}

/** The embedded server's workers run only the client's project. An outside server's workers may know other names. */
function requireKnownName(context: ClientContext, name: string): void {
  const known = context.options.project?.catalogue;
  if (!context.embeddedServer || !known || known.has(name)) return;
  const message = `The project has no flow, crew or agent named "${name}". It has ${quoteNames(known.keys())}.`;
  throw new EvercrewError('unknown_name', message);
}

/** Starts the workflow and returns its id. If the id belongs to an identical run, that run's id is returned. */
export async function startRun(
  context: ClientContext,
  prepared: PreparedStart,
  chosenId: string | undefined,
  taskQueue = context.taskQueue,
): Promise<string> {
  const id = chosenId ?? `${slugify(prepared.name)}-${randomBytes(5).toString('hex')}`;
  checkId('A run id', id);
  try {
    const starting = context.callServer(() =>
      context.temporal.workflow.start(prepared.name, {
        workflowId: id,
        taskQueue,
        priority: getTenantPriority(context, prepared.start.tenant),
        args: [prepared.input, prepared.start],
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
      }),
    );
    context.options.onStarting?.(id, starting);
    await starting;
  } catch (error) {
    if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
    const difference = await describeDifference(context, id, prepared);
    if (difference) {
      throw new EvercrewError('id_in_use', `The id "${id}" belongs to a run ${difference}. Choose another id.`);
    }
  }
  return id;
}

/**
 * A server with fairness enabled shares a task queue evenly among the keys. A run's activities and children inherit its
 * key. No codec covers the key, so with encryption it is a digest of 12 bits, which many names share.
 */
export function getTenantPriority({ options }: ClientContext, tenant: string | undefined): Priority | undefined {
  if (tenant === undefined) return undefined;
  if (resolveCodecs(options).storeCodecs.length > 0) return { fairnessKey: hashKey(tenant).slice(0, 3) };
  return { fairnessKey: Buffer.byteLength(tenant) <= MAX_FAIRNESS_KEY_BYTES ? tenant : hashKey(tenant) };
}

/** Says how the run that has this id differs from the prepared run. Returns nothing if they are identical. */
async function describeDifference(
  context: ClientContext,
  id: string,
  { name, input, start }: PreparedStart,
): Promise<string | undefined> {
  const run = await describeRun(context, id);
  if (run.name !== name) return `of "${run.name}"`;
  const original = await fetchStartArguments(context, id, run.key);
  if (!original) return 'so old that the server no longer has its input to compare (it can still be reached by its id)';
  if (original.start?.tenant !== start.tenant) return 'of a different tenant';
  const isSameInput = toCanonicalJson(original.input) === toCanonicalJson(input);
  const isSameKind = Boolean(original.start?.each) === Boolean(start.each);
  if (!isSameInput || !isSameKind) return 'with different input';
  const serializeFork = ({ fork }: Partial<RunArguments> = {}): string =>
    toCanonicalJson([fork?.key, fork?.from, fork?.state]);
  return serializeFork(original.start) === serializeFork(start) ? undefined : 'with a different starting point';
}
