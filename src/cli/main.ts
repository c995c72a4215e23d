#!/usr/bin/env node
import { CommanderError } from 'commander';
import { Interruption } from './interruption.js';
import { Output } from './output.js';
import { type Invocation, parseCommandLine } from './program.js';

const words = process.argv.slice(2);
// Read ahead of the parser, so that its own complaints are JSON too.
const output = new Output(words.slice(0, words.includes('--') ? words.indexOf('--') : undefined).includes('--json'));
const interruption = new Interruption(output);

async function execute({ command, args, options }: Invocation): Promise<number> {
  if (!command.serves || output.wantsJson) output.divertStdout();
  const { Session } = await import('./session.js');
  const session = await Session.open(options, output, interruption);
  try {
    // The parser has checked the arguments against the command's entry in the table.
    const work = (await command.load()).default(session, args as never, options as never);
    return (await (command.serves ? work : Promise.race([work, interruption.exitCode]))) ?? 0;
  } finally {
    await session.close();
  }
}

function report(error: unknown): number {
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  const { name, code, message = String(error), stack } = Object(error) as Partial<NodeJS.ErrnoException>;
  if (error instanceof CommanderError) {
    // The parser has written its complaint already.
    const complaint = code === 'commander.help' ? 'Name a command.' : message.replace(/^error: /, '');
    if (output.wantsJson) output.json({ error: { code: 'bad_usage', message: complaint } });
    return 2;
  }
  // Told by name, since a config file may load its own copy of this package.
  const expected = name === 'EvercrewError' || name === 'DefinitionError';
  output.note({ red: 'error: ' }, expected ? message : (stack ?? message));
  if (output.wantsJson) output.json({ error: { code: expected ? code : 'internal', message: message.trim() } });
  return 2;
}

const exitCode = await parseCommandLine(words).then(execute).catch(report);
await output.flush();
// A config file may have opened connections of its own, which would keep the process alive.
process.exit(exitCode);
