import { cpSync, rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tscPath } from '../../scripts/exports/compiler.js';
import { findUnexpectedOutput } from '../define/type-errors.js';
import { compile, createConsumer } from './consumer.js';

const compilers = [
  { version: '5.9', tsc: tscPath },
  { version: '7', tsc: undefined },
];
const cases = compilers.flatMap((compiler) => [true, false].map((skipLibCheck) => ({ ...compiler, skipLibCheck })));

function createFixtureConsumer(): string {
  const folder = createConsumer('@types/node');
  onTestFinished(() => rmSync(folder, { recursive: true }));
  // The fixture in `registered` augments `Register`, which would apply to every other fixture in the same program.
  cpSync('test/define/fixtures', folder, { recursive: true, filter: (path) => basename(path) !== 'registered' });
  return folder;
}

// Following the links into the checkout would find its development packages, which a user does not have.
const preserveSymlinks = true;

test.for(cases)(
  'the types hold under TypeScript $version, skipLibCheck $skipLibCheck',
  async ({ tsc, skipLibCheck }) => {
    expect(
      findUnexpectedOutput(await compile(createFixtureConsumer(), { skipLibCheck, preserveSymlinks }, tsc)),
    ).toEqual([]);
  },
);

test.for(compilers)('a library can name all that it exports, under TypeScript $version', async ({ tsc }) => {
  const folder = createFixtureConsumer();
  // Declarations are checked only once there is no other error.
  rmSync(join(folder, 'mistakes.ts'));
  const strictest = { exactOptionalPropertyTypes: true, noUncheckedIndexedAccess: true, verbatimModuleSyntax: true };
  const bundler = { module: 'Preserve', lib: ['ES2023', 'DOM'] };
  const options = { declaration: true, skipLibCheck: true, preserveSymlinks, ...strictest, ...bundler };
  expect(await compile(folder, options, tsc)).toBe('');
});
