// Parses and checks the flags of `evercrew eval` that the command table leaves as text.
import { extname, resolve } from 'node:path';
import { DURATION_HINT, parseDuration } from '../../define/options/duration.js';
import { quoteNames } from '../../text.js';
import { createUsageError } from '../arguments/usage-error.js';

export interface EvalOptions {
  cases: string;
  scorers?: string;
  iterations: number;
  threshold?: string[];
  baseline?: string;
  saveBaseline?: string;
  out?: string[];
  budget?: string;
  model?: string;
  judge?: string;
  concurrency: number;
  timeout: string;
  realEffects?: boolean;
  restart?: boolean;
}

const REPORT_FORMATS = ['.html', '.json', '.xml'] as const;
const DECIMAL = /^(\d+\.?\d*|\.\d+)$/;

export function getReportFormat(path: string): (typeof REPORT_FORMATS)[number] {
  const format = REPORT_FORMATS.find((ending) => ending === extname(path).toLowerCase());
  if (format) return format;
  throw createUsageError(`--out takes a file that ends in .html, .json or .xml, not ${JSON.stringify(path)}.`);
}

export function checkEvalOptions({ cases, baseline, saveBaseline, out = [], timeout, budget }: EvalOptions): void {
  if (parseDuration(timeout) === undefined) throw createUsageError(`--timeout: ${DURATION_HINT}.`);
  if (budget !== undefined && !(DECIMAL.test(budget) && Number(budget) > 0))
    throw createUsageError(`--budget takes US dollars above zero, such as 2.50, not ${JSON.stringify(budget)}.`);
  const refuseOverwrite = (flag: string, path: string | undefined, others: (string | undefined)[]): void => {
    if (path !== undefined && others.some((other) => other !== undefined && resolve(other) === resolve(path)))
      throw createUsageError(`${flag} would overwrite ${path}. Choose another file.`);
  };
  refuseOverwrite('--save-baseline', saveBaseline, [cases]);
  for (const path of out) {
    getReportFormat(path);
    refuseOverwrite('--out', path, [cases, baseline, saveBaseline]);
  }
}

/** A threshold without a name holds for each scorer that has none of its own. */
export function parseThresholds(texts: string[] | undefined, scorers: string[]): Map<string, number> {
  const given = new Map<string | undefined, number>();
  for (const text of texts ?? []) {
    const [, name, score = ''] = /^(?:(.*)=)?(.*)$/s.exec(text) ?? [];
    if (!DECIMAL.test(score) || Number(score) > 1)
      throw createUsageError(
        `--threshold takes a score from 0 to 1, as in 0.8 or exact=0.8, not ${JSON.stringify(text)}.`,
      );
    if (name !== undefined && !scorers.includes(name))
      throw createUsageError(
        `--threshold names no scorer: ${JSON.stringify(name)}. The scorers are ${quoteNames(scorers)}.`,
      );
    given.set(name, Number(score));
  }
  return new Map(
    scorers.flatMap((name) => {
      const threshold = given.get(name) ?? given.get(undefined);
      return threshold === undefined ? [] : [[name, threshold] as const];
    }),
  );
}
