// Stands in for a tenant's bank and ledger: whatever either is asked to do becomes a line of books/<tenant>.jsonl.
import { appendFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NonRetryableError } from 'evercrew';

const folder = join(process.env.INVOICES_FOLDER || fileURLToPath(new URL('.', import.meta.url)), 'books');

const ACCOUNTS = new Map([
  ['acme', ['6100', '6200']],
  ['globex', ['6100', '7000']],
]);

export interface Books {
  /** The accounts that the tenant's ledger has. */
  accounts: string[];
  record(action: 'pay' | 'refund' | 'post' | 'reverse', details: object): Promise<void>;
}

export function openBooks(tenant = ''): Books {
  const accounts = ACCOUNTS.get(tenant);
  if (!accounts) throw new NonRetryableError('Start the run with --tenant acme or --tenant globex.');
  return {
    accounts,
    async record(action, details) {
      await mkdir(folder, { recursive: true });
      await appendFile(join(folder, `${tenant}.jsonl`), `${JSON.stringify({ action, ...details })}\n`);
    },
  };
}
