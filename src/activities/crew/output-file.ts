// Writes a task's `outputFile`. The file's name may hold a run's inputs and its content is a model's text, so the path
// is confined to the output folder and may never replace one of the project's own files.

import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { isAbsolute, join, posix, relative, resolve, sep } from 'node:path';
import { fillPlaceholders } from '../../define/placeholders.js';
import type { Task } from '../../define/task.js';
import { writeAtomically } from '../../io/files/atomic-write.js';
import { resolveInside } from '../../io/files/confine-path.js';
import { throwFailure } from '../../protocol/failure.js';
import type { TaskOutput } from '../../protocol/run-types.js';
import { resolveHomeFolder } from '../../temporal/home-folder.js';
import { truncate } from '../../text.js';
import type { OperationContext } from '../operation-context.js';

interface OutputFile {
  /** The path from the output folder, with forward slashes. */
  name: string;
  path: string;
}

const MAX_NAME_BYTES = 255;
const SOURCE_FOLDER = /^(src|config|crews|agents|tools|knowledge|skills|tests?|node_modules|venv)$/i;
const SOURCE_FILE =
  /\.(py|[cm]?[jt]s|toml|lock|jsonc|sh|key)$|^((agents|tasks|(docker-)?compose)\.ya?ml|(crew|package|package-lock|tsconfig)\.json|(readme|agents|license)(\.md)?|requirements\.txt|dockerfile|makefile)$/i;
/** A folder that holds one of these files is a source folder, whatever its name. */
const SOURCE_MARKERS = ['crew.py', 'crew.jsonc', 'agents.yaml', 'agents.yml', 'config/agents.yaml', 'pyvenv.cfg'];

/** Fills the placeholders in a task's `outputFile`, and fails if the result is not a safe place to write. */
export async function resolveOutputFile(
  { worker, project }: OperationContext,
  task: Task,
  inputs: Readonly<Record<string, unknown>>,
): Promise<OutputFile | undefined> {
  if (task.outputFile === undefined) return undefined;
  const name = posix.normalize(fillPlaceholders(task.outputFile.trim(), inputs).replaceAll('\\', '/'));
  const rejectName = (problem: string): never =>
    throwFailure(
      'bad_output_file',
      `The outputFile of task "${task.name}", ${JSON.stringify(truncate(name, 200))}, ${problem}.`,
    );
  if (name.split('/').some((part) => Buffer.byteLength(part) > MAX_NAME_BYTES))
    rejectName(`has a name over ${MAX_NAME_BYTES} bytes`);

  const outputFolder = resolve(worker.folder, project.outputFolder ?? task.outputFolder ?? 'output');
  const isInvalid = isAbsolute(name) || name.startsWith('../') || name.endsWith('/');
  const path = isInvalid ? undefined : await resolveInside(outputFolder, name);
  if (!path) return rejectName('is not a file inside the output folder');
  if (await isProjectFile(worker.folder, outputFolder, path))
    rejectName("is hidden or among the project's sources. Put it in a folder such as output/");
  return { name, path };
}

/** Writes the file on the worker, and keeps a copy in the store for clients on other machines. */
export async function writeOutputFile(
  context: OperationContext,
  { name, path }: OutputFile,
  { output }: TaskOutput,
): Promise<void> {
  const text = typeof output === 'string' ? output : `${JSON.stringify(output, null, 2)}\n`;
  await recordOutputFile(context, name, text);
  await writeAtomically(path, text);
}

export async function recordOutputFile(
  { store: { artifacts, records }, call: { run } }: OperationContext,
  name: string,
  text: string,
): Promise<void> {
  await records.put('file', `${run.key}|${name}`, run.key, { path: name, text: await artifacts.offload(text) });
}

/** The project's files are at risk only if the output folder is the project's folder or one of its ancestors. */
async function isProjectFile(projectFolder: string, outputFolder: string, path: string): Promise<boolean> {
  const root = await realpath(projectFolder).catch(() => resolve(projectFolder));
  const containsProject = (await resolveInside(outputFolder, resolve(root, 'file'))) !== undefined;
  if (!containsProject || !(await resolveInside(root, path))) return false;
  const home = await resolveInside(root, resolveHomeFolder(root));
  return isHiddenOrSource(root, relative(root, path).split(sep)) || (home !== undefined && path.startsWith(home + sep));
}

/** `parts` are the segments of a path from the project's folder. */
function isHiddenOrSource(projectFolder: string, parts: readonly string[]): boolean {
  const [first = ''] = parts;
  if (parts.some((part) => part.startsWith('.'))) return true;
  if (parts.length === 1) return SOURCE_FILE.test(first);
  const folders = parts.slice(0, -1).map((_, index) => join(projectFolder, ...parts.slice(0, index + 1)));
  return (
    SOURCE_FOLDER.test(first) ||
    folders.some((folder) => SOURCE_MARKERS.some((marker) => existsSync(join(folder, marker))))
  );
}
