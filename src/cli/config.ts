import { existsSync, statSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { LoadedCrew } from '../crewai/load.js';
import { holdsCrews } from '../crewai/locate.js';
import type { Entry } from '../define/catalogue.js';
import type { Project } from '../define/project.js';
import { EvercrewError, quoted } from '../plan/failure.js';
import { isRecord } from '../plan/json.js';

const NAMES = ['ts', 'mts', 'js', 'mjs'].map((ending) => `evercrew.config.${ending}`);

export interface ProjectPlace {
  folder: string;
  config: string | undefined;
  /** There is no config file, but there are CrewAI's files. */
  crewai: boolean;
}

/** `given` is a config file, its folder, or the folder of a CrewAI project. */
export function locateProject(given = '.'): ProjectPlace {
  const path = resolve(given);
  if (!existsSync(path)) throw new EvercrewError('no_project', `There is nothing at ${path}. Check --project.`);
  if (statSync(path).isDirectory()) {
    const config = NAMES.map((name) => join(path, name)).find((file) => existsSync(file));
    return { folder: path, config, crewai: config === undefined && holdsCrews(path) };
  }
  if (/\.[cm]?[jt]s$/.test(path)) return { folder: dirname(path), config: path, crewai: false };
  if (/\.(jsonc?|ya?ml|py)$/.test(path) && holdsCrews(dirname(path))) {
    return { folder: dirname(path), config: undefined, crewai: true };
  }
  throw new EvercrewError(
    'no_project',
    `${path} is not TypeScript or JavaScript. Give --project a config file, its folder, or a CrewAI project's folder.`,
  );
}

export async function loadProject({ folder, config }: ProjectPlace): Promise<Project> {
  if (config === undefined) {
    const message = `There is no evercrew.config.ts in ${folder}. Write one that has "export default project({ ... })", or point --project at one, or at a CrewAI project (crew.jsonc, or agents.yaml and tasks.yaml).`;
    throw new EvercrewError('no_project', message);
  }
  const { createJiti } = await import('jiti');
  const finder = createJiti(config);
  const lacks = (name: string) => !finder.esmResolve(name, { try: true });
  const ours = (path: string) => fileURLToPath(new URL(`../${path}`, import.meta.url));
  // A lone config file with no node_modules of its own borrows ours.
  const alias = {
    ...(lacks('zod') && { zod: dirname(fileURLToPath(import.meta.resolve('zod/package.json'))) }),
    ...(lacks('evercrew') && {
      'evercrew/client': ours('client.js'),
      'evercrew/worker': ours('worker.js'),
      'evercrew/testing': ours('testing/index.js'),
      'evercrew/tools': ours('tools/index.js'),
      evercrew: ours('index.js'),
    }),
  };
  const loaded = await createJiti(config, { alias })
    .import(config, { default: true })
    .catch((error: unknown) => {
      throw loadFailure(error, config);
    });
  if (isRecord(loaded) && loaded.kind === 'project') return loaded as unknown as Project;
  throw new EvercrewError('no_project', `${config} must end with "export default project({ flows, crews })".`);
}

function loadFailure(cause: unknown, config: string): unknown {
  if (isRecord(cause) && cause.code === 'bad_definition') return cause;
  const { message = String(cause), stack = '' } = Object(cause) as Partial<Error>;
  const frames = stack.split('\n').filter((line) => /^\s+at /.test(line) && !line.includes('node_modules'));
  const line = frames
    .map((frame) => /[^\s(]+:\d+:\d+/.exec(frame)?.[0])
    .find((place) => place?.includes(dirname(config)));
  const reason = message.replace(/\nRequire stack:[^]*/, '').replace(/\s*\n\s*/g, ' ');
  return new EvercrewError('project_load_failed', `Cannot load ${config}: ${reason}${line ? ` (at ${line})` : ''}`, {
    cause,
  });
}

/** What `loadCrew` adds to a crew. Empty for any other entry. */
export function loadedParts(entry: Entry | undefined): Pick<LoadedCrew, 'defaults' | 'warnings'> {
  const { defaults = {}, warnings = [] } = (entry?.definition ?? {}) as Partial<LoadedCrew>;
  return { defaults, warnings };
}

/** The flow or crew with this name; with no name, the one that the project is plainly about. */
export function chooseEntry({ catalogue }: Project, name: string | undefined): Entry {
  const entries = [...catalogue.values()];
  const used = entries.flatMap(({ plan }) =>
    (plan.kind === 'flow' ? plan.steps : []).map((step) =>
      step.kind === 'crew' ? step.crew : step.kind === 'flow' && step.flow,
    ),
  );
  const roots = entries.filter(({ plan }) => !used.includes(plan.name));
  const entry = name === undefined ? (roots.length === 1 ? roots[0] : undefined) : catalogue.get(name);
  if (entry) return entry;
  const problem =
    name === undefined ? 'Name the flow, crew or agent.' : `There is no flow, crew or agent named "${name}".`;
  throw new EvercrewError('unknown_name', `${problem} The project has ${quoted(catalogue.keys())}.`);
}
