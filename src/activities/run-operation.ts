// Runs one operation to its outcome, whether an activity delivered the call or a segment made it.

import { EvercrewError } from '../errors.js';
import type { OperationOutcome, OutboxBatch } from '../protocol/call-envelope.js';
import type { OperationName } from '../protocol/operations.js';
import { assertPayloadFits } from '../protocol/payload-limit.js';
import { StoreUnavailable } from '../store/database/database.js';
import { tracing } from '../telemetry/tracing.js';
import { type Operation, type OperationContext, OperationSuspended } from './operation-context.js';
import { runPythonOperation } from './python/python-operations.js';
import { taintFailure, taintResult } from './taint/outcome-taint.js';
import { toFailure } from './user-code/to-failure.js';

export type OperationTable = { [Name in OperationName]: Operation<Name> };

/** A workflow cannot write to the store, so its events and checkpoints travel with its next operation. */
export async function deferOutboxBatch(context: OperationContext, batch: OutboxBatch | undefined): Promise<void> {
  if (!batch) return;
  const recordWrites = await Promise.all(
    batch.records.map(({ kind, name, json }) => context.store.records.buildPut(kind, name, context.call.run.key, json)),
  );
  await context.deferEvents(batch.events, recordWrites);
  // A step's span needs the event that started the step, so with tracing the batch cannot wait.
  if (tracing) await context.unitOfWork.flush();
}

/** The outcome may refer to deferred artifacts, and it confirms the outbox batch, so it is returned after the flush. */
export function runOperation(
  operations: OperationTable,
  context: OperationContext,
): Promise<OperationOutcome<unknown>> {
  const run = async (): Promise<OperationOutcome<unknown>> => {
    const outcome = await callOperationFunction(operations, context);
    await context.unitOfWork.flush();
    return outcome;
  };
  return tracing && context.call.operation === 'step' ? tracing.withRunContext(context, run) : run();
}

/** Turns the function's result or its error into the outcome that the workflow acts on. */
async function callOperationFunction(
  operations: OperationTable,
  context: OperationContext,
): Promise<OperationOutcome<unknown>> {
  const { operation, request, run: info } = context.call;
  const run = (inner: OperationContext) => (operations[operation] as Operation<typeof operation>)(inner, request);
  try {
    const result = await (info.pythonProgram === undefined ? run(context) : runPythonOperation(context, run));
    const outcome = { result: taintResult(context, result) };
    assertPayloadFits(outcome, `The result of ${context.call.source}`);
    return outcome;
  } catch (error) {
    if (error instanceof OperationSuspended) return error.outcome;
    // These fail the activity itself, so Temporal retries it and the run spends none of its own attempts.
    if (error instanceof StoreUnavailable || error === context.signals.interrupted.reason) throw error;
    if (error instanceof EvercrewError && error.code === 'store_sealed') return { refused: error.message };
    const failure = taintFailure(context, toFailure(error));
    return { failure: error instanceof EvercrewError ? { ...failure, nonRetryable: true } : failure };
  }
}
