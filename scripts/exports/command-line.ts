import { execFileSync } from 'node:child_process';
import type { Option } from 'commander';
import { GROUPS } from '../../src/cli/table/groups.js';

/** Every command with its arguments and flags. */
export function commandLine(): string[] {
  const help = execFileSync(process.execPath, ['dist/cli/main.js', '--help'], { encoding: 'utf8' });
  const common = Array.from(help.matchAll(/^ {2}(-.*?) {2}/gm), ([, flags]) => `  ${flags}`);
  const commands = Object.values(GROUPS)
    .flat()
    .map(({ usage, options = [] }) => [`evercrew ${usage}`, ...options.map(describe).sort()].join('\n'));
  return ['evercrew', ...common.sort(), ...commands.sort()];
}

function describe({ flags, argChoices, description }: Option): string {
  const notes = [argChoices?.join('|'), /\(default: .*\)|repeatable$/.exec(description)?.[0]];
  return `  ${[flags, ...notes].filter(Boolean).join(' ')}`;
}
