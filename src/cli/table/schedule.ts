import { type CommandEntry, inputs, model, option, tenant } from './entry.js';

export const SCHEDULE: CommandEntry[] = [
  {
    usage: 'schedule [name]',
    summary: 'Start a run again and again.',
    options: [
      option('--cron <expression>', 'when, as a cron expression'),
      option('--timezone <zone>', 'the time zone of --cron (default: UTC)'),
      option('--every <duration>', 'when, as an interval such as 15m'),
      option('--overlap <policy>', 'if the last run is still going (default: skip)').choices([
        'skip',
        'queue',
        'allow',
      ]),
      option('--id <id>', 'the id of the schedule; using it again replaces it (default: the name)'),
      ...inputs,
      tenant,
      model,
    ],
    examples: ['schedule digest --cron "0 9 * * MON-FRI" --timezone Europe/Paris'],
    load: () => import('../commands/schedule.js'),
  },
  {
    usage: 'schedules',
    summary: 'List schedules.',
    examples: ['schedules'],
    load: () => import('../commands/schedules.js'),
  },
  {
    usage: 'unschedule <id>',
    summary: 'Remove a schedule.',
    examples: ['unschedule digest'],
    load: () => import('../commands/unschedule.js'),
  },
];
