// Finds the keys that a run's content may have picked up, as when a tool returns its own configuration.

import type { Json } from '../../json/json.js';
import { createTextReplacer, mapScalars } from './replace-values.js';

export const SECRET_PLACEHOLDER = 'redacted-key';
const SECRET_VARIABLE = /(^|_)(KEYS?|TOKEN|SECRET|PASSWORD|PASS|CREDENTIALS?)($|_)/i;
const MIN_SECRET_LENGTH = 8;
const KEY_PATTERNS = [
  /-----BEGIN [A-Z ]*PRIVATE KEY-----[\w\s+/=\\:,-]*?-----END [A-Z ]*PRIVATE KEY-----/g,
  /\b(?:sk-|[sr]k_(?:live|test)_|whsec_|evk_|gh[pousr]_|github_pat_|xox[abprs]-|gsk_|hf_|AIza)[\w+/=-]{20,}/g,
  /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/g,
  /\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}/g,
  /(?<=\bBearer )[\w.~+/=-]{16,}/g,
  /(?<=:\/\/[^\s:/@]{1,100}:)[^\s/@"]{1,200}(?=@)/g,
];

/** The values of the variables whose names say that they are secret. */
export function listSecretVariables(environment: Record<string, string | undefined>): string[] {
  return Object.entries(environment)
    .flatMap(([name, value = '']) =>
      SECRET_VARIABLE.test(name) ? [value.trim(), ...value.split(/[\s,]+/).filter((part) => part.length >= 32)] : [],
    )
    .filter((value) => value.length >= MIN_SECRET_LENGTH);
}

/** Replaces whatever has the form of a well-known kind of key, or of a password in a URL. */
export const replaceKeys = (text: string): string =>
  KEY_PATTERNS.reduce((rest, pattern) => rest.replace(pattern, SECRET_PLACEHOLDER), text);

/** The keys to look for in other texts too. A password such as `pass` or `postgres` is an ordinary word there. */
export const findKeys = (text: string): string[] =>
  KEY_PATTERNS.flatMap((pattern) => text.match(pattern) ?? []).filter((key) => !/^([a-z]{1,11}|.{1,5})$/i.test(key));

/** Returns a JSON value with its keys replaced as in a recording. */
export type HideKeys = <Value>(value: Value) => Value;

export function createKeyHider(environment: NodeJS.ProcessEnv): HideKeys {
  const secrets = listSecretVariables(environment).map((secret) => [secret, SECRET_PLACEHOLDER] as const);
  const replaceSecrets = createTextReplacer(new Map(secrets));
  return <Value>(value: Value) =>
    mapScalars(value as Json, (text) => replaceKeys(replaceSecrets(text)), Number) as Value;
}
