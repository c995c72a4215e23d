import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createDesk, listOutputs } from './desk-cli.js';

const COMPLAINTS = ['eval', 'complaint', '--cases', 'cases.csv'];

it("stubs effects, runs reads, and leaves nothing in the project's store or on its server", async () => {
  const desk = createDesk({ 'cases.csv': 'order,extra\nA7,\nA7,2\n' });
  const onConnection = vi.fn((socket) => socket.destroy());
  const server = createServer(onConnection).listen(0, '127.0.0.1');
  onTestFinished(() => void server.close());
  await once(server, 'listening');
  const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const remote = { TEMPORAL_ADDRESS: address, TEMPORAL_API_KEY: 'key', TEMPORAL_NAMESPACE: 'live' };
  Object.assign(desk.env, remote, { EVERCREW_STORE: 'live.db' });
  const { value, code } = await desk.json(...COMPLAINTS, '-n', '2');

  const stubbed = (amount: number) => ({ amount, receipt: 'The call succeeded.' });
  expect([code, listOutputs(value)]).toEqual([0, [40, 42].map((amount) => [stubbed(amount), stubbed(amount)])]);
  for (const { calls } of value.cases.flatMap(({ runs }) => runs))
    expect(calls.map(({ tool }) => tool).sort()).toEqual(['look_up', 'notify', 'refund', 'stamp']);
  expect(desk.calls()).toEqual(Array(4).fill('look_up A7'));
  expect(desk.list('.')).toEqual(['calls.log', 'cases.csv', 'evercrew.config.ts']);
  expect(desk.list('.evercrew')).toEqual(['evals']);
  expect(onConnection).not.toHaveBeenCalled();
});

it('uses the tools of the scorers file', async () => {
  const tools = "export const tools = { look_up: () => 5, refund: ({ order }) => 'R-' + order };";
  const desk = createDesk({ 'cases.csv': 'order\nA7\n', 'scorers.ts': tools });
  const { value } = await desk.json(...COMPLAINTS, '--scorers', 'scorers.ts');
  expect([listOutputs(value), desk.calls()]).toEqual([[[{ amount: 5, receipt: 'R-A7' }]], []]);
});

it('with real effects, approves nothing and answers for nobody', async () => {
  const replies = { message: 'hello', review: 'enough' };
  const desk = createDesk({ 'cases.csv': 'order\nA7\n', 'chat.jsonl': [{ who: 'Ada', replies }] });
  const { value } = await desk.json(...COMPLAINTS, '--real-effects');
  expect(desk.calls()).toEqual(['stamp', 'look_up A7', 'notify A7']);
  expect(value.cases[0].runs[0]).toMatchObject({ outcome: 'refused', scores: { completed: { score: 0 } } });

  const chat = await desk.json('eval', 'chat', '--cases', 'chat.jsonl', '--real-effects');
  expect(chat.value.cases[0].runs[0].error.message).toContain('waits for a person at chat/review');
});

it('gives the replies of a case in turn, lets other waits expire, and stops a run that cannot go on', async () => {
  const desk = createDesk({
    'cases.jsonl': [
      { who: 'Ada', replies: { message: ['one', 'two'], review: ['more', 'enough'] } },
      { who: 'Bo' },
      { who: 'Cy', replies: { message: 'one' } },
      { who: 'Di', replies: { message: 7 } },
      { who: 'Ed', replies: { message: 'one', review: 'perhaps' } },
    ],
  });
  const { value } = await desk.json('eval', 'chat', '--cases', 'cases.jsonl');
  expect(value.cases.map(({ runs: [{ output, error }] }) => error?.message ?? output)).toEqual([
    'one,two',
    'left after 0',
    expect.stringContaining('waits at chat/review, and the case has no reply left'),
    expect.stringContaining("The case's reply does not fit"),
    expect.stringContaining("The case's reply does not fit"),
  ]);
  expect(value.scorers[0].mean).toBe(0.4);
});

it('keeps the memory of each run to itself', async () => {
  const desk = createDesk({ 'cases.csv': 'prompt\nTell of the tides\n' });
  const { value } = await desk.json('eval', 'diarist', '--cases', 'cases.csv', '-n', '2', '--concurrency', '1');
  expect(listOutputs(value)).toEqual([['new to the tides', 'new to the tides']]);
});

it('takes recordings as cases: their results and decisions are reused, and models are called afresh', async () => {
  const desk = createDesk({});
  const dev = desk.start('dev');
  const recorder = fileURLToPath(new URL('record-desk.mjs', import.meta.url));
  await promisify(execFile)(process.execPath, [recorder], { cwd: desk.folder });
  await dev.waitForOutput('Ctrl-C');
  desk.write('calls.log', '');
  desk.write('repriced', '');

  // `dev` is serving the project, with its real tools.
  const { value, stderr } = await desk.json('eval', 'complaint', '--cases', 'recordings', '--threshold', '1');
  expect(stderr).toContain('leaves out 2 recordings of "reader", "triage"');
  expect(value.cases.map(({ id, runs: [{ outcome, output }] }) => [id, outcome, output])).toEqual([
    ['A7', 'refunded', { amount: 40, receipt: 'receipt for A7' }],
    ['B8', 'refused', null],
  ]);
  expect([value.passed, desk.calls()]).toEqual([true, []]);

  const reader = await desk.json('eval', 'reader', '--cases', 'recordings/R1.json');
  expect(listOutputs(reader.value)).toEqual([['acme: Dear desk']]);

  desk.env.WORSE = '1';
  const triage = await desk.json('eval', 'triage', '--cases', 'recordings/T1.json');
  expect(triage.value.cases[0]).toMatchObject({ expected: 'billing', scores: { exact: 0 } });
  expect(desk.calls()).toEqual(['model invoice turn 0', 'model invoice turn 1']);
}, 400_000);
