import { createOption } from 'commander';
import type { CommandSpec } from './command-spec.js';
import { inputOptions, modelOption, tenantOption } from './shared-options.js';

export const SCHEDULE_COMMANDS: CommandSpec[] = [
  {
    usage: 'schedule [name]',
    summary: 'Start runs on a schedule.',
    options: [
      createOption('--cron <expression>', 'when to start a run, as a cron expression'),
      createOption('--timezone <zone>', 'the time zone of --cron (default: UTC)'),
      createOption('--every <duration>', 'the interval between runs, such as 15m'),
      createOption('--overlap <policy>', 'what to do if the last run is still going (default: skip)').choices([
        'skip',
        'queue',
        'allow',
      ]),
      createOption('--id <id>', 'the id of the schedule; using it again replaces it (default: the name)'),
      ...inputOptions,
      tenantOption,
      modelOption,
    ],
    examples: ['schedule digest --cron "0 9 * * MON-FRI" --timezone Europe/Paris'],
    load: () => import('../commands/schedule-command.js'),
  },
  {
    usage: 'schedules',
    summary: 'List schedules.',
    examples: ['schedules'],
    load: () => import('../commands/schedules-command.js'),
  },
  {
    usage: 'unschedule <id>',
    summary: 'Remove a schedule.',
    examples: ['unschedule digest'],
    load: () => import('../commands/unschedule-command.js'),
  },
];
