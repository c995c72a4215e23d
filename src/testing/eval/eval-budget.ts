// One cost limit over all the runs and judges of an eval. The eval's store holds nothing else, so its usage is the
// spend, also after a restart. A call that is refused leaves its run open, so that a higher limit lets the run go on.

import type { ClientContext } from '../../client/client-context.js';
import { readUsage } from '../../client/read-usage.js';
import type { Project } from '../../define/project.js';
import { EvercrewError } from '../../errors.js';
import { calculateCost } from '../../models/prices.js';
import type { Usage } from '../../protocol/usage.js';

const DEFAULT_BUDGET_DOLLARS = 5;

export interface EvalSpend {
  usage: Usage;
  /** In US dollars, without the models in `unpricedModels`. */
  cost: number;
  unpricedModels: string[];
}

/** A run, or the judge of one, cannot go on within the budget. */
export class BudgetSpent extends Error {}

export class EvalBudget {
  readonly limit: number;
  readonly #refusedRuns = new Set<string>();
  #priceError: EvercrewError | undefined;

  /** A limit that the user has named must hold, so it allows no model whose price is unknown. */
  constructor(
    private readonly getContext: () => ClientContext,
    private readonly prices: Project['prices'],
    private readonly namedLimit: number | undefined,
  ) {
    this.limit = namedLimit ?? DEFAULT_BUDGET_DOLLARS;
  }

  async readSpend(): Promise<EvalSpend> {
    const { usage, groups } = await readUsage(this.getContext(), { by: 'model' });
    return {
      usage,
      cost: groups.reduce((sum, { cost = 0 }) => sum + cost, 0),
      unpricedModels: groups.flatMap(({ cost, model = '' }) => (cost === undefined && !isFree(model) ? model : [])),
    };
  }

  async isSpent(): Promise<boolean> {
    return (await this.readSpend()).cost >= this.limit;
  }

  readonly refuseModelCall = async (model: string, runId: string): Promise<string | undefined> => {
    if (this.namedLimit !== undefined && !(await this.#hasPrice(model))) {
      const message = `The eval has a budget, and the price of ${model} is unknown. Add it to project({ prices }), or leave out --budget.`;
      this.#priceError ??= new EvercrewError('price_unknown', message);
      return message;
    }
    if (!(await this.isSpent())) return undefined;
    this.#refusedRuns.add(runId);
    return "The eval's budget is spent.";
  };

  throwIfRefused(runId: string): void {
    if (this.#priceError) throw this.#priceError;
    if (this.#refusedRuns.has(runId)) throw new BudgetSpent();
  }

  async #hasPrice(model: string): Promise<boolean> {
    const tokens = { inputTokens: 1, outputTokens: 1 };
    return isFree(model) || (await calculateCost(model, tokens, this.prices ?? {})) !== undefined;
  }
}

const isFree = (model: string): boolean => model.startsWith('scripted/');
