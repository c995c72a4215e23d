// Runs that were frozen before there was an inbox or an undo get both from a worker of this release.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { createWorker } from 'evercrew/worker';
import { afterAll, beforeAll, describe, expect, inject, it, vi } from 'vitest';
import { answer } from '../formats/driving.js';
import { type Deployment, FORMATS_FOLDER, locateFixture, readExpected, restore } from '../formats/frozen-runs.js';
import { loadScenarioSet } from '../formats/scenario.js';
import { createLocation } from '../store/databases.js';
import { eventually } from '../support/harness.js';

const undos = vi.hoisted(() => []);

// The file of scenarios must never change, so this stands in for a deploy that gives two of its tools an undo.
vi.mock('evercrew', async (importOriginal) => {
  const evercrew = await importOriginal();
  const withUndo = (options) => ({
    ...options,
    undo: ({ item }, result, { run }) => void undos.push({ run: run.id, line: `${options.name} ${item}: ${result}` }),
  });
  const tool = (options) => evercrew.tool(['reserve', 'ship'].includes(options.name) ? withUndo(options) : options);
  return { ...evercrew, tool };
});

/** The scenarios whose `begin` returned the request that they left open, with the ids of their runs. */
const WAITING = {
  'approval-in-child': 'approval-in-child',
  'feedback-with-buffered-message': 'feedback-with-buffered-message',
  'unknown-outcome-open': 'unknown-outcome-open-fork',
  'partial-quorum': 'partial-quorum',
  'tainted-call': 'tainted-call',
  'continued-tour': 'continued-tour',
};

for (const [format, variant] of [
  ['runs-1', 'plain-sqlite'],
  ['runs-3', 'encrypted-postgres'],
]) {
  const fixture = locateFixture(FORMATS_FOLDER, format, 'core', variant);
  describe.skipIf(fixture.onPostgres && inject('postgresUrl') === undefined)(fixture.name, () => {
    let deployment: Deployment;
    let worker: Awaited<ReturnType<typeof createWorker>>;
    const listOpen = (tenant: string) => deployment.context.client.requests({ tenant });

    beforeAll(async () => {
      undos.length = 0;
      const folder = mkdtempSync(join(inject('scratchFolder'), 'frozen-'));
      deployment = await restore(fixture, folder, createLocation(fixture.onPostgres ? 'PostgreSQL' : 'SQLite'));
      const { createProject } = await loadScenarioSet(fixture.set);
      const project = createProject({ signed: fixture.encrypted, onCall: async () => {} });
      worker = await createWorker({ ...deployment.settings, project, drainFor: '1s' });
      void worker.run();
    }, 120_000);

    afterAll(async () => {
      await worker?.shutdown();
      await deployment?.close();
    }, 120_000);

    it.each(Object.entries(WAITING))('lists the request of %s as its release showed it', async (scenario, runId) => {
      const [request, ...others] = await eventually(async () => {
        const open = await deployment.context.client.requests();
        const own = open.filter((one) => one.runId === runId);
        return own.length > 0 && own;
      });
      const { id, digest, kind, message, args } = readExpected(fixture)[scenario].kept;
      expect(request).toMatchObject({ id, digest, kind, message });
      expect([request.args, others]).toEqual([args, []]);
      if (scenario === 'partial-quorum' && fixture.encrypted) expect(request.signatures?.given).toEqual(['treasurer']);
      expect(await listOpen(scenario)).toEqual([request]);
    });

    it('takes a decision on a request from the list, and then drops it', async () => {
      const id = 'tainted-call';
      const [request] = await eventually(async () => (await listOpen(id)).length > 0 && listOpen(id));
      const context = { ...deployment.context, id, signal: deployment.serverEnded };
      await answer(context, await context.client.get(id), request);
      await eventually(async () => (await listOpen(id)).every((open) => open.id !== request.id));
    });

    it.each(['feedback-with-buffered-message', 'continued-tour'])('cancels %s with undo', async (id) => {
      const run = await deployment.context.client.get(id);
      await run.cancel({ undo: true });
      const { status, undo } = await run.result();
      expect(status).toBe('cancelled');
      expect(undos.filter((one) => one.run === id).map(({ line }) => line)).toEqual(
        ['ship d', 'ship c', 'ship b', 'ship a', 'reserve tea'].map((call) => `${call}: ${call} ok`),
      );
      expect(undo.undone.map(({ tool }) => tool)).toEqual(['ship', 'ship', 'ship', 'ship', 'reserve']);
      expect(undo.remaining).toMatchObject(
        ['seal', 'notify', 'notify', 'book'].map((tool) => ({ tool, reason: 'no_undo' })),
      );
      expect((await run.receipts()).filter(({ state }) => state === 'undone')).toHaveLength(5);
      expect(await listOpen(id)).toEqual([]);
    });
  });
}
