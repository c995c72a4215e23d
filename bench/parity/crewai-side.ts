import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, open, readFile, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { NO_REPORTING } from '../../dist/define/python/bridge-process.js';
import type { Observed } from './case.js';
import type { FlowCase } from './cases/flows.js';
import { type CrewCase, fillDefaults } from './crew-case.js';

const SOURCES = fileURLToPath(new URL('python', import.meta.url));
const TIME_LIMIT_MS = 10 * 60_000;

/** CrewAI runs with the bridge's settings, and with OpenTelemetry off as well. */
export const BENCHMARK_ENV = { ...NO_REPORTING, OTEL_SDK_DISABLED: 'true' };

/** Finds or makes a virtual environment with the pinned CrewAI. One that `PARITY_VENV` names is never changed. */
export async function installCrewai(): Promise<{ python: string; version: string }> {
  const requirements = join(SOURCES, 'requirements.txt');
  const version = (await readFile(requirements, 'utf8')).trim().replace('crewai==', '');
  const given = process.env.PARITY_VENV;
  const venv = resolve(given || join(SOURCES, '.venv'));
  const python = join(venv, process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python');
  if (existsSync(python) && installedVersion(python) === version) return { python, version };
  if (given) throw new Error(`PARITY_VENV: ${venv} has no crewai ${version}. Install it there, or unset the variable.`);

  console.error(`Installing crewai ${version} into ${venv}. It needs Python 3.10 to 3.13, as python3 or in PYTHON.`);
  execFileSync(process.env.PYTHON || 'python3', ['-m', 'venv', '--clear', venv], { stdio: 'inherit' });
  execFileSync(python, ['-m', 'pip', 'install', '--quiet', '--no-compile', '-r', requirements], { stdio: 'inherit' });
  return { python, version };
}

function installedVersion(python: string): string {
  const program = 'from importlib.metadata import distributions as d; print(*(p.version for p in d(name="crewai")))';
  return execFileSync(python, ['-c', program], { encoding: 'utf8' }).trim();
}

/** Runs every case in one Python process, whose home is `folder` and which inherits no keys or settings. */
export async function runOnCrewai(
  flows: FlowCase[],
  crews: CrewCase[],
  { python, folder, modelEnv }: { python: string; folder: string; modelEnv: Record<string, string> },
): Promise<Record<string, Observed>> {
  await mkdir(folder, { recursive: true });
  const cases = {
    flows: flows.map(({ name }) => name),
    crews: Object.fromEntries(crews.map(({ name, crew }) => [name, fillDefaults(crew)])),
  };
  await writeFile(join(folder, 'cases.json'), JSON.stringify(cases));

  const log = await open(join(folder, 'log.txt'), 'w');
  const { PATH, SYSTEMROOT } = process.env;
  const child = spawn(python, [join(SOURCES, 'main.py'), 'cases.json', 'observed.json'], {
    cwd: folder,
    env: { PATH, SYSTEMROOT, HOME: folder, USERPROFILE: folder, PYTHONUTF8: '1', ...BENCHMARK_ENV, ...modelEnv },
    stdio: ['ignore', log.fd, log.fd],
    timeout: TIME_LIMIT_MS,
  });
  const [code, signal] = await once(child, 'exit').finally(() => log.close());
  if (code !== 0) {
    const tail = (await readFile(join(folder, 'log.txt'), 'utf8')).slice(-3000);
    throw new Error(`CrewAI's process ended with ${signal ?? code}:\n${tail}`);
  }
  return JSON.parse(await readFile(join(folder, 'observed.json'), 'utf8'));
}
