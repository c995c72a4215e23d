import { SIDES, type SideName } from './arena.js';

export type Samples = Partial<Record<SideName, number[]>>;

export interface Line {
  work: string;
  samples: Samples;
  /** Evercrew's median is shown as a multiple of each of these. */
  against?: SideName[];
}

export function median(values: number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] ?? Number.NaN) + (sorted[sorted.length >> 1] ?? Number.NaN)) / 2;
}

const figure = (value: number): string => String(Number(value.toPrecision(3)));

function cell(values: number[] = []): string {
  if (values.length < 2) return values.map(figure).join('');
  return `${figure(median(values))} (${figure(Math.min(...values))}–${figure(Math.max(...values))})`;
}

const row = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;

const HEADINGS = ['Median (least–most)', ...SIDES, 'Ratio'];
export const HEAD = [HEADINGS, HEADINGS.map(() => '---')].map(row).join('\n');

export function show({ work, samples, against = [] }: Line): string {
  const ratios = against.flatMap((side) => {
    const [ours, theirs] = [samples.Evercrew, samples[side]];
    return ours && theirs ? [`${figure(median(ours) / median(theirs))} × ${side}`] : [];
  });
  return row([work, ...SIDES.map((side) => cell(samples[side])), ratios.join(', ')]);
}
