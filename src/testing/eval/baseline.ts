// The scores of an earlier eval, as a file that users commit. Its field names are fixed.

import { z } from 'zod';
import { describeIssues } from '../../define/schema/zod-schemas.js';
import { EvercrewError } from '../../errors.js';
import { readText } from '../../io/files/read-text.js';
import { isRecord } from '../../json/json.js';

export const BASELINE_VERSION = 1;

const baselineSchema = z.object({
  baseline: z.literal(BASELINE_VERSION),
  name: z.string(),
  iterations: z.int().min(1),
  cases: z
    .array(
      z.object({
        id: z.string(),
        label: z.string().optional(),
        /** Covers the case's input and its expected value. */
        digest: z.string(),
        /** The mean of the case's runs, by scorer. */
        scores: z.record(z.string(), z.number().min(0).max(1)),
      }),
    )
    .refine((cases) => new Set(cases.map(({ id }) => id)).size === cases.length, 'expected each id once'),
});

export type Baseline = z.infer<typeof baselineSchema>;

export async function readBaseline(path: string): Promise<Baseline> {
  const refuse = (problem: string): never => {
    throw new EvercrewError('bad_baseline', `${path} ${problem}`);
  };
  const text = await readText(path);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    refuse(`is not JSON: ${(error as Error).message}`);
  }
  const version = isRecord(value) ? value.baseline : undefined;
  if (typeof version !== 'number') refuse('is not a baseline. "evercrew eval --save-baseline" makes one.');
  if (version !== BASELINE_VERSION) refuse(`is a baseline of version ${String(version)}. Update Evercrew to read it.`);
  const { data, error } = baselineSchema.safeParse(value);
  return error ? refuse(`is damaged: ${describeIssues(error)}`) : data;
}

/** Each case gets one line, so that a diff shows which have changed. */
export function formatBaseline({ cases, ...head }: Baseline): string {
  const fields = Object.entries(head).map(([name, value]) => `  "${name}": ${JSON.stringify(value)},\n`);
  const lines = cases.map((each) => `    ${JSON.stringify(each)}`);
  return `{\n${fields.join('')}  "cases": [\n${lines.join(',\n')}\n  ]\n}\n`;
}
