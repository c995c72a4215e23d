import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import { createIntegerOption, inputOptions, modelOption, tenantOption, yesOption } from './shared-options.js';

export const MEMORY_COMMANDS: CommandSpec[] = [
  {
    usage: 'memory <list|search|forget> [words...]',
    summary: 'Look at what agents remember, or remove it.',
    detail: 'Without --tenant or --all-tenants it covers only the runs that have no tenant.',
    options: [
      createOption('--tenant <tenant>', "use this tenant's memory"),
      createOption('--all-tenants', "use every tenant's memory"),
      createOption('--agent <name>', 'only entries that this agent wrote'),
      createOption('--run <id>', 'only entries that this run wrote'),
      createOption('--kind <kind>', 'only entries of this kind').choices(['result', 'fact', 'advice', 'knowledge']),
      createIntegerOption('--id <id>', 'only the entry with this id', 1),
      createOption('--entity <name>', 'only entries that name this person, firm, address or code'),
      createIntegerOption('--limit <count>', 'the most entries to show (default: 50, or 10 for a search)', 1, 10_000),
      createOption('--all', 'forget every entry, without a filter'),
      yesOption,
    ],
    examples: ['memory search late payment --tenant acme', 'memory forget --run quote-42 --all-tenants'],
    load: () => import('../commands/memory-command.js'),
  },
  {
    usage: 'train [name]',
    summary: "Review a crew's answers, and keep your comments as advice.",
    detail: 'These are real runs: models are paid and tools have their effects.',
    options: [
      createIntegerOption('-n, --iterations <count>', 'how many times to run the crew', 1, 100).default(1),
      ...inputOptions,
      tenantOption,
      modelOption,
    ],
    examples: ['train research -n 2 --input topic=tides'],
    load: () => import('../commands/train-command.js'),
  },
  {
    usage: 'prune',
    summary: 'Remove from the store the runs that Temporal has forgotten.',
    detail:
      'A run stays while Temporal has it or a fork of it. Memories and receipts under a business key always stay. It is safe while workers run.',
    options: [
      createOption('--older-than <duration>', 'only runs that ended at least this long ago, such as 90d'),
      createOption('--unknown-outcomes', 'also remove runs with a call whose outcome nobody settled'),
      createOption('--dry-run', 'show what would be removed, and remove nothing'),
    ],
    examples: ['prune --dry-run', 'prune --older-than 90d --json'],
    load: () => import('../commands/prune-command.js'),
  },
  {
    usage: 'forget',
    summary: 'Remove from the store all that it holds of a tenant.',
    detail:
      "It removes the tenant's runs, receipts, business keys, uploads, memories and usage. Its runs must have ended.",
    options: [
      createOption('--tenant <tenant>', 'the tenant to forget').makeOptionMandatory(),
      createOption('--dry-run', 'show what would be removed, and remove nothing'),
      yesOption,
    ],
    examples: ['forget --tenant acme --dry-run'],
    load: () => import('../commands/forget-command.js'),
  },
];
