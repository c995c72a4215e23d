import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import { createIntegerOption, createRepeatableOption, cursorOption, runFilterOptions } from './shared-options.js';

export const INSPECT_COMMANDS: CommandSpec[] = [
  {
    usage: 'list',
    summary: 'List runs.',
    options: [
      createOption('--status <status>', 'only runs with this status').choices([
        'running',
        'waiting',
        'completed',
        'failed',
        'cancelled',
      ]),
      ...runFilterOptions,
      createIntegerOption('--limit <count>', 'the most runs to show', 1).default(100),
      cursorOption,
    ],
    examples: ['list --waiting approval', 'list --status failed --tenant acme'],
    load: () => import('../commands/list-command.js'),
  },
  {
    usage: 'status <id>',
    summary: 'Show where a run is and what it waits for.',
    examples: ['status quote-42 --json'],
    load: () => import('../commands/status-command.js'),
  },
  {
    usage: 'result <id>',
    summary: 'Follow a run to its end, and print its output.',
    examples: ['result quote-42 > quote.json'],
    load: () => import('../commands/result-command.js'),
  },
  {
    usage: 'events <id>',
    summary: "Print a run's events, one a line.",
    options: [
      createOption('-f, --follow', 'keep printing new events until the run ends'),
      createIntegerOption('--after <sequence>', 'start after the event with this sequence number', 0),
    ],
    examples: ['events quote-42 --follow --json'],
    load: () => import('../commands/events-command.js'),
  },
  {
    usage: 'transcript <id>',
    summary: 'Show what each agent was sent and what it replied.',
    options: [createOption('--agent <role>', "only this agent's conversations")],
    examples: ['transcript quote-42 --agent "Sales writer"'],
    load: () => import('../commands/transcript-command.js'),
  },
  {
    usage: 'receipts <id>',
    summary: 'List the effects that a run has started, with their keys and approvers.',
    examples: ['receipts quote-42'],
    load: () => import('../commands/receipts-command.js'),
  },
  {
    usage: 'files <id>',
    summary: "Fetch the output files of a run's tasks.",
    options: [
      createOption('--out <folder>', 'the folder to write them into').default('output'),
      createOption('--force', 'replace files whose content differs'),
    ],
    examples: ['files research-7 --out reports'],
    load: () => import('../commands/files-command.js'),
  },
  {
    usage: 'usage',
    summary: 'Add up model calls, tokens and cost.',
    options: [
      createOption('--tenant <tenant>', "only this tenant's calls"),
      createOption('--since <time>', 'only calls since this date or time, or in this period up to now, such as 30d'),
      createOption('--until <time>', 'only calls before this date or time'),
      createRepeatableOption('--by <what>', 'group by tenant, day, name or model'),
    ],
    examples: ['usage --since 30d --by tenant', 'usage --tenant acme --since 2026-01-01 --by day --by model'],
    load: () => import('../commands/usage-command.js'),
  },
];
