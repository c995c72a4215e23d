import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, vi } from 'vitest';
import { COMMAND_GROUPS } from '../../dist/cli/command-table/command-groups.js';
import { parseCommandLine } from '../../dist/cli/parse-command-line.js';
import { createShop } from './shop-cli.js';

const commands = Object.values(COMMAND_GROUPS)
  .flat()
  .map((entry) => ({ entry, name: entry.usage.replace(/ .*/, '') }));

const splitWords = (example = ''): string[] => example.replace(/ > .*/, '').match(/"[^"]*"|'[^']*'|\S+/g) ?? [];

it.each(commands)('gives $name a plain --help with examples that it accepts', async ({ entry, name }) => {
  const write = vi.spyOn(process.stdout, 'write').mockReturnValue(true);
  const thrown = await parseCommandLine([name, '--help']).catch((error: unknown) => error);
  const help = write.mock.calls.map(([text]) => text).join('');
  write.mockRestore();

  expect(thrown).toMatchObject({ exitCode: 0 });
  expect(help).toContain(`Example:\n  evercrew ${name}`);
  expect(help).not.toContain('\x1b');
  for (const example of entry.examples) expect((await parseCommandLine(splitWords(example))).command).toBe(entry);
});

describe.concurrent('in a project whose config is broken, and in which nothing has run', () => {
  const cli = createShop({ NO_COLOR: undefined, TERM: 'xterm' });
  afterAll(cli.remove);
  mkdirSync(join(cli.folder, 'broken'));
  writeFileSync(join(cli.folder, 'broken/evercrew.config.mjs'), 'null.oops;');

  /** Replaces the first example of the commands for which that example would succeed even here. */
  const invalidCommands: Record<string, string> = { keys: 'keys master', codec: 'codec --port 0' };
  const exitCodes: Record<string, number> = { list: 0, inbox: 0, usage: 0, schedules: 0, doctor: 1 };

  it.each(commands)('$name writes one JSON value to a pipe, with no colour or stack trace', async ({ entry, name }) => {
    const words = splitWords(invalidCommands[name] ?? entry.examples[0]);
    const { code, stdout, stderr, value } = await cli.json(...words, '--project', 'broken');
    expect(code).toBe(exitCodes[name] ?? 2);
    if (code === 2) expect(stderr).toMatch(/^error: \S/m);
    expect(value.error?.code).not.toBe('internal');
    expect(stdout + stderr).not.toMatch(/\n\s+at /);
    expect(stdout + stderr).not.toContain('\x1b');
  });
});
