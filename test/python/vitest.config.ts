import { defineConfig } from 'vitest/config';
import quick from '../../vitest.config.js';

export default defineConfig({
  test: {
    ...quick.test,
    include: ['test/python/*.test.ts'],
    exclude: [],
    globalSetup: ['test/support/global-setup.ts', 'test/python/install-python.ts'],
    testTimeout: 240_000,
    hookTimeout: 240_000,
    maxWorkers: 2,
    maxConcurrency: 4,
  },
});
