#!/usr/bin/env node
// The `evercrew` executable. It parses the command line, opens a `Session`, runs the command's handler from
// `commands/`, and turns the result or the error into an exit code.
import { CommanderError } from 'commander';
import type { ErrorCode } from '../errors.js';
import { type Invocation, parseCommandLine } from './parse-command-line.js';
import { isExpectedError, watchForProcessFailure } from './process-failure.js';
import { Interruption } from './terminal/interruption.js';
import { Output } from './terminal/terminal-output.js';

const argv = process.argv.slice(2);
// `--json` is read before parsing, so that usage errors are printed as JSON too.
const output = new Output(argv.slice(0, argv.includes('--') ? argv.indexOf('--') : undefined).includes('--json'));
const interruption = new Interruption(output);

async function executeCommand({ command, args, options }: Invocation): Promise<number> {
  if (!command.longRunning || output.wantsJson) output.redirectStdout();
  const { Session } = await import('./session.js');
  const session = await Session.open(options, output, interruption, command.longRunning ? 'serves' : 'starts');
  try {
    const { default: handleCommand } = await command.load();
    // The casts are safe: the parser has checked the arguments against the command's row in the table.
    const handling = handleCommand(session, args as never, options as never);
    const shutsDownItself = command.longRunning ?? command.handlesInterruption;
    return (await (shutsDownItself ? handling : Promise.race([handling, interruption.exitCode]))) ?? 0;
  } finally {
    await session.close();
  }
}

/** Prints an error and returns the exit code. Only an unexpected error is shown with its stack trace. */
function reportError(error: unknown): number {
  if (error instanceof CommanderError && error.exitCode === 0) return 0;
  const { code, message = String(error), stack } = Object(error) as Partial<NodeJS.ErrnoException>;
  if (error instanceof CommanderError) {
    // Commander has already written its message to stderr.
    const usageMessage = code === 'commander.help' ? 'Name a command.' : message.replace(/^error: /, '');
    output.printJson({ error: { code: 'bad_usage' satisfies ErrorCode, message: usageMessage } });
    return 2;
  }
  const isExpected = isExpectedError(error);
  output.printNote({ red: 'error: ' }, isExpected ? message : (stack ?? message));
  output.printJson({ error: { code: isExpected ? code : 'internal', message: message.trim() } });
  return 2;
}

const processFailure = watchForProcessFailure();
const exitCode = await Promise.race([parseCommandLine(argv).then(executeCommand), processFailure]).catch(reportError);
await output.flush();
// A config file may have opened connections of its own, which would keep the process alive.
process.exit(exitCode);
