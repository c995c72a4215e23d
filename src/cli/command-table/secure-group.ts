import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import { createIntegerOption, createRepeatableOption } from './shared-options.js';

export const SECURE_COMMANDS: CommandSpec[] = [
  {
    usage: 'keys <kind>',
    summary: 'Make an "approver", "encryption", "api" or "webhook" key.',
    options: [
      createOption('--out <file>', "the approver's private key file (default: approver.key)"),
      createOption('--name <name>', "the name of the API key's holder"),
      createRepeatableOption(
        '--role <role>',
        'a role for the API key: start, read, decide, admin, or a role that approvals name',
      ),
      createOption('--tenant <tenant>', 'the only tenant that the API key can reach'),
      createOption('--list', 'list the API keys').conflicts(['name', 'role', 'tenant', 'revoke']),
      createOption('--revoke <id>', 'revoke an API key').conflicts(['name', 'role', 'tenant']),
    ],
    examples: [
      'keys approver --out ~/.config/evercrew/approver.key',
      'keys encryption',
      'keys api --name shop --role start --role read',
    ],
    load: () => import('../commands/keys-command.js'),
  },
  {
    usage: 'codec',
    summary: 'Let the Web UI of an outside server read encrypted runs, from this machine.',
    options: [
      createOption('--ui <url>', "the Web UI's address (default: TEMPORAL_UI_URL)"),
      createIntegerOption('--port <port>', 'the loopback port to listen on', 0, 65_535).default(8234),
    ],
    examples: ['codec --ui http://localhost:8080'],
    longRunning: true,
    load: () => import('../commands/codec-command.js'),
  },
];
