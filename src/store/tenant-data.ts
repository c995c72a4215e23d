// Deletes what the store holds of a tenant apart from its runs and memories: the things that outlive a run.

import { isRecord } from '../json/json.js';
import { hashKey } from '../security/hash.js';
import type { Database } from './database/database.js';
import { DISCARDED, type Pruning } from './pruning.js';
import { formatBusinessKey } from './receipt-keys.js';
import type { EffectRecord } from './receipt-types.js';
import type { StoreCipher } from './store-cipher.js';

const RECEIPTS_PER_READ = 500;

interface BusinessReceipt {
  rowKey: string;
  effect: EffectRecord;
  /** The row key of the artifact that holds the result, if one does. */
  artifact?: string;
}

export class TenantData {
  constructor(
    private readonly database: Database,
    private readonly cipher: StoreCipher,
    private readonly pruning: Pruning,
  ) {}

  /** The value that a tenant has in the `tenant` column of its runs. */
  getKey(tenant: string): string {
    return this.cipher.toTenantKey(tenant);
  }

  /** Returns the numbers of uploads and of receipts under business keys. */
  async remove(tenant: string, dryRun: boolean): Promise<{ uploads: number; businessKeys: number }> {
    const tenantKey = this.getKey(tenant);
    const businessKeys = await this.#removeBusinessReceipts(tenant, dryRun);
    const uploads = await this.pruning.removeUploads(['tenant = ?', tenantKey], dryRun);
    // The saved pages of a long read belong to no run. A client that misses one reads again.
    if (!dryRun)
      await this.database.write([['DELETE FROM model_usage WHERE tenant = ?', tenantKey], ['DELETE FROM read_pages']]);
    return { uploads, businessKeys };
  }

  /** No column names a receipt's tenant, so each key is derived anew and compared. */
  async #removeBusinessReceipts(tenant: string, dryRun: boolean): Promise<number> {
    const owned = new Set<string>();
    for await (const { effect } of this.#listBusinessReceipts()) {
      const getKey = (generation: number) =>
        hashKey(formatBusinessKey(tenant, effect.tool, effect.resource ?? '', generation));
      if (effect.key !== getKey(1)) continue;
      for (let generation = 1; await this.#exists(getKey(generation)); generation++)
        owned.add(this.cipher.toRowKey(getKey(generation)));
    }
    if (dryRun || owned.size === 0) return owned.size;

    const [ownArtifacts, otherArtifacts] = [new Set<string>(), new Set<string>()];
    for await (const { rowKey, artifact } of this.#listBusinessReceipts())
      if (artifact) (owned.has(rowKey) ? ownArtifacts : otherArtifacts).add(artifact);
    const artifacts = [...ownArtifacts].filter((key) => !otherArtifacts.has(key));
    const isPermanentHold = "digest IN ? AND run = ''";
    await this.database.write(
      [
        ['DELETE FROM receipts WHERE key IN ?', [...owned]],
        [
          `INSERT INTO holds SELECT digest, ? FROM holds WHERE ${isPermanentHold} ON CONFLICT DO NOTHING`,
          DISCARDED,
          artifacts,
        ],
        [`DELETE FROM holds WHERE ${isPermanentHold}`, artifacts],
      ],
      { noTimeout: true },
    );
    return owned.size;
  }

  async #exists(idempotencyKey: string): Promise<boolean> {
    return (
      (await this.database.read('SELECT 1 FROM receipts WHERE key = ?', this.cipher.toRowKey(idempotencyKey))).length >
      0
    );
  }

  async *#listBusinessReceipts(): AsyncGenerator<BusinessReceipt> {
    const sql = `SELECT key, effect, body FROM receipts WHERE lasting = 1 AND key > ? ORDER BY key LIMIT ${RECEIPTS_PER_READ}`;
    for (let after: string | undefined = ''; after !== undefined; ) {
      const rows: { key: string; effect: string; body: string | null }[] = await this.database.read(sql, after);
      for (const { key: rowKey, effect, body } of rows) {
        const result: unknown = await this.cipher.decrypt(body ?? 'null');
        const artifact =
          isRecord(result) && typeof result.artifact === 'string' ? this.cipher.toRowKey(result.artifact) : undefined;
        yield { rowKey, effect: await this.cipher.decrypt<EffectRecord>(effect), artifact };
      }
      after = rows.at(-1)?.key;
    }
  }
}
