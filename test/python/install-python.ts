// Makes the virtual environments of `npm run test:python`: one for each supported CrewAI, and one for the checks.
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const CREWAI_VERSIONS = ['0.130.0', '1.15.30'];

const CACHE =
  process.env.PYTHON_TEST_CACHE || fileURLToPath(new URL('../../node_modules/.cache/python', import.meta.url));
const CHECKS = ['uv', 'ruff==0.17.8', 'mypy==2.5.0'];

export const findProgram = (environment: string, name = 'python') => join(CACHE, environment, 'bin', name);

function install(environment: string, packages: string[], installer: (python: string) => string[]) {
  const marker = join(CACHE, environment, 'installed');
  if (existsSync(marker) && readFileSync(marker, 'utf8') === packages.join()) return;
  console.error(`Installing ${packages.join(', ')}. It needs Python 3.10 to 3.13, as python3 or in PYTHON.`);
  rmSync(join(CACHE, environment), { recursive: true, force: true });
  execFileSync(process.env.PYTHON || 'python3', ['-m', 'venv', join(CACHE, environment)], { stdio: 'inherit' });
  const [program, ...args] = installer(findProgram(environment));
  execFileSync(program!, [...args, '--quiet', ...packages], { stdio: 'inherit' });
  writeFileSync(marker, packages.join());
}

export default function setup() {
  install('checks', CHECKS, (python) => [python, '-m', 'pip', 'install']);
  const withUv = (python: string) => [
    findProgram('checks', 'uv'),
    'pip',
    'install',
    '--system-certs',
    '--python',
    python,
  ];
  for (const version of CREWAI_VERSIONS) install(version, [`crewai[tools]==${version}`], withUv);
}
