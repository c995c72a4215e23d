import { type ProjectOptions, project } from 'evercrew';
import { type TestEnvironmentOptions, testEnvironment } from 'evercrew/testing';
import { inject, onTestFinished } from 'vitest';

/** An environment on the suite's server, which is closed when the test ends. */
export async function open(definitions: ProjectOptions, options: TestEnvironmentOptions = {}) {
  const env = await testEnvironment(project(definitions), { address: inject('temporalAddress'), ...options });
  onTestFinished(env.close);
  return env;
}
