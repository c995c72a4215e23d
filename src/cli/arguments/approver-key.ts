import { readText } from '../../io/files/read-text.js';
import { parsePrivateKey } from '../../security/approvals/signing-keys.js';

/** Loads the private key in the file that `--key` names, or else the variable: a path or the PEM text. */
export async function loadApproverKey(
  file: string | undefined,
  variable = 'EVERCREW_APPROVER_KEY',
): Promise<string | undefined> {
  const pathOrKey = file ?? (process.env[variable]?.trim() || undefined);
  if (pathOrKey === undefined) return undefined;
  const isKey = pathOrKey.includes('-----');
  const key = isKey ? pathOrKey : await readText(pathOrKey);
  // Parsing now reports a bad key before a server is started.
  parsePrivateKey(key, isKey ? 'The key' : `The file ${pathOrKey}`);
  return key;
}
