// Calls the user's functions on a crew or a task: kickoff hooks, conditions, guardrails and callbacks. Each runs under
// a receipt, so a redelivery or a fork gets its recorded result.

import type { CallContext } from '../../define/call-context.js';
import { toCanonicalJson } from '../../json/json.js';
import type { TaskRecord } from '../../protocol/crew-plan.js';
import { DEFAULT_TIMEOUT_MS } from '../../protocol/policies.js';
import type { TaskOutput } from '../../protocol/run-types.js';
import { previewStored, type StoredValue } from '../../protocol/stored-value.js';
import { hashKey } from '../../security/hash.js';
import type { Store } from '../../store/store.js';
import type { OperationContext } from '../operation-context.js';
import { withReceipt } from '../receipts/with-receipt.js';
import { TaintedReads, watchRun } from '../taint/tainted-reads.js';
import { createCallContext, loadProjectContext } from '../user-code/create-call-context.js';

export interface CrewFunctionCall {
  /** Bound to the receipt's claim, so its artifacts are committed with the receipt. */
  context: OperationContext;
  /** The context for the user's function. Its reads of `run.input` are added to `reads`. */
  callContext: CallContext;
  reads: TaintedReads;
}

interface CrewFunctionOptions {
  /** Names the function in messages. */
  what: string;
  /** The text that the function looks at. It is part of the receipt's key, so a revised text is checked again. */
  subject?: StoredValue;
}

export async function callCrewFunction<Value>(
  context: OperationContext,
  { what, subject }: CrewFunctionOptions,
  work: (call: CrewFunctionCall) => Promise<Value>,
): Promise<Value> {
  const key = subject ? `${context.call.key}/${toCanonicalJson(previewStored(subject))}` : context.call.key;
  const options = { key, what, timeoutMs: DEFAULT_TIMEOUT_MS };
  const { value } = await withReceipt<Value>(context, options, async ({ context, signal }) => {
    const callContext = await createCallContext(context, hashKey(key), signal);
    const reads = new TaintedReads();
    reads.add((await loadProjectContext(context)).taint);
    const run = watchRun(context, reads, callContext.run);
    return work({ context, callContext: { ...callContext, run }, reads }).catch((error: unknown) => {
      throw reads.taintError(error);
    });
  });
  return value;
}

/** Fetches the artifacts of a task's record, which gives the output that the user's functions and results show. */
export async function loadTaskOutput({ artifacts }: Store, record: TaskRecord): Promise<TaskOutput> {
  const { name, agent, agents, cost, skipped = false } = record;
  const raw = await artifacts.fetchText(record.raw);
  const output = record.value ? await artifacts.fetch(record.value) : raw;
  const score = record.score && ((await artifacts.fetch(record.score)) as TaskOutput['score']);
  return { name, agent, raw, output, skipped, agents, cost, score };
}
