import { expect, it } from 'vitest';
import { eventually, isAlive, startDev } from '../cli/reloading-dev.js';
import { CREWAI_VERSIONS, findProgram } from './install-python.js';

const buildProgram = (value: number) => `
import os

def run():
    with open("report.yaml", "a") as report:
        report.write(f"- {os.getppid()}\\n")
    return [${value}, os.environ.get("GREETING")]
`;

it('reloads a Python project, reports a syntax error, and ends the old launcher', async () => {
  const dev = await startDev(
    { 'main.py': buildProgram(1), 'template.py': '{{ not Python }} !', '.env': 'GREETING=hello' },
    { args: ['--python', findProgram(CREWAI_VERSIONS.at(-1)!)] },
  );
  expect(await dev.run('app')).toEqual([1, 'hello']);
  const launcher = Number(dev.readLines('report.yaml')[0]!.slice(2));
  expect(isAlive(launcher)).toBe(true);

  expect(await dev.edit(() => dev.write('main.py', 'def run(:'), 'Not reloaded')).toMatch(/Syntax error: .*main.py:1:/);
  await dev.edit(() => {
    dev.write('main.py', buildProgram(2));
    dev.write('evercrew.yaml', 'name: renamed');
    dev.remove('.env');
  });
  expect(await dev.run('renamed')).toEqual([2, null]);
  await eventually(() => expect(isAlive(launcher)).toBe(false));
  expect(dev.output.stderr).not.toContain('report.yaml');
});
