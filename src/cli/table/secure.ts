import { type CommandEntry, option, whole } from './entry.js';

export const SECURE: CommandEntry[] = [
  {
    usage: 'keys <kind>',
    summary: 'Make an "approver" key, which signs decisions, or an "encryption" key.',
    options: [option('--out <file>', "the approver's private key file (default: approver.key)")],
    examples: ['keys approver --out ~/.config/evercrew/approver.key', 'keys encryption'],
    load: () => import('../commands/keys.js'),
  },
  {
    usage: 'codec',
    summary: 'Let the Web UI of an outside server read encrypted runs, from this machine.',
    options: [
      option('--ui <url>', "the Web UI's address (default: TEMPORAL_UI_URL)"),
      whole('--port <port>', 'the loopback port', 0, 65_535).default(8234),
    ],
    examples: ['codec --ui http://localhost:8080'],
    serves: true,
    load: () => import('../commands/codec.js'),
  },
];
