// Reads the file of `--cases`: rows as for `--each`, a recording, or a folder of recordings.
import { stat } from 'node:fs/promises';
import type { z } from 'zod';
import { checkPayloadSize } from '../../client/input-limits.js';
import type { CatalogueEntry } from '../../define/compile/catalogue.js';
import { listCrewTemplates } from '../../define/crew-definition.js';
import { findAllPlaceholders } from '../../define/placeholders.js';
import type { Project } from '../../define/project.js';
import { getObjectFields } from '../../define/schema/zod-schemas.js';
import { precheckInput } from '../../define/validate-run-input.js';
import { EvercrewError } from '../../errors.js';
import { readRows } from '../../io/files/read-rows.js';
import { readText } from '../../io/files/read-text.js';
import { getOwn, isRecord, type Json, type JsonObject } from '../../json/json.js';
import { MAX_RECORDING_BYTES } from '../../protocol/recording.js';
import { digestJson, type EvalCase, toRecordedCase } from '../../testing/eval/eval-case.js';
import { readRecordingFile } from '../../testing/rehearsal/read-recording.js';
import { formatCount, quoteNames, truncate } from '../../text.js';
import { parsePairs, requireExactNumbers } from '../arguments/parse-values.js';
import { listRecordingFiles } from '../arguments/recording-files.js';
import { getLoadedCrewDetails } from '../project/choose-entry.js';

const CASE_FIELDS = ['id', 'expected', 'replies'];
const MAX_LABEL_LENGTH = 60;

type Warn = (message: string) => void;
/** `where` names the case in an error. */
type LocatedCase = EvalCase & { where: string };

const createCasesError = (message: string): EvercrewError => new EvercrewError('bad_cases', message);

/** Checks every case, so that a bad one fails the command before any model is paid. */
export async function readCases(
  path: string,
  project: Project,
  entry: CatalogueEntry,
  warn: Warn,
): Promise<EvalCase[]> {
  const cases = (await holdsRecordings(path))
    ? await readRecordedCases(path, entry.plan.name, warn)
    : await readRowCases(path, project, entry, warn);
  const seen = new Map<string, string>();
  for (const { id, label, input, recording, where } of cases) {
    if (seen.has(id)) {
      const remedy =
        label === id ? `the id ${JSON.stringify(id)}. Give each its own` : 'one input. Remove one, or give each an id';
      throw createCasesError(`${seen.get(id)} and ${where.replace(/^Case/, 'case')} share ${remedy}.`);
    }
    seen.set(id, where);
    try {
      checkPayloadSize('input', input);
      if (!recording?.options.each) await precheckInput(entry, input, project.hooks?.beforeKickoff !== undefined);
    } catch (error) {
      throw createCasesError(`${where}: ${(error as Error).message}`);
    }
  }
  return cases.map(({ where: _where, ...evalCase }) => evalCase);
}

async function holdsRecordings(path: string): Promise<boolean> {
  if ((await stat(path).catch(() => undefined))?.isDirectory()) return true;
  const text = await readText(path, MAX_RECORDING_BYTES);
  return /^\s*\{/.test(text) && /"recording"\s*:\s*\d/.test(text) && text.includes('"modelCalls"');
}

async function readRecordedCases(path: string, name: string, warn: Warn): Promise<LocatedCase[]> {
  const cases: LocatedCase[] = [];
  const otherNames: string[] = [];
  for (const file of await listRecordingFiles([path])) {
    const recording = await readRecordingFile(file);
    if (recording.name === name) cases.push({ ...toRecordedCase(recording), where: file });
    else otherNames.push(recording.name);
  }
  const others = `${formatCount(otherNames.length, 'recording')} of ${quoteNames(new Set(otherNames))}`;
  if (cases.length === 0) throw createCasesError(`${path} has no recording of "${name}". It has ${others}.`);
  if (otherNames.length > 0) warn(`The eval leaves out ${others}.`);
  return cases;
}

async function readRowCases(path: string, project: Project, entry: CatalogueEntry, warn: Warn): Promise<LocatedCase[]> {
  const schema = entry.kind === 'flow' ? entry.definition.input : undefined;
  const fields =
    entry.kind === 'crew'
      ? findAllPlaceholders(listCrewTemplates(entry.definition))
      : Object.keys(getObjectFields(schema) ?? {});
  const { rows } = await readRows(path, [...fields, ...CASE_FIELDS], (where, numbers) =>
    requireExactNumbers(where, numbers, schema),
  );
  const unknownFields = new Set<string>();
  const cases = rows.map((row, index): LocatedCase => {
    const where = `Case ${index + 1} of ${path}`;
    const { given, id, expected, replies } = splitRow(where, row, fields);
    for (const field of Object.keys(given)) if (fields.length > 0 && !fields.includes(field)) unknownFields.add(field);
    const input = { ...getLoadedCrewDetails(entry).defaults, ...coerceCells(where, given, schema) };
    if (typeof id === 'object' && id !== null) throw createCasesError(`${where}: "id" must be text or a number.`);
    const ownId = String(id ?? '').trim();
    return {
      where,
      id: ownId || digestJson(input),
      label: ownId || describeInput(given),
      input,
      expected: expected === '' ? undefined : expected,
      replies: parseReplies(where, replies, project),
    };
  });
  const gaps = cases.flatMap(({ input }, index) => (Object.values(input as JsonObject).includes('') ? index + 1 : []));
  if (gaps.length > 0) {
    const which = `case${gaps.length > 1 ? 's' : ''} ${truncate(gaps.join(', '), 80)}`;
    warn(`${path} has an empty input in ${which}. Every line is a case, totals and notes too.`);
  }
  // Without expected values the default scorer passes every run that completes, so a warning would not be enough.
  const misnamed = [...unknownFields].find((field) => /^expect/i.test(field));
  if (misnamed !== undefined && cases.every(({ expected }) => expected === undefined))
    throw createCasesError(`${path} has ${quoteNames([misnamed])}, which is no input. Rename it to "expected".`);
  if (unknownFields.size > 0) {
    const known = `It names ${quoteNames(fields)}, and a case may also have ${quoteNames(CASE_FIELDS)}.`;
    warn(`"${entry.plan.name}" names no input ${quoteNames(unknownFields)}. ${known}`);
  }
  return cases;
}

/** The definition's own input fields win over the names that a case uses, unless the row has its input under `input`. */
function splitRow(
  where: string,
  row: JsonObject,
  fields: string[],
): { given: JsonObject; id?: Json; expected?: Json; replies?: Json } {
  if (isRecord(row.input) && !fields.includes('input')) {
    const unknown = Object.keys(row).filter((name) => name !== 'input' && !CASE_FIELDS.includes(name));
    if (unknown.length === 0) return { ...row, given: row.input as JsonObject };
    throw createCasesError(
      `${where} has ${quoteNames(unknown)} beside its "input". A case may have ${quoteNames(CASE_FIELDS)}.`,
    );
  }
  const isCaseField = ([name]: [string, Json]): boolean => CASE_FIELDS.includes(name) && !fields.includes(name);
  const entries = Object.entries(row);
  return {
    ...Object.fromEntries(entries.filter(isCaseField)),
    given: Object.fromEntries(entries.filter((each) => !isCaseField(each))),
  };
}

/** Gives each text the type of its field, as `--input` does. An empty cell leaves an optional field out. */
function coerceCells(where: string, given: JsonObject, schema: z.ZodType | undefined): JsonObject {
  const fields = getObjectFields(schema);
  return Object.fromEntries(
    Object.entries(given).flatMap(([name, value]) => {
      const field = getOwn(fields, name);
      if (!field || typeof value !== 'string') return [[name, value]];
      if (value === '' && field.isOptional()) return [];
      return Object.entries(parsePairs(where, [`${name}=${value}`], schema));
    }),
  );
}

function describeInput(input: JsonObject): string {
  const values = Object.values(input).map((value) => (typeof value === 'string' ? value : JSON.stringify(value)));
  return truncate(values.filter(Boolean).join(', ').replace(/\s+/g, ' '), MAX_LABEL_LENGTH) || '(no input)';
}

function parseReplies(where: string, given: Json | undefined, { catalogue }: Project): EvalCase['replies'] {
  if (given === undefined || given === null || given === '') return {};
  let replies: unknown = given;
  try {
    if (typeof given === 'string') replies = JSON.parse(given);
  } catch {
    // The check below refuses the text.
  }
  if (!isRecord(replies))
    throw createCasesError(`${where}: "replies" must be a JSON object by step, such as {"review": "accept"}.`);
  const steps = [...catalogue.values()]
    .flatMap(({ kind, plan }) => (kind === 'flow' ? plan.steps : []))
    .flatMap(({ kind, name }) => (kind === 'humanFeedback' || kind === 'receive' ? name : []));
  const unknown = Object.keys(replies).filter((name) => !steps.includes(name));
  if (unknown.length > 0)
    throw createCasesError(
      `${where} has replies for ${quoteNames(unknown)}. The steps that take one are ${quoteNames(new Set(steps))}.`,
    );
  return Object.fromEntries(Object.entries(replies).map(([step, reply]) => [step, [reply as Json].flat()]));
}
