import { spawnSync } from 'node:child_process';
import { expect, test } from 'vitest';

test('the built types infer what the fixtures expect, and refuse each line that they mark', () => {
  const { status, stdout } = spawnSync('npx --no -- tsc -p test/define/fixtures', { shell: true, encoding: 'utf8' });
  expect({ status, stdout }).toEqual({ status: 0, stdout: '' });
});
