// Loads the module of `--scorers`, or chooses the scorer of an eval that has none.
import { resolve } from 'node:path';
import { z } from 'zod';
import { checkOptions, is } from '../../define/options/check-options.js';
import { readText } from '../../io/files/read-text.js';
import { isRecord } from '../../json/json.js';
import type { EvalCase } from '../../testing/eval/eval-case.js';
import type { Scorer } from '../../testing/eval/scorer-types.js';
import { exactMatch } from '../../testing/eval/scorers.js';
import type { ToolReplacements } from '../../testing/replace-tools.js';
import { createUsageError } from '../arguments/usage-error.js';
import { importUserModule } from '../project/load-project.js';

export interface ScorersModule {
  scorers: Record<string, Scorer>;
  tools?: ToolReplacements;
}

export async function loadScorers(path: string | undefined, cases: EvalCase[]): Promise<ScorersModule> {
  const defaults: ScorersModule['scorers'] = cases.some(({ expected }) => expected !== undefined)
    ? { exact: exactMatch() }
    : { completed: ({ trajectory }) => trajectory.status === 'completed' };
  if (path === undefined) return { scorers: defaults };
  // This names a missing file better than the loader does.
  await readText(path);
  const { scorers, tools } = (await importUserModule(resolve(path))) as Partial<ScorersModule>;
  if (scorers === undefined ? tools === undefined : !isRecord(scorers) || Object.keys(scorers).length === 0)
    throw createUsageError(`${path} must export its scorers, as in "export const scorers = { exact: exactMatch() }".`);
  const schemas = {
    scorers: z.record(is.name as z.ZodType<string>, is.function),
    tools: z.record(z.string(), z.unknown()),
  };
  checkOptions(path, { scorers, tools }, {}, schemas);
  return { scorers: scorers ?? defaults, tools };
}
