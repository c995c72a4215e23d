import { type CommandEntry, inputs, model, option, tenant, whole, yes } from './entry.js';

export const MEMORY: CommandEntry[] = [
  {
    usage: 'memory <list|search|forget> [words...]',
    summary: 'Look at what agents remember, or remove it.',
    detail: 'Without --tenant or --all-tenants it covers only the runs that have no tenant.',
    options: [
      option('--tenant <tenant>', 'whose memory'),
      option('--all-tenants', "every tenant's"),
      option('--agent <name>', 'written by this agent'),
      option('--run <id>', 'written by this run'),
      option('--kind <kind>', 'of this kind').choices(['result', 'fact', 'advice', 'knowledge']),
      whole('--id <id>', 'this one entry', 1),
      option('--entity <name>', 'that name this person, firm, address or code'),
      whole('--limit <count>', 'at most this many (default: 50, or 10 for a search)', 1, 10_000),
      option('--all', 'forget with no other filter'),
      yes,
    ],
    examples: ['memory search late payment --tenant acme', 'memory forget --run quote-42 --all-tenants'],
    load: () => import('../commands/memory.js'),
  },
  {
    usage: 'train [name]',
    summary: "Review a crew's answers, and keep your comments as advice.",
    detail: 'These are real runs: models are paid and tools have their effects.',
    options: [whole('-n, --iterations <count>', 'how many runs', 1, 100).default(1), ...inputs, tenant, model],
    examples: ['train research -n 2 --input topic=tides'],
    load: () => import('../commands/train.js'),
  },
  {
    usage: 'prune',
    summary: 'Remove from the store the runs that Temporal has forgotten.',
    detail:
      'A run stays while Temporal has it or a fork of it. Memories and receipts under a business key always stay. It is safe while workers run.',
    options: [
      option('--older-than <duration>', 'only runs that ended at least this long ago, such as 90d'),
      option('--unknown-outcomes', 'also runs with a call whose outcome nobody settled'),
      option('--dry-run', 'only tell what would go'),
    ],
    examples: ['prune --dry-run', 'prune --older-than 90d --json'],
    load: () => import('../commands/prune.js'),
  },
];
