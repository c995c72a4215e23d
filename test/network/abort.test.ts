import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from 'vitest';

it('times a combined signal out although garbage was collected meanwhile', async () => {
  const program = `
    import { addTimeout } from ${JSON.stringify(new URL('../../dist/io/abort.js', import.meta.url).href)};
    const signal = addTimeout(new AbortController().signal, 100);
    setTimeout(gc, 1);
    setTimeout(() => console.log(signal.reason?.name), 200);`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', '--input-type=module', '-e', program]);
  expect(stdout.trim()).toBe('TimeoutError');
});
