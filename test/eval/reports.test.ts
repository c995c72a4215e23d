import { expect, it } from 'vitest';
import { parseThresholds } from '../../dist/cli/eval/eval-options.js';
import { renderHtmlReport } from '../../dist/cli/eval/html-report.js';
import { renderJunitReport } from '../../dist/cli/eval/junit-report.js';
import { printReport } from '../../dist/cli/eval/terminal-report.js';
import { toPlainText } from '../../dist/cli/terminal/terminal-output.js';
import { summarizeEval, toBaseline } from '../../dist/testing/eval/eval-report.js';
import { isFitAsBaseline, toReport } from '../../dist/testing/eval/find-failures.js';

const spend = { usage: { inputTokens: 0, outputTokens: 0, modelCalls: 0 }, cost: 0, unpricedModels: [], budget: 5 };

/** `scores` has the runs of each case: a score of the scorer "s", or a whole run. */
function report(
  scores: Record<string, unknown[]>,
  { scorer = 's', expected = {}, ...settings }: Record<string, unknown> = {},
) {
  const cases = Object.keys(scores).map((id) => ({
    id,
    label: id,
    input: { id },
    expected: Object(expected)[id],
    replies: {},
  }));
  const runs = Object.values(scores).map((list) =>
    list.map((run) =>
      typeof run === 'object' && run ? run : { status: 'completed', scores: { [scorer as string]: { score: run } } },
    ),
  );
  const defaults = { name: 'x', iterations: 1, effects: 'stubbed', scorers: [scorer], thresholds: new Map() };
  return toReport(summarizeEval({ ...defaults, cases, ...settings } as never, { runs, spend } as never));
}
const listCodes = ({ failures }) => failures.map(({ code }) => code);

it('counts a case once, however often it has run', () => {
  const baseline = toBaseline(report({ a: [1], b: [1], c: [1] }));
  const repeated = report({ a: Array(50).fill(0), b: Array(50).fill(1), c: Array(50).fill(1) }, { baseline });
  expect(repeated.scorers).toEqual(report({ a: [0], b: [1], c: [1] }, { baseline }).scorers);
  expect(repeated.scorers[0].comparison).toMatchObject({ cases: 3, verdict: 'unclear' });
});

it('matches cases by id, and names what only one side has', () => {
  const baseline = toBaseline(report({ a: [1, 0, 0], b: [0], edited: [1], gone: [1] }));
  const now = report({ fresh: [1], edited: [0], b: [0], a: [0, 0, 1] }, { baseline, expected: { edited: 'other' } });
  expect(now.scorers[0].comparison).toMatchObject({ cases: 2, verdict: 'same' });
  expect(now.unmatched).toMatchObject({ newCases: ['fresh'], changedCases: ['edited'], droppedCases: ['gone'] });

  const renamed = report({ a: [1] }, { baseline, scorer: 't' });
  expect(renamed.unmatched).toMatchObject({ newScorers: ['t'], droppedScorers: ['s'] });
  expect(listCodes(renamed)).toEqual(['not_comparable']);
});

it('fails below a threshold, and whenever a score is missing', () => {
  const thresholds = parseThresholds(['0.1', 's=0.8'], ['s']);
  const judge = (scores) => listCodes(report(scores, { thresholds }));
  expect(judge({ a: [0.7], b: [0.8], c: [0.9] })).toEqual([]);
  expect(judge({ a: [0.79] })).toEqual(['below_threshold']);
  expect(judge({ a: [null] })).toEqual(['no_scores']);
  expect(judge({ a: [1], b: [{ status: 'skipped', scores: {} }] })).toEqual(['budget_spent']);
  expect(judge({ a: [1, { status: 'completed', scores: { s: { score: null, error: 'No.' } } }] })).toEqual([
    'scorer_error',
  ]);
  expect(() => parseThresholds(['80'], ['s'])).toThrow('from 0 to 1');
  expect(() => parseThresholds(['t=1'], ['s'])).toThrow('The scorers are "s"');
});

it('fails if a scorer that the baseline has no longer applies to any case', () => {
  const score = (t) => ({ a: [{ status: 'completed', scores: { s: { score: 1 }, t: { score: t } } }] });
  const scorers = ['s', 't'];
  expect(listCodes(report(score(null), { scorers }))).toEqual([]);
  const baseline = toBaseline(report(score(1), { scorers }));
  expect(report(score(null), { scorers, baseline }).failures).toMatchObject([{ code: 'no_scores', scorer: 't' }]);
});

it('saves no baseline that lacks scores, and none over the one that it has failed against', () => {
  const baseline = toBaseline(report({ a: [1], b: [1], c: [1] }));
  const fitsNewAndSameFile = (scores, settings = {}) =>
    [false, true].map((replaces) => isFitAsBaseline(report(scores, { baseline, ...settings }), replaces));
  expect(fitsNewAndSameFile({ a: [1], b: [0] }, { thresholds: new Map([['s', 1]]) })).toEqual([true, true]);
  expect(fitsNewAndSameFile({ a: [0], b: [0], c: [0] })).toEqual([true, false]);
  expect(fitsNewAndSameFile({ other: [0] })).toEqual([true, false]);
  expect(fitsNewAndSameFile({ a: [null] })).toEqual([false, false]);
  expect(fitsNewAndSameFile({ a: [1], b: [{ status: 'skipped', scores: {} }] })).toEqual([false, false]);
});

it('fails a JUnit test only if the eval has failed', () => {
  const render = (threshold: number) =>
    renderJunitReport(report({ a: [1], b: [0] }, { thresholds: new Map([['s', threshold]]) }));
  expect(render(0.5)).toContain('tests="3" failures="0"');
  expect(render(0.6)).toContain('tests="3" failures="2"');
});

it('keeps text from users and models as text in every format', () => {
  const text = '<img src=x>]]>&"\0\x1b[2J\u202e\ud800\uffff';
  const run = {
    status: 'completed',
    output: text,
    calls: [{ tool: text, args: text }],
    scores: { s: { score: 0, reason: text } },
  };
  const odd = report({ [text]: [run] }, { thresholds: new Map([['s', 1]]), model: text });
  for (const markup of [renderHtmlReport(odd), renderJunitReport(odd)]) {
    expect(markup).toContain('&#60;img src=x&#62;]]&#62;&#38;&#34;\\u0000\\u001b[2J\\u202e\uFFFD\uFFFD');
    expect(markup).not.toMatch(/<img|(?!\n)[\p{Cc}\p{Cf}\p{Cs}\uffff]/u);
  }
  const lines: string[] = [];
  printReport({ print: (...parts) => lines.push(parts.map(toPlainText).join('')) } as never, odd);
  expect(lines.join('')).toContain('\\u0000\\u001b[2J\\u202e');
  expect(lines.join('')).not.toMatch(/[\p{Cc}\p{Cf}]/u);
});
