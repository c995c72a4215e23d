// Works out which flow or crew a command should start, and with what input. `--input` overrides `--inputs`, which
// overrides the defaults of a CrewAI project. A required input that is still missing is prompted for in a terminal.
import type { z } from 'zod';
import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listCrewTemplates, listRequiredCrewInputs } from '../../define/crew-definition.js';
import { takesFile } from '../../define/file.js';
import { findAllPlaceholders, findEquivalentName } from '../../define/placeholders.js';
import type { Project } from '../../define/project.js';
import { getObjectFields } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import { getOwn, type JsonObject } from '../../json/json.js';
import { quoteNames } from '../../text.js';
import { chooseEntry, getLoadedCrewDetails } from '../project/choose-entry.js';
import type { Session } from '../session.js';
import { parsePairs, readObjectArgument } from './parse-values.js';
import { type FileArgument, parseFileArguments, uploadFiles } from './upload-files.js';
import { createUsageError } from './usage-error.js';

export interface InputOptions {
  input?: string[];
  inputs?: string;
  file?: string[];
  tenant?: string;
  /** The file of `--each`. Its rows supply the remaining inputs, so none is prompted for. */
  each?: string;
}

export interface StartTarget {
  name: string;
  /** Undefined when the command has no local project and is only a client of an external server. */
  entry: CatalogueEntry | undefined;
  /** The input names that the definition is known to use. */
  fields: string[];
  input: JsonObject;
}

export async function resolveStartTarget(
  session: Session,
  requestedName: string | undefined,
  options: InputOptions,
): Promise<StartTarget> {
  const project = await session.prepareProjectIfAny();
  const entry = project && chooseEntry(project, requestedName);
  const name = entry?.plan.name ?? requestedName;
  if (name === undefined)
    throw createUsageError('Name the flow, crew or agent, as there is no config file here to find it in.');

  const schema = entry?.kind === 'flow' ? entry.definition.input : undefined;
  const fields =
    entry?.kind === 'crew'
      ? findAllPlaceholders(listCrewTemplates(entry.definition))
      : Object.keys(getObjectFields(schema) ?? {});
  const matchFieldNames = (values: JsonObject): JsonObject =>
    Object.fromEntries(Object.entries(values).map(([key, value]) => [findEquivalentName(fields, key) ?? key, value]));
  const pairs = matchFieldNames(parsePairs('--input', options.input, schema));
  const files = parseFileArguments(options.file).map(
    ([key, path]): FileArgument => [findEquivalentName(fields, key) ?? key, path],
  );
  const fileNames = files.map(([field]) => field);
  const repeated = fileNames.find((field) => Object.hasOwn(pairs, field));
  if (repeated !== undefined) throw createUsageError(`Both --input and --file give "${repeated}". Keep one of them.`);
  const unknownFields = [...Object.keys(pairs), ...fileNames].filter(
    (field) => fields.length > 0 && !fields.includes(field),
  );
  if (unknownFields.length > 0) {
    session.output.printWarning(
      `"${name}" names no input ${quoteNames(unknownFields)}. It names ${quoteNames(fields)}.`,
    );
  }
  const input = {
    ...matchFieldNames({ ...getLoadedCrewDetails(entry).defaults }),
    ...matchFieldNames(await readObjectArgument('--inputs', options.inputs, schema)),
    ...pairs,
  };
  if (project && entry && options.each === undefined) {
    const required = await listRequiredInputs(session, project, entry);
    const missing = required.filter((field) => getOwn(input, field) === undefined && !fileNames.includes(field));
    const prompted = await promptForMissingInputs(session, entry, missing, schema);
    Object.assign(input, prompted.values);
    files.push(...prompted.files);
  }
  return { name, entry, fields, input: { ...input, ...(await uploadFiles(session, files, options.tenant, schema)) } };
}

async function listRequiredInputs({ location }: Session, project: Project, entry: CatalogueEntry): Promise<string[]> {
  if (entry.kind === 'crew') {
    // A `beforeKickoff` hook may supply missing inputs. The hook of a CrewAI folder only fills in its defaults.
    const hasKickoffHook = project.hooks?.beforeKickoff ?? entry.definition.hooks?.beforeKickoff;
    return hasKickoffHook && !location.crewai ? [] : listRequiredCrewInputs(entry.definition);
  }
  const required = [];
  for (const [field, schema] of Object.entries(getObjectFields(entry.definition.input) ?? {})) {
    if (!(await schema.safeParseAsync(undefined)).success) required.push(field);
  }
  return required;
}

/** Prompts for each missing input. Without a terminal, throws one error that lists them all. */
async function promptForMissingInputs(
  session: Session,
  entry: CatalogueEntry,
  missing: string[],
  schema?: z.ZodType,
): Promise<{ values: JsonObject; files: FileArgument[] }> {
  if (missing.length === 0) return { values: {}, files: [] };
  const isFile = (field: string) => takesFile(getOwn(getObjectFields(schema), field));
  if (!session.output.interactive) {
    const flags = missing.map((field) => `${isFile(field) ? '--file' : '--input'} ${field}=...`).join(' ');
    const inputs = `input${missing.length > 1 ? 's' : ''} ${quoteNames(missing)}`;
    const subject = `${entry.kind === 'flow' ? 'Flow' : 'Crew'} "${entry.plan.name}"`;
    throw new EvercrewError('bad_input', `${subject} is missing the ${inputs}. Add ${flags}`);
  }
  const { promptForInput } = await import('../terminal/interactive-prompts.js');
  const pairs: string[] = [];
  const files: FileArgument[] = [];
  for (const field of missing) {
    if (isFile(field)) files.push([field, (await promptForInput(session, field, 'Path of the file')).trim()]);
    else pairs.push(`${field}=${await promptForInput(session, field)}`);
  }
  return { values: parsePairs('--input', pairs, schema), files };
}
