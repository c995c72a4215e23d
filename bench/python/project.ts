// Reads how a CrewAI project starts, and which CrewAI it asks for.
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';

export interface Interpreter {
  path: string;
  /** The version of CrewAI that it has. */
  version: string;
}

/** Also imports CrewAI, so that no measured run pays for compiling it. */
export function inspectInterpreter(path: string, env: NodeJS.ProcessEnv): Interpreter {
  const program = 'import crewai; print(crewai.__version__)';
  const python = path.includes('/') ? resolve(path) : path;
  return { path: python, version: execFileSync(python, ['-c', program], { encoding: 'utf8', env }).trim() };
}

/** Puts first the interpreters whose major version of CrewAI is the one that the project pins. */
export function orderByPin(project: string, interpreters: Interpreter[]): Interpreter[] {
  const major = /["']crewai(?:\[[^\]]*\])?\s*(?:==|>=|~=)\s*(\d+)/.exec(readPyproject(project))?.[1];
  const matches = ({ version }: Interpreter) => Number(version.split('.')[0] === major);
  return interpreters.toSorted((a, b) => matches(b) - matches(a));
}

/** Returns the interpreter's arguments for the project's script, or else for its `main.py`. */
export function findEntryArguments(project: string): string[] {
  const section = /^\[project\.scripts\]([\s\S]*?)(?=^\[|(?![\s\S]))/m.exec(readPyproject(project))?.[1] ?? '';
  const scripts = [...section.matchAll(/^["']?([\w-]+)["']?\s*=\s*["']([\w.]+):(\w+)/gm)];
  const preferred = ['run_crew', 'run-crew', 'kickoff'].flatMap((name) => scripts.filter((each) => each[1] === name));
  const [, , module, name] = preferred[0] ?? scripts[0] ?? [];
  if (module) return ['-c', `from ${module} import ${name}; ${name}()`];

  const main = readdirSync(project, { recursive: true, encoding: 'utf8' })
    .filter((path) => basename(path) === 'main.py' && !path.startsWith('.'))
    .sort((a, b) => a.length - b.length)[0];
  if (!main) throw new Error('It has no script in pyproject.toml, and no main.py.');
  const mainModule = main.replace(/^src\/|\.py$/g, '').replaceAll('/', '.');
  const source = readFileSync(join(project, main), 'utf8');
  // CrewAI's template defines `run` or `kickoff` and leaves the call to a script.
  const uncalled = source.includes('__main__') ? undefined : /^def (run|kickoff)\(/m.exec(source)?.[1];
  return uncalled ? ['-c', `from ${mainModule} import ${uncalled}; ${uncalled}()`] : ['-m', mainModule];
}

function readPyproject(project: string): string {
  const path = join(project, 'pyproject.toml');
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}
