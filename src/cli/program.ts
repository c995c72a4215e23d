import { Command } from 'commander';
import { ownManifest } from './package.js';
import type { GlobalOptions } from './session.js';
import type { CommandEntry } from './table/entry.js';
import { GROUPS } from './table/groups.js';

export interface Invocation {
  command: CommandEntry;
  args: unknown[];
  options: GlobalOptions;
}

const EPILOGUE = `
Examples:
  evercrew run quote --input customer=ada@example.com
  evercrew status quote-42 --json

With TEMPORAL_ADDRESS set, commands are clients of that server. Without it they
join a running "evercrew dev", or start the embedded server while they need it.

Exit codes: 0 done, 1 the run failed or was cancelled, 2 any other error.`;

/** Finds the command that is meant. Help, the version and mistakes are written out, and thrown as `CommanderError`. */
export async function parseCommandLine(words: string[]): Promise<Invocation> {
  const program = new Command('evercrew')
    .description('Agents, crews and flows that survive crashes, on Temporal.')
    .version(ownManifest().version)
    .option('--project <path>', 'a config file, its folder or a CrewAI project (default: this folder)')
    .option('--task-queue <name>', 'the Temporal task queue (default: evercrew)')
    .option('--json', 'print one JSON value on stdout, and nothing else')
    .configureHelp({
      showGlobalOptions: true,
      subcommandTerm: (command) => `${command.name()} ${command.usage()}`.replace(' [options]', ''),
    })
    .commandsGroup('Help:')
    .helpCommand('help [command]', 'Show the options of a command, and an example.')
    .showHelpAfterError('Add --help to see the usage and an example.')
    .addHelpText('after', EPILOGUE)
    .exitOverride();

  const entries = Object.entries(GROUPS).flatMap(([group, members]) => members.map((entry) => ({ group, entry })));
  return new Promise((resolve, reject) => {
    for (const { group, entry } of entries) {
      const command = program.command(entry.usage).summary(entry.summary).helpGroup(`${group}:`);
      command.description([entry.summary, entry.detail].filter(Boolean).join('\n\n'));
      for (const option of entry.options ?? []) command.addOption(option);
      command.addHelpText('after', `\nExample:\n${entry.examples.map((line) => `  evercrew ${line}`).join('\n')}`);
      command.action(() =>
        resolve({ command: entry, args: command.processedArgs, options: command.optsWithGlobals() }),
      );
    }
    program.parseAsync(words, { from: 'user' }).catch(reject);
  });
}
