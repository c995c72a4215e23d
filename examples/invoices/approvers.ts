import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Approver } from 'evercrew';
import { createApproverKey } from 'evercrew/client';

const folder = join(process.env.INVOICES_FOLDER || fileURLToPath(new URL('.', import.meta.url)), 'keys');

/**
 * Makes an approver's keys on first use, in a folder that Git ignores. In a real project each person runs
 * "evercrew keys approver" and keeps the private key, and the config lists only the public one.
 */
export function createDemoApprover(
  name: string,
  rights: Pick<Approver, 'roles' | 'tenants' | 'signsForCallers'>,
): Approver {
  const publicFile = join(folder, `${name}.pub`);
  if (!existsSync(publicFile)) {
    const { publicKey, privateKey } = createApproverKey();
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${name}.key`), privateKey, { mode: 0o600 });
    writeFileSync(publicFile, publicKey);
  }
  return { name, publicKey: readFileSync(publicFile, 'utf8'), ...rights };
}
