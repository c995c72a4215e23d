import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: ['test/{live,install,docs,browser,python}/**', 'test/**/*.slow.test.ts'],
    globalSetup: ['test/support/global-setup.ts'],
    // Loading Temporal's SDK for every file would cost a fifth of the suite's time.
    isolate: false,
    setupFiles: ['test/support/own-environment.ts'],
    testTimeout: 90_000,
    hookTimeout: 90_000,
    maxWorkers: 3,
    // Tests use the built package, as users do.
    server: { deps: { external: [/\/dist\//] } },
  },
});
