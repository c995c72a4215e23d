import { randomBytes } from 'node:crypto';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { EvercrewError } from '../../errors.js';
import { createApproverKey } from '../../security/approvals/signing-keys.js';
import { createEncryptionKey, KEYS_VARIABLE } from '../../security/encryption/encryption-codec.js';
import type { ApiKeyOptions } from '../api-keys.js';
import { createUsageError } from '../arguments/usage-error.js';
import type { Session } from '../session.js';

export default async function handleKeys(
  session: Session,
  [kind]: [string],
  options: ApiKeyOptions & { out?: string },
): Promise<void> {
  const { output } = session;
  const { out, name, role, tenant, list, revoke } = options;
  if (!['approver', 'encryption', 'api', 'webhook'].includes(kind))
    throw createUsageError('The kinds of key are "approver", "encryption", "api" and "webhook".');
  if (kind !== 'approver' && out !== undefined)
    throw createUsageError('This kind of key is printed. --out is for "approver".');
  if (kind === 'api') return (await import('../api-keys.js')).manageApiKeys(session, options);
  if ((name ?? role ?? tenant ?? list ?? revoke) !== undefined)
    throw createUsageError('--name, --role, --tenant, --list and --revoke are for "api".');
  if (kind === 'approver') {
    const file = resolve(out ?? 'approver.key');
    const { publicKey, privateKey } = createApproverKey();
    await writePrivateKeyFile(file, privateKey);
    output.printNote(`The private key is in ${file}. Keep it out of Git and away from the workers.`);
    output.printNote('List the public key in project({ approvers: [{ name, publicKey, roles }] }):');
    output.print(publicKey);
    return output.printJson({ publicKey, file });
  }
  const key = kind === 'webhook' ? `whsec_${randomBytes(32).toString('base64')}` : createEncryptionKey();
  output.printNote(
    kind === 'webhook'
      ? 'Use this as the "secret" of a webhook, and give it to the receiver.'
      : `Put this key in ${KEYS_VARIABLE} for every worker and client. Without it, their data is lost.`,
  );
  output.print(key);
  output.printJson({ key });
}

async function writePrivateKeyFile(file: string, content: string): Promise<void> {
  try {
    await mkdir(dirname(file), { recursive: true, mode: 0o700 });
    await writeFile(file, content, { flag: 'wx', mode: 0o600, flush: true });
  } catch (cause) {
    const { code, message } = cause as NodeJS.ErrnoException;
    const problem = code === 'EEXIST' ? 'it exists, and a key is never replaced' : message;
    throw new EvercrewError('key_not_written', `Cannot write ${file}: ${problem}. Give another --out.`, { cause });
  }
}
