// Stands in for a tenant's bank and ledger: whatever either is asked to do becomes a line of books/<tenant>.jsonl.
import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const folder = join(process.env.INVOICES_FOLDER || fileURLToPath(new URL('.', import.meta.url)), 'books');

export interface Books {
  /** The accounts that the tenant's ledger has. */
  accounts: string[];
  record(action: 'pay' | 'refund' | 'post' | 'reverse', details: object): Promise<void>;
}

export function openBooks(tenant = 'default'): Books {
  const file = join(folder, `${encodeURIComponent(tenant)}.jsonl`);
  return {
    accounts: ['6100', '6200'],
    async record(action, details) {
      await mkdir(folder, { recursive: true });
      await appendFile(file, `${JSON.stringify({ action, ...details })}\n`);
    },
  };
}
