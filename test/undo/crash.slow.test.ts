import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from 'evercrew/client';
import { expect, it, onTestFinished } from 'vitest';
import { eventually, newPlace, workerProcess } from '../support/harness.js';

const config = new URL('crash.config.ts', import.meta.url);
const UNTIL_KILL = ['reserve', 'charge', 'ship', 'undo ship', 'undo charge'];

it('after a SIGKILL in the second of three undos, asks about that one only and repeats nothing unasked', async () => {
  const place = await newPlace();
  const env = { BOOK_FILE: join(place.folder, 'book.jsonl') };
  const entriesOf = ({ id }) =>
    readFileSync(env.BOOK_FILE, 'utf8')
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line))
      .filter(({ run }) => run === id);
  const linesOf = (run) => entriesOf(run).map(({ line }) => line);
  const first = await workerProcess(config, place, { ...env, HANGS_IN: 'undo charge' });
  const client = await connect({ ...place, onProgress: () => {} });
  onTestFinished(() => client.close());

  const [confirmed, retried, ended] = await Promise.all(
    ['reversed', 'reversed', 'kept'].map((name) => client.start(name)),
  );
  await ended.result();
  const cases = [
    { run: confirmed, undoing: confirmed, answer: 'done', repeated: [] },
    { run: retried, undoing: retried, answer: 'retry', repeated: ['undo charge'] },
    { run: ended, undoing: await ended.undo(), answer: 'done', repeated: [] },
  ];
  await eventually(() => cases.every(({ run }) => linesOf(run).includes('undo charge')));
  await first.kill();
  await workerProcess(config, place, env);

  for (const { run, undoing, answer, repeated } of cases) {
    const request = await undoing.nextRequest();
    expect(request).toMatchObject({ kind: 'outcome_unknown', tool: 'charge.undo' });
    expect(linesOf(run)).toEqual(UNTIL_KILL);
    await undoing.answer(request, answer);

    expect(await undoing.result()).toMatchObject({
      status: 'completed',
      undo: { undone: [{ tool: 'ship' }, { tool: 'charge' }, { tool: 'reserve' }], remaining: [] },
    });
    expect(linesOf(run)).toEqual([...UNTIL_KILL, ...repeated, 'undo reserve']);
    const asked = [];
    for await (const { type, payload } of undoing.events()) if (type === 'request.opened') asked.push(payload.request);
    expect(asked).toEqual([request.id]);

    const receipts = await run.receipts();
    expect(receipts.map(({ tool, state, starts }) => `${tool} ${state} ${starts}`)).toEqual([
      'reserve undone 1',
      'charge undone 1',
      'ship undone 1',
      'ship.undo done 1',
      `charge.undo done ${1 + repeated.length}`,
      'reserve.undo done 1',
    ]);
    // The retried undo has the same key both times.
    const keys = new Set(entriesOf(run).map(({ key }) => key));
    expect([...keys]).toEqual(receipts.map(({ idempotencyKey }) => idempotencyKey));
  }
});
