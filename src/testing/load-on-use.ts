// The functions of `evercrew/testing` that start a worker. A config file imports the entry point for its scripted model,
// and a web app may bundle that file, so the worker is loaded on first use, where no bundler looks.

import type { Project } from '../define/project.js';
import type { Recording } from '../protocol/recording.js';
import type { RehearsalReport, RehearseOptions } from './rehearsal/rehearse.js';
import type { TestEnvironment, TestEnvironmentOptions } from './test-environment.js';

/** Bundlers follow any specifier that they can evaluate, and none evaluates `decodeURI`. */
const importUnbundled = <Module>(path: string): Promise<Module> =>
  import(/* webpackIgnore: true */ /* turbopackIgnore: true */ /* @vite-ignore */ decodeURI(path));

/** Starts a real Temporal server, an empty store, a worker for the project on a new task queue, and a client. */
export async function testEnvironment(
  project: Project,
  options: TestEnvironmentOptions = {},
): Promise<TestEnvironment> {
  const { openEnvironment } = await importUnbundled<typeof import('./test-environment.js')>('./test-environment.js');
  return (await openEnvironment(project, options)).environment;
}

/**
 * Runs a project against a recording, or against the file of one. No tool with an effect is called, and no step that
 * declares `effect: 'once'`. Plain steps and hooks do run.
 */
export async function rehearse(
  project: Project,
  recording: Recording | string,
  options: RehearseOptions = {},
): Promise<RehearsalReport> {
  return (await importUnbundled<typeof import('./rehearsal/rehearse.js')>('./rehearsal/rehearse.js')).rehearse(
    project,
    recording,
    options,
  );
}
