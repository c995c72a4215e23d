// Runs commands as a new user would: with an environment and a PATH that hold nothing from this checkout.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';

const CHECKOUT_VARIABLES =
  /^(TEMPORAL_|EVERCREW_|VITEST|MODEL$|NODE_(ENV|PATH)$|npm_(?!config_)|npm_config_local_prefix$)/;

export const env = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !CHECKOUT_VARIABLES.test(name))),
  PATH: process.env.PATH?.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  TEMPORAL_CLI_PATH: await findOrInstallTemporalCli({ onProgress: console.error }),
  // Child processes inherit the log level of `npm run -s`, which would hide the warnings that the tests look for.
  npm_config_loglevel: 'warn',
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  npm_config_update_notifier: 'false',
};

/** npm's warnings about the machine's own configuration are ignored. */
const isWarning = (line: string) => /\bwarn|Warning/.test(line) && !/Unknown (user|global|env) config/.test(line);

/** Runs a command, which must succeed. */
export async function runCommand(folder: string, program: string, ...args: string[]) {
  const child = spawn(program, args, { cwd: folder, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const captured = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (captured.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (captured.stderr += text));
  const code = await new Promise((resolve, reject) => child.on('close', resolve).on('error', reject));
  const all = captured.stdout + captured.stderr;
  if (code !== 0) throw new Error(`"${program} ${args.join(' ')}" in ${folder} ended with ${String(code)}:\n${all}`);
  return { ...captured, warnings: all.split('\n').filter(isWarning) };
}

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** Lists the installed packages by path, without those for other platforms, which are only in the lock file. */
export function listInstalledPackages(folder: string): [string, { version: string; hasInstallScript?: boolean }][] {
  const { packages } = readJson(folder, 'package-lock.json') as { packages: Record<string, { version: string }> };
  return Object.entries(packages).filter(([path]) => path !== '' && existsSync(join(folder, path)));
}
