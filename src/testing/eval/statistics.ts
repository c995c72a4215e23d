// The statistics of an eval. Each value here belongs to one case, because the repeats of a case are not independent.

export type Interval = [low: number, high: number];

const CONFIDENCE = 0.95;
/** Means of a few scores differ by this much through rounding alone. */
export const ROUNDING_ERROR = 1e-9;
/**
 * Unchanged code moves a case by one particular amount with a chance of at most 1 in 4, as when a coin toss passes and then
 * fails. So it moves three cases all by the same amount in less than 5% of evals, but two in as many as 1 in 8.
 */
const MIN_CASES_FOR_VERDICT = 3;

export const computeMean = (values: number[]): number => values.reduce((sum, value) => sum + value, 0) / values.length;

/**
 * Student's 95% interval for the mean, cut to the range that a mean can have. Equal values say nothing about the spread,
 * so they have no interval, and neither has one value.
 */
export function computeInterval(values: number[], [min, max]: Interval): Interval | undefined {
  const mean = computeMean(values);
  if (values.every((value) => Math.abs(value - mean) < ROUNDING_ERROR)) return undefined;
  const variance = values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / (values.length - 1);
  const margin = findCriticalT(values.length - 1) * Math.sqrt(variance / values.length);
  return [Math.max(min, mean - margin), Math.min(max, mean + margin)];
}

export interface PairedChange {
  change: number;
  interval?: Interval;
  /** `same` means that no case has changed, and `unclear` that chance could explain the changes. */
  verdict: 'better' | 'worse' | 'same' | 'unclear';
}

/** A paired t-test of the cases' changes. Equal changes have no interval, and are at least as clear as any that differ. */
export function comparePaired(changes: number[]): PairedChange {
  const change = computeMean(changes);
  const interval = computeInterval(changes, [-1, 1]);
  if (!interval && Math.abs(change) < ROUNDING_ERROR) return { change: 0, verdict: 'same' };
  const isClear = changes.length >= MIN_CASES_FOR_VERDICT && (!interval || interval[0] > 0 || interval[1] < 0);
  return { change, interval, verdict: isClear ? (change > 0 ? 'better' : 'worse') : 'unclear' };
}

/** The t for which 95% of Student's distribution lies between -t and t, by bisection on the angle atan(t / √degrees). */
export function findCriticalT(degrees: number): number {
  let [low, high] = [0, Math.PI / 2];
  while (high - low > 1e-12) {
    const middle = (low + high) / 2;
    if (computeCentralProbability(middle, degrees) < CONFIDENCE) low = middle;
    else high = middle;
  }
  return Math.sqrt(degrees) * Math.tan(low);
}

/** For whole degrees of freedom the distribution is a finite series (Abramowitz and Stegun, 26.7.3 and 26.7.4). */
function computeCentralProbability(angle: number, degrees: number): number {
  const isOdd = degrees % 2 === 1;
  const cosine = Math.cos(angle);
  let series = 0;
  for (let power = Number(isOdd), term = cosine ** power; power <= degrees - 2; power += 2) {
    series += term;
    term *= (cosine ** 2 * (power + 1)) / (power + 2);
  }
  return isOdd ? ((angle + Math.sin(angle) * series) * 2) / Math.PI : Math.sin(angle) * series;
}
