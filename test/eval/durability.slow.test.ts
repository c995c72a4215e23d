import { expect, it } from 'vitest';
import { createDesk, JUDGED, listOutputs } from './desk-cli.js';

const CASES = 'ticket,expected\ninvoice A,billing\ncrash B,technical\ninvoice C,billing\n';
const EVAL = ['eval', 'triage', '--cases', 'cases.csv', '--scorers', 'scorers.ts', '--concurrency', '1'];
const EACH_CALL_ONCE = ['invoice A', 'crash B', 'invoice C'].flatMap((ticket) => [
  `model ${ticket} turn 0`,
  `look_up ${ticket}`,
  `model ${ticket} turn 1`,
  `judge ${ticket}`,
]);

it('goes on after SIGKILL in a run and in a judge, and pays for no recorded call again', async () => {
  const desk = createDesk({ 'cases.csv': CASES, 'scorers.ts': JUDGED });
  await desk.killAt('crash B turn 1', EVAL);
  await desk.killAt('judge invoice C', EVAL);
  const { value, code, stderr } = await desk.json(...EVAL);

  expect(stderr).toContain('Going on with an unfinished eval');
  expect(desk.calls()).toEqual(EACH_CALL_ONCE);
  expect([code, value.scorers.map(({ mean }) => mean)]).toEqual([0, [1, 0.75]]);
  expect(desk.list('.evercrew/evals')).toEqual([]);
}, 180_000);

it('replays the time that it has skipped when it goes on after SIGKILL', async () => {
  const replies = { message: 'hello', review: 'more' };
  const desk = createDesk({ 'cases.jsonl': [{ who: 'Ada', replies }] });
  const args = ['eval', 'chat', '--cases', 'cases.jsonl'];
  await desk.killAt('wrap Ada', args);
  expect(listOutputs((await desk.json(...args)).value)).toEqual([['left after 1']]);
}, 180_000);

it('reports what the budget left out, and pays only for that when it is raised', async () => {
  const desk = createDesk({ 'cases.csv': CASES, 'scorers.ts': JUDGED });
  // The first case costs $0.22, and the second $0.11 before its judge.
  const first = await desk.json(...EVAL, '--budget', '0.3', '--save-baseline', 'baseline.json');
  expect(first.value.cases.map(({ runs }) => runs[0].status)).toEqual(['completed', 'skipped', 'skipped']);
  expect([first.code, first.value.failures[0].code]).toEqual([1, 'budget_spent']);
  expect(desk.calls()).toEqual(EACH_CALL_ONCE.slice(0, 7));
  expect(desk.list('.')).not.toContain('baseline.json');

  const second = await desk.json(...EVAL, '--budget', '2');
  expect([second.code, second.value.runs]).toEqual([0, { completed: 3, failed: 0, skipped: 0 }]);
  expect(desk.calls()).toEqual(EACH_CALL_ONCE);
  expect(second.value.spend.usage.modelCalls).toBe(9);
});

it('holds an embedder to the budget too', async () => {
  const config = `import { appendFileSync } from 'node:fs';
import { agent, project } from 'evercrew';
import { scriptedModel } from 'evercrew/testing';
const embedder = {
  provider: 'acme',
  modelId: 'vectors',
  maxEmbeddingsPerCall: 1,
  async doEmbed() {
    appendFileSync('calls.log', 'embed\\n');
    return { embeddings: [[1, 0]], usage: { tokens: 1_000_000 } };
  },
};
const knowledge = ['Tides', 'Winds', 'Reefs'].map((text) => ({ text }));
const llm = scriptedModel(() => 'Yes.');
const sailor = agent({ role: 'Sailor', goal: 'Know.', backstory: 'Knows.', llm, knowledge, embedder });
export default project({ agents: [sailor], prices: process.env.PRICED ? { 'acme/vectors': { input: 1, output: 0 } } : {} });`;
  const desk = createDesk({ 'cases.csv': 'prompt\nTides?\n' });
  desk.write('evercrew.config.ts', config);
  const runEval = async (budget: string) =>
    (await desk.json('eval', 'sailor', '--cases', 'cases.csv', '--budget', budget)).value;
  expect([(await runEval('2.5')).error?.code, desk.calls()]).toEqual(['price_unknown', []]);

  desk.env.PRICED = '1';
  expect(await runEval('2.5')).toMatchObject({ runs: { skipped: 1 }, spend: { cost: 3 } });
  expect(desk.calls()).toHaveLength(3);
  expect(await runEval('20')).toMatchObject({ passed: true, runs: { completed: 1 } });
});

it('keeps the runs for a mended scorer, and never for other code, cases or options', async () => {
  const broken = 'export const scorers = { own: () => NaN };';
  const desk = createDesk({ 'cases.csv': 'ticket\ninvoice A\n', 'scorers.ts': broken });
  const first = await desk.run(...EVAL);
  expect([first.code, first.stdout]).toEqual([1, expect.stringContaining('It returned NaN')]);

  desk.write('evercrew.config.ts', desk.read('evercrew.config.ts').replace('? 99 : 40', '? 99 : 41'));
  expect((await desk.run(...EVAL)).stderr).toContain('differs in its code.');
  expect((await desk.run(...EVAL, '-n', '2')).stderr).toContain('differs in its options.');
  desk.write('cases.csv', 'ticket\ninvoice B\n');
  expect((await desk.run(...EVAL, '-n', '2')).stderr).toContain('differs in its cases.');
  expect(desk.list('.evercrew/evals')).toHaveLength(3);
  expect(desk.calls()).toHaveLength(6 * 3);

  desk.write('scorers.ts', 'export const scorers = { own: () => 1 };');
  expect((await desk.run(...EVAL, '-n', '2')).code).toBe(0);
  expect(desk.calls()).toHaveLength(6 * 3);
}, 180_000);

it('stops at Ctrl-C, refuses a second process, and draws a bar in a terminal', async () => {
  const desk = createDesk({ 'cases.jsonl': [{}] });
  const args = ['eval', 'poller', '--cases', 'cases.jsonl'];
  const command = desk.startInTerminal(args);
  await command.waitForOutput('0/1 runs');
  expect((await desk.json(...args)).value.error.code).toBe('eval_running');
  const { code, stderr, stdout } = await command.stop('SIGINT');
  expect([code, stdout]).toEqual([130, '']);
  expect(stderr).toMatch(/░{20}[^]*The same command goes on from here/);

  const { value } = await desk.json(...args, '--timeout', '2s');
  expect(value.cases[0].runs[0].error).toMatchObject({
    code: 'stopped',
    message: expect.stringContaining('--timeout'),
  });
  expect(value.failures[0].code).toBe('no_output');
});
