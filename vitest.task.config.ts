import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import quick from './vitest.config.js';

// The tests of agents and flows once more, with `granularity: 'task'` as every project's default.
export default defineConfig({
  resolve: {
    alias: [
      { find: /^evercrew$/, replacement: fileURLToPath(new URL('test/support/task-granularity.ts', import.meta.url)) },
    ],
  },
  test: {
    ...quick.test,
    include: ['test/{crews,flows,taint,receipts,authority,undo}/**/*.test.ts'],
    exclude: [],
    env: { TEST_GRANULARITY: 'task' },
  },
});
