import type { SpendLimits } from './policies.js';

/** The tokens and calls that models were used for. */
export interface Usage {
  /** Input tokens, including those read from a provider's cache. */
  inputTokens: number;
  /** Output tokens, including reasoning tokens. */
  outputTokens: number;
  /** Calls that a model answered, plus unanswered requests that the provider may have billed. */
  modelCalls: number;
}

export interface Spend {
  /** Model usage over the whole run. */
  usage: Usage;
  /** The cost in US dollars. Absent when the price of any model is unknown. */
  cost?: number;
}

/** Names a row of the store that adds up model usage. A run has one counter, and each child workflow adds its own. */
export interface SpendCounter {
  key: string;
  limits: SpendLimits;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, modelCalls: 0 };

export function addUsage(a: Usage | undefined, b: Usage): Usage {
  return {
    inputTokens: (a?.inputTokens ?? 0) + b.inputTokens,
    outputTokens: (a?.outputTokens ?? 0) + b.outputTokens,
    modelCalls: (a?.modelCalls ?? 0) + b.modelCalls,
  };
}

export const USAGE_DIMENSIONS = ['tenant', 'day', 'name', 'model'] as const;
/** What usage can be grouped by. A `day` is in UTC, and `name` is that of the run's flow, crew or agent. */
export type UsageDimension = (typeof USAGE_DIMENSIONS)[number];

/** The usage of one group. It has a field for each dimension that was asked for. */
export type UsageGroup = Partial<Record<UsageDimension, string>> & Spend;

/** What `client.usage()` returns: the totals, and their parts. */
export interface UsageReport extends Spend {
  /** The totals by the dimensions in `by`, sorted by them. Empty without `by`. */
  groups: UsageGroup[];
}

/** The times are in epoch milliseconds. */
export interface UsageQuery {
  tenant?: string;
  since?: number;
  until?: number;
  by: UsageDimension[];
}
