// Option handling for prebuilt tools (built-in, MCP and AI SDK tools), which accept their own options mixed with those
// of `tool()`.

import type { z } from 'zod';
import { isRecord } from '../../json/json.js';
import { checkOptions, type OptionSchemas } from '../options/check-options.js';
import type { FullToolOptions } from '../tool.js';

/** The options of `tool()` that the user of a prebuilt tool may set. */
export type PrebuiltToolOptions<Schema extends z.ZodType = z.ZodType, Result = unknown> = Partial<
  Omit<FullToolOptions<Schema, Result>, 'input' | 'run'>
>;

/**
 * Validates a prebuilt tool's own options and returns the remaining ones, which `tool()` validates. An option whose
 * value is `undefined` is dropped, so that it cannot override a safe default such as `untrusted`.
 */
export function extractToolOptions<Options extends object>(
  subject: string,
  options: Options,
  required: OptionSchemas,
  optional: OptionSchemas,
): Partial<Options> {
  // `checkOptions` throws the usual error for options that are not an object.
  if (!isRecord(options)) checkOptions(subject, options, required, optional);
  const defined = Object.entries(options).filter(([, value]) => value !== undefined);
  // `input` and `run` are included so that `checkOptions` rejects them unless the tool declares them.
  const isToolSpecific = ([name]: [string, unknown]): boolean =>
    Object.hasOwn({ ...required, ...optional }, name) || name === 'input' || name === 'run';
  checkOptions(subject, Object.fromEntries(defined.filter(isToolSpecific)), required, optional);
  return Object.fromEntries(defined.filter((entry) => !isToolSpecific(entry))) as Partial<Options>;
}
