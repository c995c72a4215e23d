// Finds the project that `--project` points at, and imports its config file with jiti, which compiles TypeScript.
import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Jiti } from 'jiti';
import { hasCrewFiles } from '../../define/crewai/readers/find-crew-files.js';
import type { Project } from '../../define/project.js';
import { EvercrewError } from '../../errors.js';
import { isRecord } from '../../json/json.js';
import { describeThrown } from './describe-thrown.js';

const CONFIG_FILE_NAMES = ['ts', 'mts', 'js', 'mjs'].map((extension) => `evercrew.config.${extension}`);

export interface ProjectLocation {
  folder: string;
  /** The path of the config file, if there is one. */
  config: string | undefined;
  /** True if the folder has CrewAI's files and no config file. */
  crewai: boolean;
  /** The value of `--python`. The project is then the folder's Python program, whatever else the folder has. */
  python?: string | true;
}

/** `target` is a config file, its folder, or the folder of a CrewAI project. */
export function locateProject(target = '.', python?: string | true): ProjectLocation {
  const path = resolve(target);
  if (!existsSync(path)) throw new EvercrewError('no_project', `There is nothing at ${path}. Check --project.`);
  if (python !== undefined) {
    if (statSync(path).isDirectory()) return { folder: path, config: undefined, crewai: false, python };
    throw new EvercrewError(
      'no_project',
      `With --python, --project is the project's folder. To choose a file in it, set "entry" in evercrew.yaml.`,
    );
  }
  if (statSync(path).isDirectory()) {
    const config = CONFIG_FILE_NAMES.map((name) => join(path, name)).find((file) => existsSync(file));
    return { folder: path, config, crewai: config === undefined && hasCrewFiles(path) };
  }
  if (/\.[cm]?[jt]s$/.test(path)) return { folder: dirname(path), config: path, crewai: false };
  if (/\.(jsonc?|ya?ml|py)$/.test(path) && hasCrewFiles(dirname(path))) {
    return { folder: dirname(path), config: undefined, crewai: true };
  }
  throw new EvercrewError(
    'no_project',
    `${path} is not TypeScript or JavaScript. Give --project a config file, its folder, or a CrewAI project's folder.`,
  );
}

export async function loadProject({ folder, config, python }: ProjectLocation): Promise<Project> {
  if (python !== undefined)
    return (await import('../../define/python/load-python-project.js')).loadPythonProject(folder, python);
  if (config === undefined) {
    const message = `There is no evercrew.config.ts in ${folder}. Make a project with "evercrew init", or point --project at one, or at a CrewAI project (crew.jsonc, or agents.yaml and tasks.yaml). For a Python program, add --python.`;
    throw new EvercrewError('no_project', message);
  }
  const loaded = await importUserModule(config, { default: true });
  if (isRecord(loaded) && loaded.kind === 'project') return loaded as unknown as Project;
  throw new EvercrewError('no_project', `${config} must end with "export default project({ flows, crews })".`);
}

/** `path` is absolute. */
export async function importUserModule(path: string, options?: { default: true }): Promise<unknown> {
  const { createJiti } = await import('jiti');
  const alias = buildFallbackAliases(createJiti(path));
  const { jiti, warning } = createLoader((tsconfigPaths) => createJiti(path, { alias, tsconfigPaths }));
  return jiti.import(path, options).catch((cause: unknown) => {
    if (isRecord(cause) && cause.code === 'bad_definition') throw cause;
    throw new EvercrewError('project_load_failed', `Cannot load ${path}: ${describeThrown(cause)}${warning}`, {
      cause,
    });
  });
}

/** Lets a config file that has no node_modules of its own import this package and this package's copy of zod. */
function buildFallbackAliases(resolver: Jiti): Record<string, string> {
  const isUnresolvable = (name: string) => !resolver.esmResolve(name, { try: true });
  const resolveOwnFile = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));
  return {
    ...(isUnresolvable('zod') && { zod: dirname(fileURLToPath(import.meta.resolve('zod/package.json'))) }),
    ...(isUnresolvable('evercrew') && {
      'evercrew/client': resolveOwnFile('client.js'),
      'evercrew/http': resolveOwnFile('http.js'),
      'evercrew/worker': resolveOwnFile('worker.js'),
      'evercrew/testing': resolveOwnFile('testing/index.js'),
      'evercrew/tools': resolveOwnFile('tools/index.js'),
      evercrew: resolveOwnFile('index.js'),
    }),
  };
}

/**
 * Creates a loader that follows the `paths` of the nearest tsconfig.json. An unreadable tsconfig.json must not stop a
 * config that does not need it, so its error becomes a warning, which is shown only if the import fails.
 */
function createLoader(create: (tsconfigPaths: boolean) => Jiti): { jiti: Jiti; warning: string } {
  try {
    return { jiti: create(true), warning: '' };
  } catch (error) {
    return {
      jiti: create(false),
      warning: `\nThe "paths" of tsconfig.json were not used: ${(error as Error).message}`,
    };
  }
}
