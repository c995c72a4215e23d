import { expect, it } from 'vitest';
import { scoreRun } from '../../dist/testing/eval/score-run.js';
import { exactMatch, rubric, toolsCalled } from '../../dist/testing/index.js';

const toRun = (fields = {}, trajectory = {}) =>
  ({ input: {}, output: 'x', ...fields, trajectory: { status: 'completed', calls: [], ...trajectory } }) as never;
const score = async (scorer, run = toRun()) =>
  (await scoreRun({ scorer }, run, '50ms', new AbortController().signal)).scorer;

it.each([
  [' billing\n', 'billing', true],
  ['Billing', 'billing', false],
  [{ a: 1, b: 2 }, { b: 2, a: 1 }, true],
  [{ a: 1 }, '{"a": 1}', true],
  [1.5, '1.50', true],
  [true, 'TRUE', true],
  [9007199254740992, '9007199254740993', false],
  [null, null, true],
  ['x', undefined, null],
])('matches the output %j with %j: %s', (output, expected, result) => {
  expect(exactMatch()(toRun({ output, expected }))).toBe(result);
});

it('counts the tools that were called without an error', async () => {
  const calls = [{ tool: 'a' }, { tool: 'step', isStep: true }, { tool: 'b' }];
  const run = toRun({ expected: ['b'] }, { calls });
  expect(
    await score(
      toolsCalled(({ expected }) => expected as string[]),
      run,
    ),
  ).toEqual({ score: 1 });
  expect(await score(toolsCalled(['a', 'b'], { exactly: true }), run)).toEqual({ score: 1 });
  expect(await score(toolsCalled(['b', 'a'], { exactly: true }), run)).toMatchObject({ score: 0 });
  expect(await score(toolsCalled(['a']), toRun({}, { calls: [{ tool: 'a', error: {} }] }))).toMatchObject({ score: 0 });
  expect(
    (
      await score(
        toolsCalled(() => 'a' as never),
        run,
      )
    ).error,
  ).toContain('expected array');
});

it('shows a judge the rubric, the input, the reference and the output', async () => {
  const askJudge = async (prompt: string) => ({ score: 1, reason: prompt });
  const { reason } = await score(rubric('Is kind.'), toRun({ input: 'in', expected: 'ref', output: 'out', askJudge }));
  expect(reason).toMatch(/Is kind\.[^]*<input-(\w+)>\nin\n[^]*<reference-\1>\nref\n[^]*<output-\1>\nout\n/);
});

it.each([Number.NaN, undefined, 1.5, -1, '1', { score: Number.NaN }, {}])('takes %j for an error', async (returned) => {
  expect(await score(() => returned)).toEqual({ score: null, error: expect.stringContaining('It returned') });
});

it('takes a scorer that throws or hangs for an error', async () => {
  expect(await score(() => Promise.reject(new Error('No.')))).toEqual({ score: null, error: 'No.' });
  expect((await score(() => new Promise(() => {}))).error).toContain('--timeout');
});

it('scores a failed run as zero, unless it has reached an end step', async () => {
  expect(await score(() => 1, toRun({}, { status: 'failed' }))).toEqual({ score: 0 });
  expect(await score(() => 1, toRun({}, { status: 'failed', outcome: 'refused' }))).toEqual({ score: 1 });
});
