import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { expect, it, onTestFinished } from 'vitest';
import { MIGRATIONS } from '../../dist/store/database/sql-schema.js';
import { eventually } from '../support/harness.js';
import { createLocation, describeOnEachDatabase, openTestStore, times } from './databases.js';

const EVENTS = 3000;
const script = fileURLToPath(new URL('deliverer.mjs', import.meta.url));

describeOnEachDatabase(
  'processes that are killed as they migrate a store of format 1 and deliver its events',
  (kind) => {
    it('leave an intact store, and every due event reaches every listener', async () => {
      const location = createLocation(kind);
      const old = await openTestStore(location, { migrations: MIGRATIONS.slice(0, 1) });
      await old.write([
        ["INSERT INTO runs (key, family, body, seen_at) VALUES ('run', 'run', ?, 0)", '{"id":"run","name":"mine"}'],
        // The rows that are not due make the migration long enough to be killed in.
        [
          `WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 200000)
         INSERT INTO events SELECT 'run', n, 'event ' || n, CASE WHEN n <= ${EVENTS} THEN 0 END, '{}' FROM numbers`,
        ],
      ]);
      old.close();

      const received = new Set<string>();
      const runUntilKilled = async (until: (lines: string[]) => Promise<unknown>) => {
        const child = spawn(process.execPath, [script, location], { stdio: ['ignore', 'pipe', 'inherit'] });
        onTestFinished(() => void child.kill('SIGKILL'));
        const [closed, lines] = [once(child, 'close'), [] as string[]];
        const output = createInterface(child.stdout).on('line', (line) => lines.push(line) && received.add(line));
        await once(output, 'line');
        await until(lines);
        child.kill('SIGKILL');
        expect(await closed).toEqual([null, 'SIGKILL']);
      };
      const isComplete = () => received.size === 2 * EVENTS + 1;
      await Promise.all(
        times(3, async (lane) => {
          await runUntilKilled(() => sleep(15 * lane));
          await runUntilKilled((lines) => eventually(() => lines.length > 150 * (lane + 1) || isComplete()));
        }),
      );

      const store = await openTestStore(location);
      expect(store.id).toBe(old.id);
      // The leases of the killed processes need not be waited out.
      await store.write([['UPDATE deliveries SET due_at = 0']]);
      await runUntilKilled(() => eventually(isComplete));
      expect(await store.write([['SELECT count(*) AS count FROM events']])).toEqual([{ count: 200_000 }]);
      if (kind === 'SQLite')
        expect(await store.write([['PRAGMA integrity_check']])).toEqual([{ integrity_check: 'ok' }]);
    });
  },
);
