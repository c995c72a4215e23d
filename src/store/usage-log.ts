// Model usage by tenant, minute, flow or crew, and model. Unlike a run's spend counters it is not pruned with the run,
// because bills and tenants' cost limits are based on it.

import type { TokenCount } from '../models/model-types.js';
import type { Spend, UsageDimension, UsageGroup, UsageQuery, UsageReport } from '../protocol/usage.js';
import { hashKey } from '../security/hash.js';
import type { Database, SqlStatement } from './database/database.js';
import type { StoreCipher } from './store-cipher.js';

const MINUTE_MS = 60_000;
const MINUTES_PER_DAY = 1440;

export interface UsageSeries {
  tenant?: string;
  /** The name of the root's flow or crew. */
  name: string;
  model: string;
}

interface Totals {
  calls: number;
  input_tokens: number;
  output_tokens: number;
  cost: number;
  unpriced: number;
}

const SUMS = ['calls', 'input_tokens', 'output_tokens', 'unpriced'].map(
  (column) => `CAST(SUM(${column}) AS BIGINT) AS ${column}`,
);

export class UsageLog {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
  ) {}

  /** Builds the statement that adds a reply. Negative amounts refund an estimate. */
  async buildAdd(
    series: UsageSeries,
    tokens: TokenCount,
    cost: number | undefined,
    calls: number,
  ): Promise<SqlStatement> {
    return [
      `INSERT INTO model_usage (tenant, minute, series, calls, input_tokens, output_tokens, cost, unpriced, body)
       VALUES (?, ${this.database.dialect.now} / ${MINUTE_MS}, ?, ?, ?, ?, ?, ?, ?)
       ON CONFLICT (tenant, minute, series) DO UPDATE SET calls = model_usage.calls + excluded.calls,
         input_tokens = model_usage.input_tokens + excluded.input_tokens,
         output_tokens = model_usage.output_tokens + excluded.output_tokens,
         cost = model_usage.cost + excluded.cost, unpriced = model_usage.unpriced + excluded.unpriced`,
      this.cipher.toTenantKey(series.tenant),
      this.cipher.toRowKey(hashKey(series.name, series.model)),
      calls,
      tokens.inputTokens,
      tokens.outputTokens,
      cost ?? 0,
      Number(cost === undefined),
      await this.cipher.encrypt(series),
    ];
  }

  /** The cost of a tenant's priced calls, from the start of the minute that holds `since`. */
  async sumCost(tenant: string, since: number): Promise<number> {
    const sql = 'SELECT SUM(cost) AS cost FROM model_usage WHERE tenant = ? AND minute >= ?';
    const values = [this.cipher.toTenantKey(tenant), Math.floor(since / MINUTE_MS)];
    return (await this.database.read<{ cost: number | null }>(sql, ...values))[0]?.cost ?? 0;
  }

  async report({ tenant, since = 0, until = Number.MAX_SAFE_INTEGER, by }: UsageQuery): Promise<UsageReport> {
    const rows = await this.database.read<Totals & { day: number; body: string }>(
      `SELECT minute / ${MINUTES_PER_DAY} AS day, MIN(body) AS body, SUM(cost) AS cost, ${SUMS.join(', ')}
       FROM model_usage WHERE minute >= ? AND minute < ? ${tenant === undefined ? '' : 'AND tenant = ?'}
       GROUP BY tenant, series, minute / ${MINUTES_PER_DAY}`,
      Math.floor(since / MINUTE_MS),
      Math.floor(until / MINUTE_MS),
      ...(tenant === undefined ? [] : [this.cipher.toTenantKey(tenant)]),
    );
    const groups = new Map<string, { labels: Partial<Record<UsageDimension, string>>; rows: Totals[] }>();
    for (const row of by.length > 0 ? rows : []) {
      const day = new Date(row.day * MINUTES_PER_DAY * MINUTE_MS).toISOString().slice(0, 10);
      const all = { ...(await this.cipher.decrypt<UsageSeries>(row.body)), day };
      const key = by.map((dimension) => all[dimension] ?? '').join('\0');
      const group = groups.get(key) ?? {
        labels: Object.fromEntries(by.map((name) => [name, all[name]])),
        rows: [] as Totals[],
      };
      group.rows.push(row);
      groups.set(key, group);
    }
    const sorted = [...groups].sort(([a], [b]) => (a < b ? -1 : 1));
    return {
      ...sumTotals(rows),
      groups: sorted.map(([, group]): UsageGroup => ({ ...group.labels, ...sumTotals(group.rows) })),
    };
  }
}

function sumTotals(rows: Totals[]): Spend {
  const sum = (column: keyof Totals): number => rows.reduce((total, row) => total + row[column], 0);
  return {
    usage: { inputTokens: sum('input_tokens'), outputTokens: sum('output_tokens'), modelCalls: sum('calls') },
    cost: sum('unpriced') > 0 ? undefined : sum('cost'),
  };
}
