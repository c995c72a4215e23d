import { execFile } from 'node:child_process';
import { existsSync, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { EvercrewError } from '../../errors.js';

const IN_ENVIRONMENT = process.platform === 'win32' ? 'Scripts/python.exe' : 'bin/python';

/**
 * Resolves the value of `--python`: an interpreter, a virtual environment, a command, or `true` to look for one. A link is
 * not followed, because its place is what selects the virtual environment.
 */
export async function findInterpreter(folder: string, given: string | true): Promise<string> {
  if (given !== true) {
    const path = [resolve(given), resolve(folder, given)].find((candidate) => existsSync(candidate));
    const isCommand = basename(given) === given && !(path && existsSync(join(path, IN_ENVIRONMENT)));
    if (isCommand) return given;
    if (!path) throw new EvercrewError('python_not_found', `There is nothing at ${resolve(given)}. Check --python.`);
    return statSync(path).isDirectory() ? join(path, IN_ENVIRONMENT) : path;
  }
  const environments = [join(folder, '.venv'), join(folder, 'venv'), process.env.VIRTUAL_ENV];
  const found = environments.map((root) => root && join(root, IN_ENVIRONMENT)).find((path) => path && existsSync(path));
  return found ?? askUv(folder);
}

/** `uv run` makes the project's environment if it is missing, as `crewai run` does. */
async function askUv(folder: string): Promise<string> {
  const remedy = 'Give --python the interpreter in which CrewAI is installed.';
  if (!existsSync(join(folder, 'pyproject.toml')))
    throw new EvercrewError('python_not_found', `${folder} has no .venv and no pyproject.toml. ${remedy}`);
  try {
    const program = ['run', 'python', '-c', 'import sys; print(sys.executable)'];
    return (await promisify(execFile)('uv', program, { cwd: folder })).stdout.trim();
  } catch (cause) {
    const { code, stderr } = cause as { code?: unknown; stderr?: string };
    const problem = code === 'ENOENT' ? 'uv is not installed.' : `uv could not make one:\n${stderr?.trim()}\n`;
    throw new EvercrewError('python_not_found', `${folder} has no .venv, and ${problem} ${remedy}`, { cause });
  }
}
