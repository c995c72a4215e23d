import { existsSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { decodeText } from '../../../io/files/decode-text.js';
import { Diagnostics } from '../diagnostics.js';
import type { CrewDraft, DraftField } from '../drafts.js';
import { CrewClassReader } from '../python/crew-class-reader.js';
import { readMainInputs } from '../python/main-reader.js';
import { listChildren, PythonModule } from '../python/python-module.js';
import { findCrewFiles } from './find-crew-files.js';
import { readJsonCrew } from './read-json-crew.js';
import { readYamlCrew } from './read-yaml-crew.js';
import { MAX_SOURCE_BYTES, SourceReader } from './source-reader.js';

/** Reads a draft of every crew in a project, in whichever layout it is written. */
export function readDrafts(reader: SourceReader): CrewDraft[] {
  const files = findCrewFiles(reader.root);
  const drafts = files.json.flatMap((path) => readJsonCrew(reader, path) ?? []);
  const foldersOfClasses = new Set<string>();
  for (const path of files.python.filter(mayDefineCrews)) {
    const { crews, yamlFolders } = readPythonFile(reader, path);
    drafts.push(...crews);
    for (const folder of yamlFolders) foldersOfClasses.add(folder);
  }
  // YAML files that a `@CrewBase` class uses are part of its crew, not a second crew.
  const standaloneFolders = files.yaml.filter((folder) => !foldersOfClasses.has(folder));
  drafts.push(...standaloneFolders.map((folder) => readYamlCrew(reader, folder)));
  const inputs = drafts.length > 0 ? readMainFile(reader, files.python) : undefined;
  // With several crews it is not known which one the kickoff is for.
  const [draft, another] = drafts;
  if (inputs && draft && !another && !draft.fields.has('inputs')) draft.fields.set('inputs', inputs);
  return drafts;
}

/** A crew can run without its `main.py`, so a fault in that file is never an error. */
function readMainFile({ root, diagnostics }: SourceReader, paths: string[]): DraftField | undefined {
  const candidates = paths.filter((path) => basename(path) === 'main.py');
  const path = candidates.find((candidate) => existsSync(join(dirname(candidate), 'crew.py'))) ?? candidates[0];
  const source = path === undefined ? undefined : new SourceReader(root, new Diagnostics()).read(path);
  try {
    return source && readMainInputs(new PythonModule(source, diagnostics), diagnostics);
  } catch (error) {
    if (!(error instanceof RangeError) || !source) throw error;
    return diagnostics.warn(source.name, 'its expressions are nested too deeply to be read.');
  }
}

/** Reads the `@CrewBase` classes of a file, and warns about the flows and crews in it that cannot be read. */
function readPythonFile(reader: SourceReader, path: string): { crews: CrewDraft[]; yamlFolders: string[] } {
  const { diagnostics } = reader;
  const crews: CrewDraft[] = [];
  const yamlFolders: string[] = [];
  const source = reader.read(path);
  if (!source) return { crews, yamlFolders };

  const module = new PythonModule(source, diagnostics);
  const classes = module.findDefinitions(listChildren(module.root), 'ClassDefinition');
  const crewClasses = classes.filter(({ decorators }) => decorators.includes('CrewBase'));
  for (const definition of crewClasses) {
    const classReader = new CrewClassReader(reader, path, module, definition);
    try {
      crews.push(classReader.read());
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      diagnostics.error(module.getLocation(definition.node), 'the expressions of this class are nested too deeply.');
    }
    yamlFolders.push(...classReader.yamlFolders);
  }

  for (const { name, node } of classes) {
    if (!/^\(\s*Flow\b/.test(module.getText(node.getChild('ArgList')))) continue;
    const message = `the Python flow ${name} does not run. Its crews run one at a time; to join them, write it with flow().`;
    diagnostics.warn(module.getLocation(node), message);
  }
  const strayCrewOffset = crewClasses.length === 0 ? source.text.search(/(?<=^[^#\n]{0,200})\bCrew\(/m) : -1;
  if (strayCrewOffset >= 0) {
    const message = `this Crew(...) is outside a @CrewBase class, so its order, process and tools are not read. Set them with loadCrew's "overrides".`;
    diagnostics.warn(source.locate(strayCrewOffset), message);
  }
  return { crews, yamlFolders };
}

/** A cheap text search, so that a project's other Python files are not parsed and cannot fail the size limit. */
function mayDefineCrews(path: string): boolean {
  if (path.endsWith('crew.py')) return true;
  try {
    const stats = statSync(path);
    if (!stats.isFile() || stats.size > MAX_SOURCE_BYTES) return false;
    return /\bCrewBase\b|\bCrew\(|\(\s*Flow\b/.test(decodeText(readFileSync(path)));
  } catch {
    return false;
  }
}
