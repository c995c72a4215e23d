import { createRequire } from 'node:module';
import { ownManifest } from '../package.js';
import type { Sections } from './manifest.js';
import { type Origin, specOf } from './origin.js';

export const SCRIPTS = {
  start: 'evercrew run',
  dev: 'evercrew dev',
  test: 'jiti test/project.test.ts',
  typecheck: 'tsc',
};

/** What the package.json of a project in `folder` needs. */
export function needs(origin: Origin, folder: string): Sections {
  const { dependencies, devDependencies, allowScripts } = ownManifest();
  const zod = (createRequire(import.meta.url)('zod/package.json') as { version: string }).version;
  return {
    scripts: SCRIPTS,
    // A linked Evercrew keeps a zod of its own, and the types of two versions do not mix.
    dependencies: { evercrew: specOf(origin, folder), zod: origin.kind === 'folder' ? zod : `^${zod}` },
    devDependencies: {
      '@types/node': devDependencies['@types/node'],
      jiti: dependencies.jiti,
      typescript: devDependencies.typescript,
    },
    // npm warns of every install script that is not listed. Only an install from git needs one: Evercrew's build.
    allowScripts: {
      ...allowScripts,
      [origin.kind === 'url' ? origin.place.replace(/#.*/, '') : specOf(origin, folder)]: origin.kind === 'url',
    },
  };
}
