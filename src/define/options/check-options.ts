// Validates the options of builders and other public functions at run time, because config files are loaded without a
// type check.

import { z } from 'zod';
import { getOwn, isRecord } from '../../json/json.js';
import { DEFAULT_MODEL } from '../../models/default-models.js';
import type { Llm } from '../../models/model-types.js';
import { quoteNames } from '../../text.js';
import { DefinitionError } from '../definition-error.js';
import { isGeneratorFunction } from '../run-generator.js';
import { isZodSchema } from '../schema/zod-internals.js';
import { DURATION_HINT, parseDuration } from './duration.js';

/** A zod 4 schema. The interface exists so that the type error for a zod 3 schema names the required version. */
export interface Zod4Schema<Output = unknown> extends z.ZodType<Output> {}

// Definitions are recognised by their `kind` field instead of `instanceof`, because a config file may load its own copy
// of this package.
export const hasKind = (kind: string, value: unknown): boolean => isRecord(value) && value.kind === kind;

const fromPredicate = (test: (value: unknown) => boolean, hint: string): z.ZodType => z.custom(test, hint);

/** Schemas for common option values, as in `{ name: is.name, timeout: is.duration }`. */
export const is = {
  text: z.string().refine((text) => text.trim() !== '', 'expected text, got a blank'),
  // Names are restricted because they become parts of idempotency keys, workflow ids and object keys.
  name: fromPredicate(
    (name) =>
      typeof name === 'string' &&
      /^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_ .-]{0,79}$/u.test(name) &&
      !(name in Object.prototype),
    'expected up to 80 letters, digits, spaces, dots, hyphens or underscores, and not a built-in name like "constructor"',
  ),
  flag: z.boolean(),
  count: z.int().min(1),
  countOrZero: z.int().min(0),
  duration: fromPredicate((value) => parseDuration(value) !== undefined, DURATION_HINT),
  function: fromPredicate((value) => typeof value === 'function', 'expected a function').refine(
    (value) => !isGeneratorFunction(value),
    'expected a plain or async function, not a generator',
  ),
  /** The `run` of a tool or a step, which may be a generator. */
  runFunction: fromPredicate((value) => typeof value === 'function', 'expected a function'),
  schema: z.custom(isZodSchema, {
    error: ({ input }) =>
      isRecord(input) && '_def' in input
        ? "expected a zod 4 schema, and this one is from zod 3. Install zod 4, or import { z } from 'zod/v4'"
        : 'expected a zod 4 schema',
  }),
  llm: z.custom<Llm>(
    (llm) => (typeof llm === 'string' && llm.trim() !== '') || (isRecord(llm) && typeof llm.doGenerate === 'function'),
    `expected a model string such as '${DEFAULT_MODEL}', or an AI SDK model`,
  ),
  /** The result of the builder named `kind`. */
  definition: (kind: string): z.ZodType =>
    fromPredicate((value) => hasKind(kind, value), `expected the result of ${kind}()`),
};

/** The `untrusted` option of a crew or flow: a flag for all inputs, or the names of some. */
export const untrustedInputsSchema = z.union([is.flag, z.array(is.text)]);

/** The `undoOn` option of a crew or flow. */
export const undoOnSchema = z.array(z.enum(['failed', 'cancelled']));

export type OptionSchemas = Record<string, z.ZodType>;

/** Throws one `DefinitionError` that lists every missing, unknown or invalid option. `subject` begins each message. */
export function checkOptions(
  subject: string,
  options: unknown,
  required: OptionSchemas,
  optional: OptionSchemas,
): void {
  if (!isRecord(options)) throw new DefinitionError([`${subject}: expected an object of options.`]);
  const known = { ...required, ...optional };
  const problems = Object.keys(required)
    .filter((name) => options[name] === undefined)
    .map((name) => `${subject}: "${name}" is missing.`);
  for (const [name, value] of Object.entries(options)) {
    const schema = getOwn(known, name);
    if (schema === undefined) {
      problems.push(`${subject}: unknown option "${name}". ${suggestOption(name, Object.keys(known))}`);
    } else if (value !== undefined) {
      for (const issue of schema.safeParse(value).error?.issues ?? []) {
        problems.push(`${subject}: ${[name, ...issue.path].join('.')}: ${issue.message}.`);
      }
    }
  }
  if (problems.length > 0) throw new DefinitionError(problems);
}

/** Suggests the camelCase spelling of an option written in CrewAI's snake_case, or else lists the valid options. */
function suggestOption(name: string, known: string[]): string {
  const match = known.find((option) => option.toLowerCase() === name.toLowerCase().replaceAll('_', ''));
  // `kind` is not listed: it is accepted only so that one definition can be spread into another.
  return match
    ? `Did you mean "${match}"?`
    : `The options are ${quoteNames(known.filter((option) => option !== 'kind'))}.`;
}

/**
 * Names a definition in a message, as in `tool "send"`. The options have not been validated yet, so they may be
 * anything.
 */
export function describeDefinition(kind: string, options: unknown, field = 'name'): string {
  const name = isRecord(options) ? options[field] : undefined;
  return typeof name === 'string' ? `${kind} ${JSON.stringify(name.trim())}` : kind;
}
