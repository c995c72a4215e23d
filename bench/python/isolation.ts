// The projects call outside services, so the benchmark runs in a network namespace that has nothing but loopback.
import { spawnSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { fileURLToPath } from 'node:url';

const JITI = fileURLToPath(new URL('../../node_modules/jiti/lib/jiti-cli.mjs', import.meta.url));
const MARKER = 'BENCH_PYTHON_ISOLATED';

/** Runs `script` again in a new namespace and exits with its code. Returns only inside that namespace. */
export function isolateNetwork(script: string, env: Record<string, string>): void {
  if (process.env[MARKER]) {
    const names = Object.keys(networkInterfaces()).join(', ');
    if (names !== 'lo') throw new Error(`The only network interface must be lo, but there are: ${names}.`);
    return;
  }
  const flags = process.getuid?.() === 0 ? ['--net'] : ['--net', '--map-root-user'];
  const command = [process.execPath, JITI, script, ...process.argv.slice(2)];
  const { status, error } = spawnSync(
    'unshare',
    [...flags, 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...command],
    {
      stdio: 'inherit',
      env: { ...process.env, ...env, [MARKER]: '1' },
    },
  );
  if (error) throw new Error('This benchmark runs only on Linux, with `unshare` and `ip`.', { cause: error });
  process.exit(status ?? 1);
}
