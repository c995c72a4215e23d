import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { CREWAI_VERSIONS } from './install-python.js';
import { isAlive, usePythonWorker } from './python-worker.js';

const version = CREWAI_VERSIONS.at(-1)!;

describe('one worker', () => {
  const { start, startWorker, killWorkers, getFolder } = usePythonWorker(version, {
    env: { EVERCREW_PYTHON_PROCESSES: '1' },
  });

  it('can be killed at every model call, and its Python dies with it', async () => {
    const seen = new Set<string>();
    const { completed, notes, pids, requests } = await start('replays.crashes', {
      async onModelCall({ messages }) {
        if (seen.size === seen.add(JSON.stringify(messages)).size) return;
        await killWorkers();
        await startWorker();
      },
    });
    expect(await completed()).toMatchObject({ output: [['first'], ['sent to first'], true] });
    expect([notes(), seen.size, requests().length]).toEqual([['email first', 'callback'], 4, 8]);
    await vi.waitFor(() => expect(pids().filter(isAlive)).toEqual([]), 30_000);
  });

  it('makes a run wait while all of its processes are in use', async () => {
    let release = () => {};
    const held = new Promise<void>((resolve) => (release = resolve));
    const first = await start('crews.braces', { onModelCall: () => held });
    await vi.waitFor(() => expect(first.requests()).toHaveLength(1), 60_000);
    const second = await start('crews.braces');
    await vi.waitFor(
      async () => expect((await second.run.status()).notices[0]?.reason).toContain('EVERCREW_PYTHON_PROCESSES'),
      60_000,
    );
    expect(second.pids()).toEqual([]);
    release();
    expect(await second.completed()).toMatchObject({ status: 'completed' });
    expect(first.pids()).toHaveLength(1);
  });

  it('runs no Python without --python, and says what the run waits for', async () => {
    const { run, completed, pids } = await start('replays.reworded');
    const request = await run.nextRequest();
    await killWorkers();
    writeFileSync(
      join(getFolder(), 'evercrew.config.ts'),
      `import { flow, project } from 'evercrew';
       export default project({ flows: [flow({ name: 'other' }).start('go', { run: () => 1 })] });`,
    );
    await startWorker([]);
    await run.answer(request, 'yes');
    await vi.waitFor(async () => expect((await run.status()).notices[0]?.reason).toContain('--python'), 60_000);
    expect(pids()).toHaveLength(1);
    await killWorkers();
    await startWorker();
    expect(await completed()).toMatchObject({ output: 'hello team' });
  });
});

describe('two workers', () => {
  const { start } = usePythonWorker(version, { workerCount: 2 });

  it.concurrent.each([1, 2, 3])(
    'share a program without repeating a tool, a callback or a model call (%i)',
    async () => {
      const { completed, notes, requests } = await start('crews.whole');
      expect(await completed()).toMatchObject({ output: { order: 4, sent: ['sales@example.com'] } });
      expect(notes().filter((note) => note !== 'after')).toEqual(['ordered 4', 'email sales@example.com']);
      expect(requests()).toHaveLength(6);
    },
  );

  it.concurrent.each([1, 2, 3])('share a flow, and a callback that kicks off crews (%i)', async () => {
    const [shop, nested] = await Promise.all([start('replays.shop'), start('crews.nested')]);
    await shop.run.answer(await shop.run.nextRequest(), 'ada');
    expect(await shop.completed()).toMatchObject({ output: ['ADA', 'opened', 'left', 'right', 1, true] });
    expect(await nested.completed()).toMatchObject({ output: ['one done', 'two done', 'last'] });
    expect(shop.notes().filter((note) => note === 'open')).toHaveLength(1);
    expect([shop.requests().length, nested.requests().length]).toEqual([2, 4]);
  });
});
