import { expect, it, onTestFinished } from 'vitest';
import { modelServer } from '../support/model-server.js';
import { createDesk, JUDGED } from './desk-cli.js';

const toCsv = (tickets: string[]) => `ticket,expected\n${tickets.map((ticket) => `${ticket},billing\n`).join('')}`;
const INVOICES = [1, 2, 3, 4, 5].map((number) => `invoice ${number}`);

it('saves a baseline, fails when a change makes things worse, and writes each report', async () => {
  const desk = createDesk({ 'cases.csv': toCsv([...INVOICES, 'poison', 'old']) });
  const args = ['eval', 'triage', '--cases', 'cases.csv', '--save-baseline', 'baseline.json'];
  const first = await desk.run(...args, '--threshold', '0.7');
  expect([first.code, first.stdout]).toEqual([0, expect.stringContaining('Passed: 7 cases, 7 runs (1 failed)')]);
  expect(first.stderr).toContain('7/7 runs, 1 failed');
  const saved = desk.read('baseline.json');

  desk.env.WORSE = '1';
  desk.write('cases.csv', toCsv(['new', 'poison', ...INVOICES.toReversed()]));
  const outs = ['r.html', 'r.xml', 'r.json'].flatMap((name) => ['--out', `reports/${name}`]);
  const { code, stdout } = await desk.run(...args, '--baseline', 'baseline.json', ...outs);
  expect(code).toBe(1);
  expect(stdout).toMatch(/exact +6 +0\.83 +0\.00 +-0\.83 +-1\.00 to -0\.40 +worse/);
  expect(JSON.parse(desk.read('reports/r.json')).unmatched).toMatchObject({ newCases: ['new'], droppedCases: ['old'] });
  expect(desk.read('reports/r.xml')).toContain('tests="8" failures="6"');
  expect(desk.read('reports/r.html')).toContain('Against the baseline');
  expect(desk.read('baseline.json')).toBe(saved);
  expect(desk.list('.')).not.toContain('output');
});

it('tries another model with --model, which leaves the judge alone, and holds to no budget that it cannot count', async () => {
  const server = await modelServer(() => 'billing');
  onTestFinished(server.close);
  const desk = createDesk({ 'cases.csv': toCsv(['crash']), 'scorers.ts': JUDGED });
  desk.env.OPENAI_BASE_URL = server.url;
  const args = ['eval', 'triage', '--cases', 'cases.csv', '--scorers', 'scorers.ts', '--model', 'openai/unlisted'];
  expect((await desk.json(...args, '--budget', '1')).value.error.code).toBe('price_unknown');
  expect(server.requests).toEqual([]);

  const { value } = await desk.json(...args);
  expect(value.cases[0].scores).toEqual({ exact: 1, clear: 1 });
  expect(value.spend.unpricedModels).toEqual(['openai/unlisted']);
  expect([server.requests.map(({ model }) => model), desk.calls()]).toEqual([['unlisted'], ['judge crash']]);
});
