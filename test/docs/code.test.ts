import { cpSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { joinOrStartServer } from '../../dist/temporal/embedded/shared-server.js';
import { findOrInstallTemporalCli } from '../../dist/temporal/embedded/temporal-cli.js';
import { type ModelServer, modelServer } from '../support/model-server.js';
import { compile, createConsumer, runNode } from './consumer.js';
import { type Module, writeModules } from './modules.js';
import { pages } from './pages.js';
import { createPlausibleReply } from './replies.js';

/**
 * A block that names a server is compiled but not run. `loopback-only.mjs` cannot intercept a worker's native
 * connection, and loopback may have servers that do not belong to this test.
 */
const NAMES_A_SERVER = /\baddress:|postgres(ql)?:\/\//;
const NEVER_ENDS = /\bawait worker\.run\(\)/;
const PAGE_TIMEOUT_MS = 150_000;

const consumer = createConsumer('@types/node', 'vitest');
const written = pages
  .map((page) => {
    const folder = join(consumer, page.path);
    return { path: page.path, folder, modules: writeModules(page, folder) };
  })
  .filter(({ modules }) => modules.length > 0);

let model: ModelServer;
beforeAll(async () => {
  process.env.TEMPORAL_CLI_PATH = await findOrInstallTemporalCli({ onProgress: console.error });
  model = await modelServer(createPlausibleReply);
});
afterAll(async () => {
  await model.close();
  await rm(consumer, { recursive: true, force: true, maxRetries: 5 });
});

test('every block compiles', async () => {
  const errors = await compile(consumer, { skipLibCheck: true });
  expect(errors.replace(/^(\S+\.md)\/\S+\((\d+),\d+\)/gm, '$1:$2')).toBe('');
});

describe.concurrent('the blocks run', () => {
  test.for(written)('$path', async ({ folder, modules }, { onTestFinished }) => {
    const running = modules.filter(({ block }) => !NAMES_A_SERVER.test(block.code) && !NEVER_ENDS.test(block.code));
    if (running.some(({ connects }) => connects)) {
      const server = await joinOrStartServer({ home: join(folder, '.evercrew'), port: 0, ui: false });
      onTestFinished(() => server.release());
    }
    cpSync('test/docs/run-page.mjs', join(folder, 'run-page.mjs'));
    const script = running.filter(({ runner }) => !runner).map(({ file, connects }) => ({ file, connects }));
    const tests = running.filter(({ runner }) => runner).map(buildTestCommand);
    for (const command of [['run-page.mjs', JSON.stringify(script)], ...tests]) {
      const { ok, output } = await runNode(command, { cwd: folder, env: buildEnvironment(), timeout: PAGE_TIMEOUT_MS });
      expect(ok, output).toBe(true);
    }
  });
});

function buildTestCommand({ runner, file }: Module): string[] {
  return runner === 'vitest'
    ? [resolve('node_modules/vitest/vitest.mjs'), 'run', file]
    : [resolve('node_modules/jiti/lib/jiti-cli.mjs'), file];
}

/** Builds an environment with none of the developer's own keys, servers or stores. */
function buildEnvironment(): NodeJS.ProcessEnv {
  const { PATH, TEMPORAL_CLI_PATH } = process.env;
  const NODE_OPTIONS = `--import=${new URL('loopback-only.mjs', import.meta.url).href}`;
  return { PATH, TEMPORAL_CLI_PATH, NODE_OPTIONS, NO_COLOR: '1', ...model.env };
}
