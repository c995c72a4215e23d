import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { CREWAI_VERSIONS } from './install-python.js';
import { isAlive, usePythonWorker } from './python-worker.js';

type Started = Awaited<ReturnType<ReturnType<typeof usePythonWorker>['start']>>;

/** Answers once the waiting program has no process, so that the answer causes a replay. */
async function answerLater({ run, pids }: Started, answer: string, before = () => {}) {
  const request = await run.nextRequest();
  await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), 30_000);
  before();
  await run.answer(request, answer);
  return request;
}

describe.each(CREWAI_VERSIONS)('a replay on CrewAI %s', (version) => {
  const { start, getFolder, getClient } = usePythonWorker(version);

  it.concurrent('reads the same times, random numbers and uuids in every thread', async () => {
    const [started, other] = await Promise.all([start('replays.values'), start('replays.values')]);
    expect(await answerLater(started, 'green')).toMatchObject({ kind: 'feedback', message: 'Pick a colour\nColour:' });
    expect((await answerLater(started, 'y')).message).toContain('Sure?');
    expect(await started.completed()).toMatchObject({ output: ['green', true], usage: { modelCalls: 3 } });
    expect(started.notes()).toHaveLength(3);
    expect(new Set(started.notes()).size).toBe(1);
    expect(await started.events('python.printed')).toEqual([{ text: 'Pick a colour' }]);

    await other.run.nextRequest();
    const listUuids = ({ notes }: Started) => notes()[0]!.match(/[\da-f-]{36}/g)!;
    expect(new Set([...listUuids(started), ...listUuids(other)]).size).toBe(8);
    await other.run.cancel();
  });

  it.concurrent('skips the flow methods that it can restore, and runs the one again that it cannot', async () => {
    const started = await start('replays.shop');
    await answerLater(started, 'ada');
    expect(await started.completed()).toMatchObject({
      output: ['ADA', 'opened', 'left', 'right', 1, true],
      usage: { modelCalls: 2 },
    });
    expect(started.notes()).toEqual(['open', 'fill', 'side', 'side', 'connect', 'connect']);
  });

  it.concurrent.runIf(version.startsWith('1.'))(
    'takes the outcome that a person picks for @human_feedback',
    async () => {
      const started = await start('replays.review');
      expect(await answerLater(started, 'no')).toMatchObject({
        message: 'the draft\n\nPublish it?',
        options: ['yes', 'no', 'no-answer'],
      });
      expect(await started.completed()).toMatchObject({ output: 'stopped: no', usage: { modelCalls: 1 } });
      expect(started.notes()).toEqual(['draft']);
    },
  );

  it.concurrent('keeps what tools have written in a folder that the entry point empties', async () => {
    const started = await start('replays.empties_output');
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: ['page', 'single', false, false] });
  });

  it.concurrent('repeats no tool or callback when the process is killed at every model call', async () => {
    const started: Started = await start('replays.crashes', {
      onModelCall: () => process.kill(started.pids().at(-1)!, 'SIGKILL'),
    });
    expect(await started.completed()).toMatchObject({ output: [['first'], ['sent to first'], true] });
    expect([started.notes(), started.requests().length, started.pids().length]).toEqual([
      ['email first', 'callback'],
      4,
      5,
    ]);
  });

  it.concurrent("goes on in a flow method that was cut off, with the flow's own id", async () => {
    const started: Started = await start('replays.shop', {
      onModelCall: ({ prompt }) => prompt.includes('opened') && process.kill(started.pids().at(-1)!, 'SIGKILL'),
    });
    await started.run.answer(await started.run.nextRequest(), 'ada');
    expect(await started.completed()).toMatchObject({ output: ['ADA', 'opened', 'left', 'right', 1, true] });
    expect([started.notes().slice(0, 4), started.requests().length]).toEqual([['open', 'fill', 'fill', 'side'], 2]);
  });

  it.concurrent('returns the result of the parallel method that had ended last', async () => {
    const started = await start('replays.race');
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: 'slow' });
  });

  it.concurrent("does not repeat a change that another thread made during a tool's call", async () => {
    const started = await start('replays.shares_list');
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: ['added'] });
  });

  it.concurrent("restores an async task that ended during another's callback", async () => {
    const started: Started = await start('replays.closes_together', {
      onModelCall: ({ system }) =>
        system.includes('Courier') && vi.waitFor(() => expect(started.notes()).toEqual(['slow']), 30_000),
    });
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: [['slow', 'fast'], 'slow', 'fast', true] });
    expect([started.notes(), started.requests().length]).toEqual([['slow', 'fast'], 3]);
  });

  it.concurrent('warns of what a tool keeps and a replay would lack', async () => {
    const { completed, events } = await start('replays.keeps_in_tool');
    await completed();
    expect(await events('python.warned')).toEqual([{ message: expect.stringContaining('"keep" keeps a value') }]);
  });

  it.concurrent('runs a callback again whose changes it cannot restore', async () => {
    const started = await start('replays.keeps_function');
    await answerLater(started, 'ada');
    expect(await started.completed()).toMatchObject({ output: 'hello ada' });
    expect(started.notes()).toEqual(['callback', 'callback']);
  });

  it.concurrent('runs no callback again on a Python that pickles enums by name', async () => {
    const started = await start('replays.keeps_enum');
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: ['RAW'] });
    expect(started.notes()).toEqual(['callback']);
  });

  it.concurrent('finds its way back into a callback that has kicked off crews', async () => {
    const started: Started = await start('crews.nested', {
      onModelCall: () => process.kill(started.pids().at(-1)!, 'SIGKILL'),
    });
    expect(await started.completed()).toMatchObject({ output: ['one done', 'two done', 'last'] });
    expect(started.requests()).toHaveLength(4);
  });

  it.concurrent('stops where it diverges, and a fork goes on once the cause is gone', async () => {
    const file = () => join(getFolder(), `diverges-${version}.txt`);
    writeFileSync(file(), 'before');
    const started = await start('replays.diverges', { args: [file()] });
    await answerLater(started, 'yes', () => writeFileSync(file(), 'after'));
    expect((await started.run.result()).error).toMatchObject({
      code: 'python_diverged',
      message: expect.stringMatching(
        /at common\.py:\d+ as it was: tasks\.0\.description was "SAY before", and is now "SAY after"/,
      ),
    });
    expect(started.requests()).toHaveLength(1);

    writeFileSync(file(), 'before');
    const fork = await getClient().fork(started.run.id);
    expect(await fork.result()).toMatchObject({ output: 'finished' });
    expect(started.requests()).toHaveLength(2);
  });

  it.concurrent('goes on after a prompt in tasks.yaml has been reworded', async () => {
    const started = await start('replays.reworded');
    const file = join(getFolder(), 'config/tasks.yaml');
    await answerLater(started, 'yes', () => writeFileSync(file, readFileSync(file, 'utf8').replace('hello', 'hi')));
    expect(await started.completed()).toMatchObject({ output: 'hello team', usage: { modelCalls: 1 } });
  });

  it.concurrent('lets a fork try a failed callback again, and pay for nothing twice', async () => {
    const { run, tag, notes, requests } = await start('replays.fails_until_mended');
    expect((await run.result()).error).toMatchObject({ code: 'FileNotFoundError' });
    writeFileSync(join(getFolder(), `${tag}.txt`), '');
    const fork = await getClient().fork(run.id);
    expect(await fork.result()).toMatchObject({ output: ['second', ['first']] });
    expect([notes(), requests().length]).toEqual([['email first'], 3]);
  });
});

describe('a replay of a script whose function is called for it', () => {
  const { start } = usePythonWorker(CREWAI_VERSIONS.at(-1)!, { settings: 'entry: script.py\n' });

  it('has its state, the order of its dictionary and the text of its open file', async () => {
    const started = await start('script');
    await answerLater(started, 'yes');
    expect(await started.completed()).toMatchObject({ output: ['high', ['high', 'low'], 'written'] });
    expect(started.notes()).toEqual(['rank']);
  });
});
