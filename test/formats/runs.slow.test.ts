// Runs that a released Evercrew left in flight. If one no longer ends as it did, mend the code: never record it anew.
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import type { Recording } from 'evercrew/client';
import { beforeAll, describe, expect, inject, it } from 'vitest';
import { raceWithAbort } from '../../dist/io/abort.js';
import { checkRecording } from '../../dist/testing/rehearsal/read-recording.js';
import { createLocation } from '../store/databases.js';
import { type Continuation, finishScenarios, listFixtures, readExpected, restore } from './frozen-runs.js';
import { loadScenarioSet } from './scenario.js';

const TRY_MS = 240_000;

for (const fixture of listFixtures()) {
  describe.skipIf(fixture.onPostgres && inject('postgresUrl') === undefined)(fixture.name, () => {
    const expected = readExpected(fixture);
    let continuations: Record<string, Continuation>;
    let recordings: PromiseSettledResult<Recording>[];

    const finishCopy = async (unfinished: Set<string>) => {
      const folder = mkdtempSync(join(inject('scratchFolder'), 'frozen-'));
      const deployment = await restore(fixture, folder, createLocation(fixture.onPostgres ? 'PostgreSQL' : 'SQLite'));
      unfinished.delete('restore');
      try {
        const finished = await finishScenarios(fixture, deployment, expected, (name) => unfinished.delete(name));
        unfinished.delete('shutdown');
        const record = async (id: string) => (await deployment.context.client.get(id)).record();
        recordings = await Promise.allSettled(Object.keys(expected).map(record));
        return finished;
      } finally {
        await deployment.close();
      }
    };

    /** A try that hangs says which of its parts have not ended. */
    const finishInTime = () => {
      const unfinished = new Set(['restore', ...Object.keys(expected), 'shutdown', 'close']);
      return raceWithAbort(finishCopy(unfinished), AbortSignal.timeout(TRY_MS)).catch((cause) => {
        throw new Error(`${fixture.name} did not finish ${[...unfinished].join(', ')}: ${cause}`, { cause });
      });
    };

    beforeAll(async () => {
      // Temporal's dev server has been seen to crash on a copy, and a try to hang. Both are rare, while a fault in
      // replaying the frozen runs shows every time, so they get one more try on a fresh copy.
      continuations = await finishInTime().catch((error) => {
        if (!String(error).includes('The Temporal server ended') && error.cause?.name !== 'TimeoutError') throw error;
        console.warn(String(error));
        return finishInTime();
      });
    }, 3 * TRY_MS);

    it('gives recordings that hold every model call that was answered', () => {
      // Some scenarios have no run under their own name.
      expect(recordings.filter(({ reason }) => reason && reason.code !== 'unknown_run')).toEqual([]);
      for (const { value } of recordings.filter(({ value }) => value)) {
        expect(checkRecording(value, value.id).modelCalls.length > 0, value.id).toBe(value.usage.outputTokens > 0);
      }
    });

    it.each(Object.keys(expected))(
      '%s ends with the result, calls and keys that its release gave',
      async (scenario) => {
        const { randomKeys = [] } = (await loadScenarioSet(fixture.set)).scenarios[scenario];
        const comparable = ({ result, calls }: Continuation) => ({
          result,
          calls: calls.map((call) => randomKeys.find((label) => call.startsWith(`${label} (`)) ?? call),
        });
        expect(comparable(continuations[scenario])).toEqual(comparable(expected[scenario].after));
      },
    );
  });
}
