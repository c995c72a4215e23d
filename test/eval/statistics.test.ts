import fc from 'fast-check';
import { expect, it } from 'vitest';
import { comparePaired, computeInterval, findCriticalT } from '../../dist/testing/eval/statistics.js';

it.each([
  [1, 12.7062],
  [2, 4.3027],
  [3, 3.1824],
  [4, 2.7764],
  [9, 2.2622],
  [30, 2.0423],
  [9999, 1.9602],
])("has Student's quantile for %i degrees of freedom", (degrees, expected) => {
  expect(findCriticalT(degrees)).toBeCloseTo(expected, 4);
});

it('gives the interval of a paired t-test', () => {
  // The mean is 0.3 and the standard error is √0.005.
  const { interval, verdict } = comparePaired([0.1, 0.2, 0.3, 0.4, 0.5]);
  expect(interval).toEqual([expect.closeTo(0.10368, 4), expect.closeTo(0.49632, 4)]);
  expect(verdict).toBe('better');
});

it.each([
  [[0], 'same'],
  [[0.1 + 0.2 - 0.3, 0], 'same'],
  [[-1], 'unclear'],
  [[-1, -1], 'unclear'],
  [[-1, -1, -1], 'worse'],
  [[1, 1, 1], 'better'],
  [Array(6).fill(-0.1), 'worse'],
])('gives no interval for the equal changes %j, and calls them %s', (changes, verdict) => {
  expect(comparePaired(changes)).toMatchObject({ verdict });
  expect(comparePaired(changes).interval).toBeUndefined();
});

it.each([
  [2, 'unclear'],
  [3, 'worse'],
  [5, 'worse'],
])('calls a full fall of %i cases %s, like one that is nearly full', (count, verdict) => {
  const verdicts = [-0.95, -1].map((last) => comparePaired([...Array(count - 1).fill(-1), last]).verdict);
  expect(verdicts).toEqual([verdict, verdict]);
});

it('keeps an interval around the mean and within the range of scores', () => {
  const scores = fc.array(fc.double({ min: 0, max: 1, noNaN: true }), { minLength: 1, maxLength: 40 });
  const holds = (values: number[]) => {
    const mean = values.reduce((sum, value) => sum + value) / values.length;
    const [low, high] = computeInterval(values, [0, 1]) ?? [mean, mean];
    return low >= 0 && low <= mean && mean <= high && high <= 1;
  };
  fc.assert(fc.property(scores, holds), { seed: 1 });
});
