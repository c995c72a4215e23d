// The `headers` and `env` options of tools and MCP servers, whose values often come from a worker's environment.

import { z } from 'zod';
import { EvercrewError } from '../../errors.js';
import { quoteNames } from '../../text.js';
import type { Awaitable } from '../call-context.js';
import { is } from '../options/check-options.js';

/**
 * Headers or environment variables. A value may be missing in a process that only loads the config, but not on the
 * worker.
 */
export type ToolSettings = Readonly<Record<string, string | undefined>>;
/** Headers or environment variables, or a function that returns them on the worker. */
export type ToolSettingsOption<Context extends unknown[] = []> =
  ToolSettings | ((...context: Context) => Awaitable<ToolSettings>);

export const toolSettingsSchema = z.union(
  [z.record(z.string(), z.string().optional()), is.function],
  'expected an object of texts, or a function that returns one',
);

/** Returns the settings, or throws if one is missing or invalid on this worker. The error never quotes a value. */
export function requireSettings(kind: 'headers' | 'env', settings: ToolSettings = {}): Record<string, string> {
  const isUsable = (value: string): boolean =>
    // A template literal turns an unset variable into text such as "Bearer undefined".
    !/(^| )undefined$/.test(value) && (kind === 'env' ? !value.includes('\0') : /^[ -~]*$/.test(value));
  const entries = Object.entries(settings).map(
    ([name, value]) => [name, kind === 'env' ? value : value?.trim()] as const,
  );
  const unusable = entries.filter(([, value]) => value === undefined || !isUsable(value));
  if (unusable.length === 0) return Object.fromEntries(entries) as Record<string, string>;
  const names = quoteNames(unusable.map(([name]) => name));
  throw new EvercrewError('missing_setting', `This worker has no usable value for ${names} in ${kind}. Set it there.`);
}
