// Reads what the Temporal server itself knows about a run: its description, its memo and its start arguments.
// None of these reads needs a worker or the store.
import {
  type WorkflowExecutionDescription,
  type WorkflowExecutionInfo,
  WorkflowNotFoundError,
} from '@temporalio/client';
import type { Payload, SerializationContext } from '@temporalio/common';
import { EvercrewError } from '../errors.js';
import { isRecord, type Json } from '../json/json.js';
import type { RunArguments, RunMemo, RunState } from '../protocol/run-types.js';
import type { ClientContext, RpcOptions } from './client-context.js';
import { findGrpcCause } from './server-errors.js';

export interface RunDescription {
  /** The run's id, which is its workflow id. */
  id: string;
  /** The name of the flow, crew or agent, which is the workflow type. */
  name: string;
  /** The Temporal run id of the first execution. It survives continue-as-new, and identifies the run in the store. */
  key: string;
  taskQueue: string;
  /** Absent until the first workflow task has ended, although that task can already announce a request. */
  memo: RunMemo | undefined;
  /** Absent while the run is open. */
  ended: ClosedRunState | undefined;
  /** The SDK's description of the latest execution. */
  description: WorkflowExecutionDescription;
}

export type ClosedRunState = Exclude<RunState, 'running' | 'waiting'>;

const GRPC_NOT_FOUND = 5;
const CLOSED_STATES: Record<string, ClosedRunState> = {
  COMPLETED: 'completed',
  FAILED: 'failed',
  TIMED_OUT: 'failed',
  CANCELLED: 'cancelled',
  TERMINATED: 'cancelled',
};

export const toClosedState = (info: Pick<WorkflowExecutionInfo, 'status'>): ClosedRunState | undefined =>
  CLOSED_STATES[info.status.name];

export function readRunMemo(info: Pick<WorkflowExecutionInfo, 'memo'>): RunMemo | undefined {
  const memo: unknown = info.memo?.evercrew;
  return isRecord(memo) ? (memo as RunMemo) : undefined;
}

export async function describeRun(
  context: ClientContext,
  id: string,
  rpcOptions?: RpcOptions,
): Promise<RunDescription> {
  try {
    const description = await context.callServer(() => context.temporal.workflow.getHandle(id).describe(), rpcOptions);
    return {
      id,
      name: description.type,
      key: description.raw.workflowExecutionInfo?.firstRunId || description.runId,
      taskQueue: description.taskQueue,
      memo: readRunMemo(description),
      ended: toClosedState(description),
      description,
    };
  } catch (cause) {
    if (!(cause instanceof WorkflowNotFoundError)) throw cause;
    const message = `There is no run ${JSON.stringify(id)} on the server at ${context.options.address}. "evercrew list" shows the runs.`;
    throw new EvercrewError('unknown_run', message, { cause });
  }
}

/** The two arguments of a run's workflow. A run that was started with plain Temporal tools may lack the second. */
export interface WorkflowArguments {
  input: Json;
  start: RunArguments | undefined;
}

/** Returns the arguments of one execution of a run, or nothing if that execution is past retention. */
export async function fetchStartArguments(
  context: ClientContext,
  workflowId: string,
  runId: string,
): Promise<WorkflowArguments | undefined> {
  const { namespace } = context.options;
  const request = { namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const page = await context
    .callServer(() => context.temporal.workflowService.getWorkflowExecutionHistory(request))
    .catch((error: unknown) => {
      if (findGrpcCause(error)?.code !== GRPC_NOT_FOUND) throw error;
    });
  const started = page?.history?.events?.[0]?.workflowExecutionStartedEventAttributes;
  if (!started) return undefined;
  const [input, start] = await decodePayloads(context, started.input?.payloads ?? [], {
    type: 'workflow',
    namespace,
    workflowId,
  });
  return { input: (input ?? {}) as Json, start: isRecord(start) ? (start as unknown as RunArguments) : undefined };
}

/** The first execution of a long run may be past retention. The latest execution then supplies the arguments. */
export async function fetchOriginalStart(
  context: ClientContext,
  { id, key, description }: RunDescription,
): Promise<WorkflowArguments | undefined> {
  return (await fetchStartArguments(context, id, key)) ?? fetchStartArguments(context, id, description.runId);
}

/**
 * Says whose run this is, or nothing if the server no longer knows. Until the memo is written, only the arguments name
 * the tenant.
 */
export async function fetchRunOwner(
  context: ClientContext,
  run: RunDescription,
): Promise<{ tenant: string | undefined } | undefined> {
  if (run.memo) return { tenant: run.memo.tenant };
  const original = await fetchOriginalStart(context, run);
  return original && { tenant: original.start?.tenant };
}

/** Decodes the payloads of a raw gRPC response, to which the SDK does not apply the data converter. */
export async function decodePayloads(
  context: ClientContext,
  encoded: Payload[],
  serializationContext: SerializationContext,
): Promise<unknown[]> {
  const { payloadCodecs, payloadConverter } = context.temporal.options.loadedDataConverter;
  let payloads = encoded;
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads, serializationContext);
  return payloads.map((payload) => payloadConverter.fromPayload<unknown>(payload, serializationContext));
}
