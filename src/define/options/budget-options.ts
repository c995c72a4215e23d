import { z } from 'zod';
import type { BudgetKind, BudgetPlan } from '../../protocol/policies.js';
import { is } from './check-options.js';
import { type Duration, toMs } from './duration.js';

/** Limits for a whole run. Child workflows, delegated work and retried attempts count towards them. */
export interface Budget {
  /** The time from the start of the run, including waits. Default: no limit. */
  time?: Duration;
  /**
   * The number of requests to a model, whether or not they were answered. Each continuation of a turn that Anthropic
   * has paused counts as one. Default: no limit.
   */
  modelCalls?: number;
  /** The number of input and output tokens together. Default: no limit. */
  tokens?: number;
  /** The cost in US dollars. With this limit, a model without a known price is an error. Default: no limit. */
  cost?: number;
}

/** A budget that can route the flow to a label when a limit is reached. */
export interface FlowBudget<Label extends string = string> extends Budget {
  /** The label to emit when a limit is reached, or one label for each limit. Default: the run fails. */
  onExceeded?: Label | Partial<Record<BudgetKind, Label>>;
}

const BUDGET_KINDS = ['time', 'modelCalls', 'tokens', 'cost'] as const;

export const budgetSchema = z
  .strictObject({ time: is.duration, modelCalls: is.count, tokens: is.count, cost: z.number().positive() })
  .partial();

export const flowBudgetSchema = budgetSchema.extend({
  onExceeded: z.union([z.string(), z.partialRecord(z.enum(BUDGET_KINDS), z.string())]).optional(),
});

export function planBudget(budget: FlowBudget | undefined): BudgetPlan | undefined {
  if (budget === undefined) return undefined;
  const { time, onExceeded = {}, ...limits } = budget;
  return {
    limits,
    timeMs: toMs(time),
    onExceeded:
      typeof onExceeded === 'string' ? Object.fromEntries(BUDGET_KINDS.map((kind) => [kind, onExceeded])) : onExceeded,
  };
}
