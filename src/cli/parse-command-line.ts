// Builds a Commander program from the command table and parses the arguments with it. No command runs here.
import { Command } from 'commander';
import { quoteNames } from '../text.js';
import { COMMAND_GROUPS } from './command-table/command-groups.js';
import type { CommandSpec } from './command-table/command-spec.js';
import { readOwnManifest } from './own-package.js';
import type { GlobalOptions } from './session.js';
import { stripControls } from './terminal/safe-text.js';

export interface Invocation {
  command: CommandSpec;
  args: unknown[];
  options: GlobalOptions;
}

const HELP_EPILOGUE = `
Examples:
  evercrew init my-crew
  evercrew run quote --input customer=ada@example.com
  evercrew status quote-42 --json

With TEMPORAL_ADDRESS set, commands are clients of that server. Without it they
join a running "evercrew dev", or start the embedded server while they need it.

Exit codes: 0 done, 1 the run failed or was cancelled, 2 any other error.`;

/** Returns the command to run. Help, the version and usage errors are printed, then thrown as a `CommanderError`. */
export async function parseCommandLine(argv: string[]): Promise<Invocation> {
  const program = createProgram();
  return new Promise((resolve, reject) => {
    for (const [group, specs] of Object.entries(COMMAND_GROUPS)) {
      for (const spec of specs) {
        const command = addCommand(program, group, spec);
        command.allowExcessArguments().action(() => {
          rejectExcessArguments(command);
          resolve({ command: spec, args: command.processedArgs, options: command.optsWithGlobals() });
        });
      }
    }
    // For "help rnu" Commander would print the whole help. Parsing "rnu" alone reports the unknown command.
    const args = hasUnknownHelpTopic(program, argv) ? argv.slice(1) : argv;
    program.parseAsync(args, { from: 'user' }).catch(reject);
  });
}

/** Creates the program with its global options, and no commands yet. */
export function createProgram(): Command {
  return new Command('evercrew')
    .description('Agents, crews and flows that survive crashes, on Temporal.')
    .version(readOwnManifest().version)
    .option('--project <path>', 'a config file, its folder or a CrewAI project (default: this folder)')
    .option('--python [path]', "run the project's Python, in this interpreter (default: its .venv, or uv's)")
    .option('--task-queue <name>', 'the Temporal task queue (default: evercrew)')
    .option('--json', 'print one JSON value on stdout, and nothing else')
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) =>
        // A longer term would leave the summaries no room on 80 columns.
        `${command.name()} ${command.usage()}`.replace(' [options]', '').replace(/<[^>]*\|[^>]*>/, '<action>'),
    })
    .commandsGroup('Help:')
    .helpCommand('help [command]', 'Show the options of a command, and an example.')
    .showHelpAfterError('Add --help to see the usage and an example.')
    .addHelpText('after', HELP_EPILOGUE)
    .configureOutput({ outputError: (text, write) => write(stripControls(text)) })
    .exitOverride();
}

function addCommand(program: Command, group: string, spec: CommandSpec): Command {
  const command = program.command(spec.usage).summary(spec.summary).helpGroup(`${group}:`);
  command.description([spec.summary, spec.detail].filter(Boolean).join('\n\n'));
  for (const option of spec.options ?? []) command.addOption(option);
  return command.addHelpText('after', `\nExample:\n${spec.examples.map((line) => `  evercrew ${line}`).join('\n')}`);
}

function hasUnknownHelpTopic(program: Command, [first, topic]: string[]): boolean {
  const hasTopic = first === 'help' && topic !== undefined && !/^(-|help$)/.test(topic);
  return hasTopic && !program.commands.some((command) => command.name() === topic);
}

/** Commander would only count excess arguments. This error names their usual causes: missing quotes or `--input`. */
function rejectExcessArguments(command: Command): void {
  const { args, registeredArguments: expected } = command;
  if (args.length <= expected.length || expected.at(-1)?.variadic) return;
  const excess = args.slice(expected.length);
  const isInput = excess.some((word) => word.includes('=')) && command.options.some(({ long }) => long === '--input');
  const hint = isInput ? 'Put --input before each name=value.' : 'Put quotes around a value that has spaces.';
  command.error(`error: too many arguments for '${command.name()}': ${quoteNames(excess)}. ${hint}`);
}
