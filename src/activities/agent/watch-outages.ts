// Shares what one turn learns about a model's outage with the other turns on its worker. An agent that has a fallback
// model then switches at once, and does not wait out `retryFor` again in every conversation.

import type { ModelFailure } from '../../models/model-types.js';
import { OutageTracker } from '../../models/outage-tracker.js';
import type { TurnRequest } from '../../protocol/operation-payloads.js';
import type { OperationContext, WorkerEnvironment } from '../operation-context.js';
import { type ResolvedAgent, selectModel } from './resolve-agent.js';

const outagesByWorker = new WeakMap<WorkerEnvironment, OutageTracker>();

export interface OutageWatch {
  /** If the primary model is known to be down, returns the failure to report without sending a request. */
  findKnownOutage(): ModelFailure | undefined;
  /** Returns the failure to report to the workflow. */
  recordFailure(failure: ModelFailure): ModelFailure;
  recordSuccess(): void;
}

export function watchOutages(context: OperationContext, resolved: ResolvedAgent, turn: TurnRequest): OutageWatch {
  const { clock } = context.worker.store;
  const outages = outagesByWorker.get(context.worker) ?? new OutageTracker(() => clock.now());
  outagesByWorker.set(context.worker, outages);
  // A function may give each tenant another model or key, so one tenant's outage says nothing about another's.
  const [primary, fallback] = [false, true].map((useFallback) => {
    const llm = selectModel(context, resolved, turn.seat, useFallback);
    return typeof llm === 'function' ? undefined : llm;
  });
  const current = turn.fallback ? fallback : primary;
  // The run's plan and the deployed agent must both have a fallback. Under `--model` the two models are the same.
  const fallbackAfterMs = primary === fallback ? undefined : turn.fallbackAfterMs;
  const hasFallback = primary !== undefined && fallbackAfterMs !== undefined;
  return {
    findKnownOutage() {
      if (!hasFallback) return undefined;
      if (turn.outage) outages.recordOutage(primary, turn.outage as ModelFailure['code'], fallbackAfterMs);
      return turn.fallback ? undefined : outages.failFast(primary, fallbackAfterMs);
    },
    recordFailure(failure) {
      if (!hasFallback) return failure;
      if (!turn.fallback) return outages.recordFailure(primary, failure, fallbackAfterMs);
      // The fallback is failing too, so a new conversation should try the primary model again.
      if (failure.code !== 'model_context_full') outages.clearOutage(primary);
      return failure;
    },
    recordSuccess() {
      if (current !== undefined) outages.clearOutage(current);
    },
  };
}
