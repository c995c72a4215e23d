import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';
import { findUnexpectedOutput } from './type-errors.js';

test('the built types infer what the fixtures expect, and refuse each mistake in words that explain it', () => {
  const { stdout } = spawnSync('npx --no -- tsc -p test/define/fixtures', { shell: true, encoding: 'utf8' });
  expect(findUnexpectedOutput(stdout)).toEqual([]);
});

test('a registered context is typed in tools, steps and models', () => {
  expect(
    spawnSync('npx --no -- tsc -p test/define/fixtures/registered', { shell: true, encoding: 'utf8' }).stdout,
  ).toBe('');
});
