import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/live/**/*.test.ts'],
    globalSetup: ['test/live/require-model.ts', 'test/support/global-setup.ts'],
    // A small model on one core needs minutes for a crew.
    testTimeout: 20 * 60_000,
    hookTimeout: 90_000,
    reporters: ['verbose'],
    server: { deps: { external: [/\/dist\//] } },
  },
});
