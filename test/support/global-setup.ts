import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import type { TestProject } from 'vitest/node';
import { findTemporalBinary } from '../../src/server/binary.js';
import { tuningArguments } from '../../src/server/tuning.js';

declare module 'vitest' {
  export interface ProvidedContext {
    /** The suite's shared server. Use a task queue and run ids of your own. */
    temporalAddress: string;
    temporalBinary: string;
    /** Removed when the suite ends. */
    scratchFolder: string;
  }
}

export default async function setup(project: TestProject) {
  const path = await findTemporalBinary({ onProgress: console.error });
  // A developer's own settings must never point the suite, or a command that it spawns, at their server or state.
  for (const name of Object.keys(process.env)) {
    if (/^(TEMPORAL_|EVERCREW_(HOME|STORE)$)/.test(name)) delete process.env[name];
  }
  process.env.TEMPORAL_CLI_PATH = path;

  const folder = await mkdtemp(join(tmpdir(), 'evercrew-temporal-'));
  const environment = await TestWorkflowEnvironment.createLocal({
    server: {
      executable: { type: 'existing-path', path },
      ip: '127.0.0.1',
      dbFilename: join(folder, 'temporal.db'),
      startupTimeout: '60s',
      log: { format: 'text', level: 'never' },
      extraArgs: [...tuningArguments],
    },
  });
  project.provide('temporalAddress', environment.address);
  project.provide('temporalBinary', path);
  project.provide('scratchFolder', folder);

  return async () => {
    await environment.teardown();
    await rm(folder, { recursive: true, force: true, maxRetries: 5 });
  };
}
