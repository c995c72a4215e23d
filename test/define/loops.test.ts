import fc from 'fast-check';
import { expect, test } from 'vitest';
import { or } from '../../src/index.js';
import { begin, flowProblems, router, run } from './support.js';

const loopsOf = (definition) =>
  flowProblems(definition).map((problem) => /the loop (.*) has no/.exec(problem)?.[1] ?? problem);

const revising = (work = {}, review = {}) =>
  begin(['again'])
    .listen('work', { on: or('a', 'again'), run, ...work })
    .router('review', router('work', ['again'], review));

test('a loop without a budget is shown as its path', () => {
  expect(loopsOf(revising())).toEqual(['work → review → again → work']);
});

test('a budget on any step of the loop will do, even an unlimited one', () => {
  expect(loopsOf(revising({ maxAttempts: 3 }))).toEqual([]);
  expect(loopsOf(revising({}, { maxAttempts: 'unlimited' }))).toEqual([]);
});

test('a budget that its own loop renews bounds nothing', () => {
  expect(loopsOf(revising({ maxAttempts: 3, resetOn: 'again' }))).toEqual(['work → review → again → work']);
});

test('an error route back to the same step is a loop', () => {
  const retrying = (more) => begin(['oops']).listen('b', { on: or('a', 'oops'), run, onError: 'oops', ...more });
  expect(loopsOf(retrying({}))).toEqual(['b → oops → b']);
  expect(loopsOf(retrying({ maxAttempts: 2 }))).toEqual([]);
});

test('onExhausted may not lead straight back to the spent step', () => {
  const spent = (more) =>
    begin(['spent', 'again'])
      .listen('work', { on: or('a', 'again'), run, maxAttempts: 2, onExhausted: 'spent' })
      .router('rescue', router('spent', ['again'], more));
  expect(loopsOf(spent({}))).toEqual(['work → spent → rescue → again → work']);
  expect(loopsOf(spent({ maxAttempts: 1 }))).toEqual([]);
});

test('a budget on a branch that a round can avoid does not bound the loop', () => {
  const definition = begin(['again', 'slow'])
    .router('pick', router(or('a', 'again'), ['again', 'slow']))
    .router('detour', router('slow', ['again'], { maxAttempts: 2 }));
  expect(loopsOf(definition)).toEqual(['pick → again → pick']);
});

const nested = (outer, inner) =>
  begin(['next', 'redo', 'good'])
    .listen('chapter', { on: or('a', 'next'), run, ...outer })
    .router('draft', router(or('chapter', 'redo'), ['redo', 'good'], inner))
    .router('advance', router('good', ['next']));

test('an inner loop may be renewed by an outer loop that has its own budget', () => {
  expect(loopsOf(nested({ maxAttempts: 9 }, { maxAttempts: 3, resetOn: 'next' }))).toEqual([]);
});

test('each of two nested loops needs a budget that holds for it', () => {
  expect(loopsOf(nested({ maxAttempts: 9 }, {}))).toEqual(['draft → redo → draft']);
  expect(loopsOf(nested({}, { maxAttempts: 3, resetOn: 'next' }))).toEqual([
    'chapter → draft → good → advance → next → chapter',
  ]);
});

test('a person may renew a budget, but an expiry that does so could spin', () => {
  const takeover = (more) =>
    begin(['again', 'stuck', 'renew'])
      .router(
        'work',
        router(or('a', 'again', 'renew'), ['again'], { maxAttempts: 2, resetOn: 'renew', onExhausted: 'stuck' }),
      )
      .humanFeedback('ask', { on: 'stuck', message: 'm', emit: ['renew'], ...more });
  expect(loopsOf(takeover({}))).toEqual([]);
  expect(loopsOf(takeover({ expiresIn: '1s', onExpired: 'renew' }))).toHaveLength(1);
});

test('a graph of routers is refused exactly when some cycle avoids every budget', () => {
  const routers = fc.array(fc.record({ to: fc.uniqueArray(fc.nat(5), { minLength: 1 }), bounded: fc.boolean() }), {
    minLength: 6,
    maxLength: 6,
  });
  fc.assert(
    fc.property(routers, (nodes) => {
      const definition = nodes.reduce(
        (soFar, { to, bounded }, index) =>
          soFar.router(
            `r${index}`,
            router(
              or('a', `l${index}`),
              to.map((next) => `l${next}`),
              bounded ? { maxAttempts: 1 } : {},
            ),
          ),
        begin(nodes.map((_node, index) => `l${index}`)),
      );
      const spins = (index, path) =>
        !nodes[index].bounded &&
        (path.includes(index) || nodes[index].to.some((next) => spins(next, [...path, index])));
      expect(loopsOf(definition).length > 0).toBe(nodes.some((_node, index) => spins(index, [])));
    }),
    { seed: 1, numRuns: 100 },
  );
});
