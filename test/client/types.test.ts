import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('a definition types the input and output of its runs', () => {
  const { status, stdout } = spawnSync('npx --no -- tsc -p test/client/fixtures', { shell: true, encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
