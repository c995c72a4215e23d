import { createRequire } from 'node:module';
import { readOwnManifest } from '../own-package.js';
import { type InstallOrigin, toDependencySpec } from './install-origin.js';
import type { ManifestSections } from './package-manifest.js';

export const PROJECT_SCRIPTS = {
  start: 'evercrew run',
  dev: 'evercrew dev',
  test: 'jiti test/project.test.ts',
  rehearse: 'evercrew rehearse recordings',
  eval: 'evercrew eval briefing --cases evals/cases.csv --scorers evals/scorers.ts --threshold 0.6',
  typecheck: 'tsc',
};

/** Returns the scripts and dependencies that the package.json of a new project in `folder` needs. */
export function buildRequiredSections(origin: InstallOrigin, folder: string): ManifestSections {
  const { dependencies, devDependencies, allowScripts } = readOwnManifest();
  const zod = (createRequire(import.meta.url)('zod/package.json') as { version: string }).version;
  return {
    scripts: PROJECT_SCRIPTS,
    // A symlinked Evercrew uses its own copy of zod. The types of two zod versions do not mix, so the version is
    // pinned.
    dependencies: { evercrew: toDependencySpec(origin, folder), zod: origin.kind === 'folder' ? zod : `^${zod}` },
    devDependencies: {
      '@types/node': devDependencies['@types/node'],
      jiti: dependencies.jiti,
      typescript: devDependencies.typescript,
    },
    // npm warns about each install script that is not listed. Only Evercrew's build, on an install from git, must run.
    allowScripts: {
      ...allowScripts,
      [origin.kind === 'url' ? origin.location.replace(/#.*/, '') : toDependencySpec(origin, folder)]:
        origin.kind === 'url',
    },
  };
}
